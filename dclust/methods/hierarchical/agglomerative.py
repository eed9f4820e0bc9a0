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
        sites = len(mass)
        most = min(wanted.tops(sites)[-1], len(merges))
        tried = range(max(2, wanted.least), most + 1)
        if not tried:
            return Choice.untried(min(wanted.least, sites), "There are too few rows.", sites)
        heights = np.maximum.accumulate(merges[:, 2])[::-1]
        jumps = {k: _jump(heights, k) for k in tried}
        sound = [k for k in tried if _has_two_sizeable(merges, mass, k)]
        best = max(sound or tried, key=lambda k: jumps[k])
        return Choice(
            k=best,
            reason=f"The next merge would be {jumps[best]:.2f} times as high as the last.",
            clustered=True,
            best={"jump": best},
            trials=[{"k": k, "jump": jump} for k, jump in jumps.items()],
            sample_rows=sites,
        )

    def fit(self, points: Points, random: RandomStream) -> FitResult[Exemplars]:
        k = 0 if self.finds_k else int(self.n_clusters or 2)
        exact = points.survey.rows <= self.exact_rows
        checks.enough_rows(points.survey.rows, k)
        if not exact:
            Whole(0, self.n_micro).check("With n_micro micro-clusters, n_clusters", k)
        sites, mass, merges = self._tree(points, random)
        made = up_to(merges, self.distance_threshold or 0)  # equal rows are never parted
        if k:
            made |= np.arange(len(merges)) < len(mass) - k
        labels = cut(merges, made)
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
        weights = None if (mass == 1).all() else mass
        return sites, mass, linked(means, weights, self.linkage)


def _jump(heights: Array, k: int) -> float:
    """The height of the merge that would end k clusters, over that of the one that made them."""
    if not heights[0]:
        return 1.0
    return float(heights[k - 2] / max(heights[k - 1], 1e-9 * heights[0]))


def _has_two_sizeable(merges: Array, mass: Array, k: int) -> bool:
    """Whether the cut into k clusters does more than split off a few outliers."""
    labels = cut(merges, np.arange(len(merges)) < len(mass) - k)
    second_largest = np.sort(np.bincount(labels, mass))[-2]
    return bool(second_largest > 0.05 * mass.sum() / k)
