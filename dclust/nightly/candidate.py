"""Segment tonight's customers, and write the labels of a run that may then be published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count
from typing import Any

import numpy as np

from dclust.methods.centroid.centroids import Centroids
from dclust.nightly import policy
from dclust.nightly.customers import Customers
from dclust.nightly.job import Job
from dclust.nightly.joining import Joined, Publication, join
from dclust.nightly.matching import changes_in, lineage_of, matches
from dclust.nightly.summary import Action, Segmentation
from dclust.report.names import generated_names
from dclust.report.profile import Profile
from dclust.report.rules import rule_book
from dclust.results.labelling import Labelled
from dclust.results.model import TableModel
from dclust.results.pipeline import Pipeline
from dclust.results.profiles import Profiles
from dclust.results.stored import LABELS
from dclust.results.summaries import Clusters, Fitting, Labelling, RowAccount
from dclust.spelling import current_spelling
from dclust.storage.location import Location
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.inference.precedent import Precedent
from dclust.tables.inference.profiled import Profiled, profiled_columns
from dclust.tables.inference.roles import Role, Roles


@dataclass(frozen=True, kw_only=True)
class Guide:
    """The run that gives tonight's segments their meaning: if it can be, the night before."""

    model: TableModel
    definition: Mapping[str, Any]
    labels: Sequence[Location]
    is_night_before: bool


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """Tonight's segments, whose labels are written, and the parts of a summary."""

    profile: Profile
    joined: Joined
    clusters: Clusters
    account: RowAccount
    labelling: Labelling
    profiles: Profiles
    fitting: Fitting
    columns: Mapping[str, Role]
    segmentation: Segmentation
    passes: int


class Segmenter:
    """`work` is a folder for files that do not last."""

    def __init__(
        self,
        job: Job,
        customers: Customers,
        guide: Guide | None,
        precedent: Precedent,
        refit: bool,
        work: Location,
    ) -> None:
        self._job = job
        self._customers = customers
        self._guide = guide
        self._work = work
        self._redefined = bool(guide and guide.definition != job.definition())
        self._refit = refit or self._redefined or job.model.policy == "refit" or not guide
        self._pipeline = self._prepare(precedent)
        parts = range(len(self._pipeline.pieces))
        self._files = [work / f"part-{part}.parquet" for part in parts]

    def candidate(
        self,
        run_folder: Location,
        as_of: date,
        next_id: int,
        sibling: Guide | None,
        names: Mapping[str, str],
    ) -> Candidate:
        """After a refit, a cluster that the guide has no id for may take one of the `sibling`.

        `names` are the user's, by segment id.
        """
        centers = self._centers()
        self._work.make_folder()
        (run_folder / LABELS).make_folder()
        model = self._with_ids(centers, next_id, sibling)
        profiled = self._profiled().for_clusters(model.clusters.k)
        labelled = self._label(model, profiled)
        profile = Profile.of(model, labelled)
        model = self._named(model, self._descriptions(centers.action, profile, sibling), names)
        model = replace(model, rules=rule_book(profile))

        keys = self._customers.keys
        before = self._guide if self._guide and self._guide.is_night_before else None
        publication = Publication(
            folder=run_folder,
            id_name=keys.name,
            id_type=keys.published_type,
            names=dict(zip(model.cluster_ids, model.names, strict=True)),
            as_of=as_of,
            has_night_before=before is not None,
        )
        joined = self._join(before, publication)

        clusters, account, labelling = self._pipeline.described(
            model, labelled, model.names, joined.repeated
        )
        return Candidate(
            profile=replace(profile, model=model),
            joined=joined,
            clusters=replace(clusters, id=keys.name),
            account=account,
            labelling=labelling,
            profiles=Profiles.of(profiled, labelled.profiled, labelled.sizes),
            fitting=centers.fitting,
            columns=self._columns(),
            segmentation=self._segmentation(centers, model, joined, before),
            passes=self._pipeline.passes,
        )

    def _prepare(self, precedent: Precedent) -> Pipeline:
        customers = self._customers
        table = customers.table
        choice = customers.choice
        if self._guide and self._job.model.policy == "frozen" and not self._refit:
            preparation = self._guide.model.preparation
            roles = Roles.of_model(
                table, preparation.features, choice.id, choice.weight, customers.reading
            )
            left_out = {
                n: why for n, why in precedent.left_out.items() if n in table.schema.columns
            }
            return Pipeline(table, replace(roles, left_out=left_out), preparation)
        roles = assign_roles(
            table,
            choice,
            customers.recipe,
            customers.reading,
            precedent,
            profiled=customers.profiling.profile,
        )
        if customers.orders:  # these features are dclust's own, so they have no placeholders
            roles = replace(roles, held=roles.named)
        pipeline, _ = Pipeline.learning(
            table, roles, customers.recipe, floored=customers.floored, pivots=precedent.pivots
        )
        return pipeline

    def _centers(self) -> policy.Centers:
        guide = self._guide
        settings = self._job.model
        preparation = self._pipeline.preparation
        if guide and not self._refit and policy.same_features(guide.model, preparation):
            return policy.continued(self._pipeline, guide.model, settings)
        k = settings.k
        if guide and not self._redefined and not isinstance(k, int):  # it is chosen only once
            k = len(guide.model.cluster_ids)
        return policy.refitted(self._pipeline, settings, k)

    def _with_ids(self, centers: policy.Centers, next_id: int, sibling: Guide | None) -> TableModel:
        model = self._pipeline.model(policy.METHOD, centers.clusters)
        model = replace(model, id_column=self._customers.keys.name)
        guide = self._guide
        if not guide:
            return model
        if centers.action == "refit":
            return self._matched(model, [guide, sibling] if sibling else [guide], next_id)
        radii = guide.model.radii if centers.action == "frozen" else model.radii
        return replace(model, cluster_ids=guide.model.cluster_ids, radii=radii)

    def _matched(self, model: TableModel, guides: Sequence[Guide], next_id: int) -> TableModel:
        """With the guides' ids where the members are the same, in rising order of id."""
        self._label(model)
        found: dict[int, int] = {}
        offered: set[int] = set()
        for guide in guides:
            free = sorted(set(guide.model.cluster_ids) - offered)
            left = [cluster for cluster in model.cluster_ids if cluster not in found]
            if free and left:
                found |= matches(self._join(guide).flows, free, left)
            offered.update(free)

        fresh = count(next_id)
        ids = [found[cluster] if cluster in found else next(fresh) for cluster in model.cluster_ids]
        order = np.argsort(ids)
        return replace(
            model,
            clusters=Centroids(model.clusters.centers[order]),
            cluster_ids=tuple(sorted(ids)),
            radii=model.radii[order],
        )

    def _descriptions(
        self, action: Action, profile: Profile, sibling: Guide | None
    ) -> tuple[str, ...]:
        """Generated names last until a refit finds other segments."""
        if self._guide and action != "refit":
            return self._guide.model.descriptions
        for earlier in filter(None, (sibling, self._guide)):
            if _are_same_segments(earlier.model, profile.model):
                return earlier.model.descriptions
        return generated_names(profile)

    @staticmethod
    def _named(
        model: TableModel, generated: tuple[str, ...], given: Mapping[str, str]
    ) -> TableModel:
        pairs = zip(model.cluster_ids, generated, strict=True)
        names = tuple(given.get(str(cluster), name) for cluster, name in pairs)
        return replace(model, names=names, descriptions=generated)

    def _segmentation(
        self, centers: policy.Centers, model: TableModel, joined: Joined, before: Guide | None
    ) -> Segmentation:
        lineage = None
        if before and centers.action == "refit":
            lineage = lineage_of(joined.flows, before.model.cluster_ids, model.cluster_ids)
        revenue = None
        if self._job.rfm:
            revenue = [float(joined.revenue[cluster]) for cluster in model.cluster_ids]
        return Segmentation(
            action=centers.action,
            challenger=centers.challenger,
            refit_requested=self._refit or bool(centers.challenger and centers.challenger.adopted),
            changes=changes_in(joined.flows) if before else None,
            lineage=lineage,
            without_id=joined.nameless,
            revenue=revenue,
        )

    def _profiled(self) -> Profiled:
        customers = self._customers
        return profiled_columns(
            customers.table,
            self._pipeline.roles,
            customers.profiling,
            customers.reading,
            customers.choice.categorical,
            takes_others=self._job.output.other_columns,
        )

    def _label(self, model: TableModel, profiled: Profiled | None = None) -> Labelled:
        carried = self._customers.carried
        return self._pipeline.label(model, self._files, carried=carried, profiled=profiled)

    def _join(self, guide: Guide | None, publication: Publication | None = None) -> Joined:
        earlier = guide.labels if guide else ()
        return join(self._files, earlier, self._customers.keys, publication)

    def _columns(self) -> dict[str, Role]:
        roles = self._pipeline.roles
        columns = {
            name: role
            for name, role in roles.explained(current_spelling()).items()
            if name != roles.ids.column
        }
        return columns | {self._customers.keys.name: Role("id", "given in the job")}


def _are_same_segments(first: TableModel, second: TableModel) -> bool:
    """As when a night is done again."""
    is_alike = (first.cluster_ids, first.features) == (second.cluster_ids, second.features)
    is_alike &= first.centers.shape == second.centers.shape
    return is_alike and np.allclose(first.centers, second.centers, rtol=1e-6)
