"""Agglomerative clustering: of the rows themselves, or of micro-clusters that summarise them."""

from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.engine.local_points import fetched
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.choosing_k.by_kmeans import Choice, KRange
from dclust.methods.fitted import FitResult
from dclust.methods.hierarchical.linkage import LINKAGES, MOST_ROWS, cut, dendrogram, linked, up_to
from dclust.methods.shapes import UNSET, Exemplars, has_weight, micro_clusters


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

    @property
    def finds_k(self) -> bool:
        return self.distance_threshold is not None

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        """Where the next merge would be highest, for the height of the last one made."""
        _, mass, merges = self._tree(points, random)
        heights, trials, sound = np.maximum.accumulate(merges[:, 2])[::-1], [], []
        for k in range(max(2, wanted.least), min(wanted.tops(len(mass))[-1], len(merges)) + 1):
            jump = heights[k - 2] / max(heights[k - 1], 1e-9 * heights[0]) if heights[0] else 1
            trials.append({"k": k, "jump": float(jump)})
            sizes = np.bincount(cut(merges, np.arange(len(merges)) < len(mass) - k), mass)
            sound += trials[-1:] * bool(np.sort(sizes)[-2] > 0.05 * mass.sum() / k)
        if not trials:
            return Choice(
                min(wanted.least, len(mass)), "There are too few rows.", False, {}, [], len(mass)
            )
        best = max(sound or trials, key=lambda trial: trial["jump"])
        reason = f"The next merge would be {best['jump']:.2f} times as high as the last."
        return Choice(int(best["k"]), reason, True, {"jump": int(best["k"])}, trials, len(mass))

    def fit(self, points: DaskPoints, random: RandomStream) -> FitResult:
        k, exact = (
            0 if self.finds_k else int(self.n_clusters or 2),
            points.survey.rows <= self.exact_rows,
        )
        checks.enough_rows(points.survey.rows, k)
        if not exact:
            checks.whole("With n_micro micro-clusters, n_clusters", k, 0, self.n_micro)
        sites, mass, merges = self._tree(points, random)
        made = up_to(merges, self.distance_threshold or 0)  # equal rows are never parted
        labels = cut(merges, made | (np.arange(len(merges)) < (len(mass) - k if k else 0)))
        if self.finds_k and not exact and labels.max() > self.n_micro / 10:
            raise InputError(
                f"Above {self.exact_rows:,} rows, micro-clusters are merged, and these are too "
                "coarse for so low a distance_threshold. Raise it or n_micro; or for single "
                "linkage use dbscan, with it as eps and min_samples=1."
            )
        model = Exemplars(UNSET, sites, labels)
        noted = model.noted(points)
        findings = {"exact": exact, "dendrogram": dendrogram(merges, mass, labels, "Distance")}
        if not exact:
            findings["note"] = (
                f"The rows were summarised as {len(mass):,} micro-clusters, and those merged."
            )
        tree = {"children": merges[:, :2].astype(int), "distances": merges[:, 2]}
        return FitResult(model.with_means(noted, labels.max() + 1), 1, (), findings, k, noted, tree)

    def _tree(self, points: Points, random: RandomStream) -> tuple[Array, Array, Array]:
        """The sites that are merged, their weights, and the merges."""
        if points.survey.rows <= self.exact_rows:
            local = fetched(points)
            kept = has_weight(local.masses)
            sites = means = local.rows[kept].astype(np.float64)
            mass = local.masses[kept]
        else:
            sites, means, mass = micro_clusters(points, self.n_micro, random)
        progress.report("Merging", 0)
        return sites, mass, linked(means, None if (mass == 1).all() else mass, self.linkage)
