"""k-medians: Manhattan distance, and centres at their rows' exact medians."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Annotated

import numpy as np

from dclust.bounds import Positive
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_OUTLIERS
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Count, StartsFromCenters, Tolerance, as_borrowed
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.lloyd import Assigned, Errors, StopRule, converge, iterate, topped_up
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.distances import Manhattan
from dclust.methods.result import FitResult, last_cost
from dclust.methods.seeding.coreset import plain_sample
from dclust.methods.seeding.cover import Cover
from dclust.methods.seeding.named import Init
from dclust.stats.weighted_quantiles import weighted_quantile

_SAMPLE_ROWS = 50_000
_WILD = 10


class Medians:
    """The rule for Lloyd. Each move takes 4 to 11 passes, which settle the medians' bits."""

    def assign(self, points: Points, centers: Array) -> Assigned:
        cover = Cover(centers, Manhattan())
        spread = cover.spread(points)

        def moved() -> Array:
            view = partial(_grouped, cover)
            digits = points.survey.values.digits
            low, high = weighted_quantile(points, view, centers.shape, Fraction(1, 2), digits)
            return (low + high) / 2

        return Assigned(Fraction(spread.sums().sum()), spread.mass() > 0, moved)

    def errors(self, points: Points, centers: Array) -> Errors:
        return partial(_distances, Cover(centers, Manhattan()))


@dataclass(frozen=True)
class KMediansMethod(StartsFromCenters):
    """The fields are the parameters of `dclust.KMedians`."""

    n_clusters: ClusterCount = None
    init: Init = checks.PARALLEL
    init_trim: Annotated[float, Positive(most=MOST_OUTLIERS, or_zero=True)] = 0.06
    max_iter: Count = 300
    tol: Tolerance = 1e-4

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        return as_borrowed(self._seeding().choose_k(points, wanted, random))

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        seeds = self._seeding().start(points, random)
        stop = StopRule(self.max_iter, self.tol)
        centers = seeds.centers
        if isinstance(self.init, str):
            size = max(_SAMPLE_ROWS, 100 * seeds.k)
            sample = plain_sample(points, size, seeds.k, random.of("medians"))
            starts = [centers]
            if self.init_trim:
                untrimmed = replace(self._seeding(), outliers=0)
                starts.append(untrimmed.start(points, random).centers)
            settled = [converge(sample, start, stop, Medians()).centers for start in starts]
            centers = topped_up(points, _sturdiest(sample, settled), seeds.k, Medians())
        centers, history = iterate(points, centers, stop, Medians())
        model = Centroids(centers, metric="manhattan")
        return FitResult(
            model,
            iterations=len(history),
            history=history,
            findings=[last_cost(history)],
            asked=seeds.k,
        )

    def _seeding(self) -> KMeansMethod:
        """The k-means that seeds it: trimmed, or wild rows would get centres of their own."""
        return KMeansMethod(
            self.n_clusters,
            self.init,
            max_iter=self.max_iter,
            tol=self.tol,
            outliers=self.init_trim,
        )


def _sturdiest(sample: LocalPoints, solutions: list[Array]) -> Array:
    """The cheapest when no row costs over ten usual ones.

    A centre then gains much on a small, far cluster, and nothing among scattered wild rows.
    """
    costs = [Manhattan().nearest(sample.rows, centers)[1] for centers in solutions]
    cap = _WILD * np.quantile(costs[0], 0.5, weights=sample.masses, method="inverted_cdf")
    capped = [(each.clip(0, cap) * sample.masses).sum() for each in costs]
    return solutions[int(np.argmin(capped))]


def _grouped(cover: Cover, block: Block) -> tuple[Array, Array]:
    return block.rows, cover.nearest(block)[0]


def _distances(cover: Cover, block: Block) -> Array:
    return cover.nearest(block)[1]
