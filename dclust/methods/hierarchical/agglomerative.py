"""Agglomerative clustering: of the rows themselves, or of micro-clusters that summarise them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dclust.bounds import OneOf, Positive, Whole
from dclust.engine import progress
from dclust.engine.local_points import fetched
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Method
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.exemplars import Exemplars, has_weight, micro_clusters
from dclust.methods.findings import Estimate, Note
from dclust.methods.hierarchical.linkage import LINKAGES, MOST_ROWS, cut, dendrogram, linked, up_to
from dclust.methods.result import FitResult


@dataclass(frozen=True)
class AgglomerativeMethod(Method):
    """The fields are the parameters of `dclust.AgglomerativeClustering`."""

    k_setting = "n_clusters"

    n_clusters: ClusterCount = None
    linkage: Annotated[str, OneOf(LINKAGES)] = "ward"
    distance_threshold: Annotated[float | None, Positive(or_zero=True)] = None
    exact_rows: Annotated[int, Whole(0, MOST_ROWS)] = MOST_ROWS
    n_micro: Annotated[int, Whole(2, MOST_ROWS)] = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.distance_threshold is not None and self.n_clusters is not None:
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

    def fit(self, points: Points, random: RandomStream) -> FitResult[Exemplars]:
        k, exact = (
            0 if self.finds_k else int(self.n_clusters or 2),
            points.survey.rows <= self.exact_rows,
        )
        checks.enough_rows(points.survey.rows, k)
        if not exact:
            Whole(0, self.n_micro).check("With n_micro micro-clusters, n_clusters", k)
        sites, mass, merges = self._tree(points, random)
        made = up_to(merges, self.distance_threshold or 0)  # equal rows are never parted
        labels = cut(merges, made | (np.arange(len(merges)) < (len(mass) - k if k else 0)))
        if self.finds_k and not exact and labels.max() > self.n_micro / 10:
            raise InputError(
                f"Above {self.exact_rows:,} rows, micro-clusters are merged, and these are too "
                "coarse for so low a distance_threshold. Raise it or n_micro; or for single "
                "linkage use dbscan, with it as eps and min_samples=1."
            )
        findings = [Estimate("exact", exact), dendrogram(merges, mass, labels, "Distance")]
        if not exact:
            note = f"The rows were summarised as {len(mass):,} micro-clusters, and those merged."
            findings.append(Note(note))
        tree = {"children": merges[:, :2].astype(int), "distances": merges[:, 2]}
        return FitResult(Exemplars(sites, labels), findings=findings, asked=k, attributes=tree)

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
