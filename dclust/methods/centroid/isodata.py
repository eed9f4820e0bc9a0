"""ISODATA (Ball and Hall 1965): Lloyd's iteration that drops, splits and merges clusters."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from dclust.bounds import Positive, Whole
from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.neighbours import nearest_others
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sums import Limbs, Sums
from dclust.limits import MOST_K_TRIED
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Count, StartsFromCenters
from dclust.methods.centroid.assign import cell_means, label
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.lloyd import StopRule, converge
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.choosing_k.ranges import KRange
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult, Iteration
from dclust.methods.seeding.coreset import sample_of
from dclust.methods.seeding.named import Init
from dclust.stats.by_label import limbs_up_to

_SETTLE = StopRule(20, 1e-3, refill=False)
_WIDER = 1.25
_CLOSER = 0.75

_Threshold = Annotated[float | None, Positive(or_zero=True)]


@dataclass(frozen=True)
class IsodataMethod(StartsFromCenters):
    """The fields are the parameters of `dclust.Isodata`."""

    n_clusters: ClusterCount = None
    min_size: _Threshold = None
    max_std: _Threshold = None
    min_distance: _Threshold = None
    init: Init = checks.PARALLEL
    max_iter: Count = 20

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        k = self.n_clusters if isinstance(self.init, str) else None  # any centres may be given
        seeds = KMeansMethod(k, self.init).start(points, random)
        desired = int(self.n_clusters or seeds.k)
        least, most = math.ceil(desired / 2), 2 * desired
        widest, closest = self._thresholds(points, desired, random)
        now = _Partition.of(points, seeds.centers)
        smallest = float(now.mass.sum() / desired / 50 if self.min_size is None else self.min_size)
        history: list[Iteration] = []
        quiet = 0
        while quiet < 2:
            before = len(now.centers)
            if len(history) >= self.max_iter and least <= before <= most:
                break
            number = len(history) + 1
            progress.report("ISODATA", number, note=f"{before} clusters")
            # Splits and merges take turns, as each would undo the other before Lloyd had a say.
            centers = now.without_small(smallest, least)
            if len(centers) == before:
                if before < least or (number % 2 == 1 and before < most):
                    centers = now.split(widest, smallest, least, most)
                else:
                    centers = now.merged(closest, least, most)
            if len(centers) != before:
                now = _Partition.of(points, centers)
            quiet = quiet + 1 if len(now.centers) == before else 0
            history.append(Iteration(number, sse=now.sse, shift=None, restarted=0))
        findings = [
            Estimate("min_size", smallest),
            Estimate("max_std", widest, shown=True),
            Estimate("min_distance", closest, shown=True),
        ]
        return FitResult(
            Centroids(now.centers),
            iterations=len(history),
            history=tuple(history),
            findings=findings,
        )

    def _thresholds(
        self, points: Points, desired: int, random: RandomStream
    ) -> tuple[float, float]:
        """max_std and min_distance. Those not given are set by the best k-means of a sample."""
        if self.max_std is not None and self.min_distance is not None:
            return float(self.max_std), float(self.min_distance)
        Whole(1, MOST_K_TRIED // 2).check("Without max_std and min_distance, n_clusters", desired)
        sample = sample_of(points, max(10_000, 40 * desired), desired, random.of("pilot"))
        allowed = KRange(math.ceil(desired / 2), 2 * desired, widens=False)
        choice = choose_k(sample, allowed, random)
        k = min(choice.k if choice.clustered else desired, len(sample.rows))
        pilot = _Partition.of(sample, KMeansMethod(k).start(sample, random).centers)
        widest = _WIDER * pilot.deviations.max() if self.max_std is None else self.max_std
        separations = pilot.separations()[1] if len(pilot.centers) > 1 else np.zeros(1)
        closest = _CLOSER * separations.min() if self.min_distance is None else self.min_distance
        return float(widest), float(closest)


@dataclass(frozen=True)
class _Partition:
    """Clusters that Lloyd has settled. `deviations` are standard ones, clusters by columns."""

    centers: Array
    mass: Array
    deviations: Array
    sse: float

    @classmethod
    def of(cls, points: Points, start: Array) -> "_Partition":
        centers = converge(points, start, _SETTLE).centers
        _, mass, sse = cell_means(points, centers)
        limbs = limbs_up_to(sse or 1, points.survey.rows)
        sums = points.reduce(partial(_squares, centers, limbs))
        filled = mass > 0
        squares = sums.means(limbs)[0] * sums.counts[:, None]
        deviations = np.sqrt(squares[filled] / mass[filled, None])
        return cls(centers=centers[filled], mass=mass[filled], deviations=deviations, sse=sse)

    def separations(self) -> tuple[Array, Array]:
        """Each centre's nearest other, and how far that is."""
        partners = nearest_others(self.centers, 1)[:, 0]
        return partners, np.sqrt(row_by_row(self.centers, self.centers[partners]))

    def without_small(self, smallest: float, least: int) -> Array:
        rising = np.argsort(self.mass, kind="stable")[: max(0, len(self.mass) - least)]
        return np.delete(self.centers, rising[self.mass[rising] < smallest], axis=0)

    def split(self, widest: float, smallest: float, least: int, most: int) -> Array:
        """Widest first, along the widest column. With too few clusters, any that can be is."""
        k = len(self.mass)
        widths = self.deviations.max(axis=1)
        columns = self.deviations.argmax(axis=1)
        order = np.argsort(-widths, kind="stable")
        wide = (widths[order] > widest) & (self.mass[order] >= 2 * smallest)
        needed = (np.arange(k) < least - k) & (widths[order] > 0)
        chosen = order[wide | needed][: most - k]
        steps = np.zeros(self.centers.shape)
        steps[chosen, columns[chosen]] = widths[chosen] / 2
        return np.vstack([self.centers - steps, (self.centers + steps)[chosen]])

    def merged(self, closest: float, least: int, most: int) -> Array:
        """Closest pairs first, each cluster in one at most. With too many, any pair will do."""
        if len(self.mass) <= least:
            return self.centers
        partners, separations = self.separations()
        centers = self.centers.copy()
        touched = np.zeros(len(centers), bool)
        kept = np.ones(len(centers), bool)
        for one in np.argsort(separations, kind="stable"):
            pair = [one, partners[one]]
            wanted = (separations[one] < closest and kept.sum() > least) or kept.sum() > most
            if wanted and not touched[pair].any():
                centers[one] = np.average(centers[pair], axis=0, weights=self.mass[pair])
                touched[pair] = True
                kept[partners[one]] = False
        return centers[kept]


def _squares(centers: Array, limbs: Limbs, block: Block) -> Sums:
    labels = label(block, centers)[0]
    squares = block.weighted(((block.rows - centers[labels]) ** 2).T).T
    return Sums.of(squares, None, labels, len(centers), limbs)
