"""Agglomerative clustering: of the rows themselves, or of micro-clusters that summarise them."""

from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.engine.local_points import fetched
from dclust.errors import InputError
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.methods.choosing_k import choose_k
from dclust.methods.fitted import Fit
from dclust.methods.linkage import LINKAGES, MOST_ROWS, cut, dendrogram, linked, up_to
from dclust.methods.shapes import UNSET, Exemplars, micro_clusters


@dataclass(frozen=True)
class AgglomerativeMethod:
    """The fields are the parameters of `dclust.AgglomerativeClustering`."""

    n_clusters: int | None = None
    linkage: str = "ward"
    distance_threshold: float | None = None
    exact_rows: int = MOST_ROWS
    n_micro: int = 2000

    def __post_init__(self) -> None:
        checks.cluster_count(self.n_clusters)
        checks.one_of("linkage", self.linkage, LINKAGES)
        checks.whole("exact_rows", self.exact_rows, 0, MOST_ROWS)
        checks.whole("n_micro", self.n_micro, 2, MOST_ROWS)
        if self.distance_threshold is not None:
            checks.number("distance_threshold", self.distance_threshold, zero_allowed=True)
            if self.n_clusters is not None:
                raise InputError("Give n_clusters (k) or distance_threshold, not both.")

    choose_k = staticmethod(choose_k)

    @property
    def finds_k(self) -> bool:
        return self.distance_threshold is not None

    def fit(self, points: DaskPoints, chance: Chance) -> Fit:
        k = 0 if self.finds_k else int(self.n_clusters or 2)
        checks.enough_rows(points.survey.rows, k)
        if exact := points.survey.rows <= self.exact_rows:
            local = fetched(points)
            sites = means = local.rows[local.masses > 0].astype(np.float64)
            mass = local.masses[local.masses > 0]
        else:
            checks.whole("With n_micro micro-clusters, n_clusters", k, 0, self.n_micro)
            sites, means, mass = micro_clusters(points, self.n_micro, chance)
        progress.report("Merging", 0)
        merges = linked(means, None if (mass == 1).all() else mass, self.linkage)
        made = up_to(merges, self.distance_threshold or 0)  # equal rows are never parted
        labels = cut(merges, made | (np.arange(len(merges)) < (len(mass) - k if k else 0)))
        model = Exemplars(UNSET, sites, labels)
        noted = model.noted(points)
        findings = {"exact": exact, "dendrogram": dendrogram(merges, mass, labels, "Distance")}
        if not exact:
            findings["note"] = (
                f"The rows were summarised as {len(mass):,} micro-clusters, and those merged."
            )
        tree = {"children": merges[:, :2].astype(int), "distances": merges[:, 2]}
        return Fit(model.with_means(noted, labels.max() + 1), 1, (), findings, k, noted, tree)
