"""Segment tonight's customers, and write the labels of a run that may then be published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import count
from typing import Any

import numpy as np

from dclust.batch.fitting import new_model
from dclust.engine.dask_points import DaskPoints
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.models import spread_of
from dclust.nightly import policy
from dclust.nightly.customers import Customers
from dclust.nightly.job import Job
from dclust.nightly.joining import Joined, Publication, groups_for, join
from dclust.nightly.matching import changes_in, lineage_of, matches
from dclust.report.names import segment_names
from dclust.report.profile import Profile
from dclust.results import folder
from dclust.results.labelling import Labelled, label_pieces
from dclust.results.model import TableModel
from dclust.storage.location import Location
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.learning import learn


@dataclass(frozen=True)
class Guide:
    """The run that gives tonight's segments their meaning: if it can be, the night before."""

    model: TableModel
    summary: dict[str, Any]
    labels: Sequence[Location]
    is_night_before: bool


@dataclass(frozen=True)
class Candidate:
    profile: Profile
    joined: Joined
    parts: int
    summary: dict[str, Any]


class Segmenter:
    """`work` is a folder for files that do not last."""

    def __init__(
        self, job: Job, customers: Customers, guide: Guide | None, refit: bool,
        run_folder: Location, work: Location,
    ) -> None:  # fmt: skip
        self._job, self._customers, self._guide = job, customers, guide
        self._run_folder, self._work = run_folder, work
        self._redefined = guide is not None and guide.summary["definition"] != job.definition()
        self._refit = refit or self._redefined or job.model.policy == policy.REFIT or not guide
        table = customers.table
        if guide and job.model.policy == policy.FROZEN and not self._refit:
            self._preparation = guide.model.preparation
            features, choice = self._preparation.features, customers.choice
            self._roles = Roles.of_model(
                table, features, choice.id, choice.weight, customers.reading
            )
            self._has_missing, self._passes, held = True, 0, None
        else:
            roles = Roles.assign(table, customers.choice, customers.reading)
            learned = learn(table, roles, customers.recipe, floored=customers.floored)
            self._roles, self._preparation = learned.roles, learned.preparation
            self._has_missing, self._passes, held = (
                learned.has_missing,
                learned.passes,
                learned.points,
            )
        self._pieces = feature_pieces(
            table, self._roles, self._preparation.missing, self._preparation
        )
        self._points = held or DaskPoints(self._pieces)
        self._files = [work / f"part-{number}.parquet" for number in range(len(self._pieces))]

    def candidate(self, as_of: date, next_id: int, sibling: Guide | None) -> Candidate:
        """After a refit, a cluster that the guide has no id for may take one of the `sibling`."""
        guide, table, centers = self._guide, self._customers.table, self._centers()
        for location in (self._work, self._run_folder / folder.LABELS):
            location.make_folder()
        spread = spread_of(self._points, centers.fitted)
        model = new_model("kmeans", self._roles, self._preparation, centers.fitted, spread)
        model = replace(model, id_column=self._customers.keys.name)
        if guide and centers.action == policy.REFIT:
            model = self._matched(model, [guide, sibling] if sibling else [guide], next_id)
        elif guide:
            radii = guide.model.radii if centers.action == policy.FROZEN else model.radii
            model = replace(model, cluster_ids=guide.model.cluster_ids, radii=radii)
        labelled = self._label(model)
        profile = Profile.of(model, labelled)
        kept = guide and centers.action != policy.REFIT
        generated = guide.model.descriptions if guide and kept else list(segment_names(profile))
        pairs = zip(model.cluster_ids, generated, strict=True)
        names = {cluster: self._job.names.get(str(cluster), name) for cluster, name in pairs}
        model = replace(model, names=tuple(names.values()), descriptions=tuple(generated))
        compared = bool(guide and guide.is_night_before)
        keys = self._customers.keys
        publication = Publication(
            self._run_folder, keys.name, keys.published_type, names, as_of, compared
        )
        joined = self._join(guide if compared else None, publication)
        summary = {
            **folder.describe_table(model, table, self._roles, labelled),
            "id": model.id_column,
            "repeated_ids": joined.repeated,
            "without_id": joined.nameless,
            "names": list(model.names),
            **centers.summary,
            "action": centers.action,
            "refit_requested": self._refit
            or bool((centers.summary["challenger"] or {}).get("adopted")),
            "changes": changes_in(joined.flows) if compared else None,
            "lineage": None,
            "columns": self._columns(),
            "passes": self._passes + self._points.passes,
        }
        if guide and compared and centers.action == policy.REFIT:
            summary["lineage"] = lineage_of(
                joined.flows, guide.model.cluster_ids, model.cluster_ids
            )
        if self._job.rfm:
            summary["revenue"] = [float(joined.revenue[cluster]) for cluster in model.cluster_ids]
        return Candidate(replace(profile, model=model), joined, groups_for(table.rows), summary)

    def _centers(self) -> policy.Centers:
        guide, settings = self._guide, self._job.model
        if guide and not self._refit and policy.same_features(guide.model, self._preparation):
            return policy.continued(self._points, self._preparation, guide.model, settings)
        chosen_before = guide and not self._redefined and not isinstance(settings.k, int)
        k = len(guide.model.cluster_ids) if guide and chosen_before else settings.k
        return policy.refitted(self._points, settings, k)

    def _matched(self, model: TableModel, guides: Sequence[Guide], next_id: int) -> TableModel:
        """With the guides' ids where the members are the same, in rising order of id."""
        self._label(model)
        found, offered = dict[int, int](), set[int]()
        for guide in guides:
            free = sorted(set(guide.model.cluster_ids) - offered)
            if free and (
                left := [cluster for cluster in model.cluster_ids if cluster not in found]
            ):
                found |= matches(self._join(guide).flows, free, left)
            offered.update(free)
        fresh = count(next_id)
        ids = [found[cluster] if cluster in found else next(fresh) for cluster in model.cluster_ids]
        order = np.argsort(ids)
        fitted = Centroids(model.clusters.centers[order])
        return replace(
            model, clusters=fitted, cluster_ids=tuple(sorted(ids)), radii=model.radii[order]
        )

    def _label(self, model: TableModel) -> Labelled:
        return label_pieces(
            model, self._pieces, self._roles.ids, self._files, self._points,
            has_missing=self._has_missing, carried=self._customers.carried,
        )  # fmt: skip

    def _join(self, guide: Guide | None, publication: Publication | None = None) -> Joined:
        earlier, groups = guide.labels if guide else (), groups_for(self._customers.table.rows)
        return join(self._files, earlier, self._customers.keys, groups, publication)

    def _columns(self) -> dict[str, dict[str, str]]:
        columns = self._roles.explained()
        del columns[self._roles.ids.column or ""]
        return columns | {self._customers.keys.name: {"role": "id", "reason": "given in the job"}}
