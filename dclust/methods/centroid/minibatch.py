"""Mini-batch k-means (Sculley 2010), with batches drawn from across the whole table.

One pass draws the rows of many batches, which then run on the driver. Each round
draws twice as many as the last, until a round no longer lowers the cost.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from typing import Annotated, Any

import numpy as np

from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.engine.survey import Survey
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_sums import sums_by_label
from dclust.kernels.totals import exact_total
from dclust.limits import MOST_COLUMNS
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, ClusterCount, Count, StartsFromCenters, Tolerance
from dclust.methods.centroid.assign import tally_at
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.lloyd import restart, topped_up
from dclust.methods.checks import NameOrCenters
from dclust.methods.result import FitResult, Iteration
from dclust.methods.seeding.coreset import coreset
from dclust.methods.seeding.cover import Cells, Cover
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.stats.row_sample import draw, rows_that_fit

_SEEDING_EFFORT = 0.25
_LEAST_SEEDING_ROWS = 20_000
_SEEDING_ROWS_PER_CENTER = 60


def moved_towards(centers: Array, counts: Array, means: Array, mass: Array) -> Array:
    """Sculley's update for a whole batch: a centre's rate is the batch's share of its rows."""
    fed = mass > 0
    moved = centers.copy()
    rates = (mass[fed] / (counts[fed] + mass[fed]))[:, None]
    moved[fed] = np.where(rates < 1, centers[fed] + rates * (means[fed] - centers[fed]), means[fed])
    return moved


@dataclass(frozen=True)
class MiniBatchMethod(StartsFromCenters):
    """The fields are the parameters of `dclust.MiniBatchKMeans.fit`."""

    n_clusters: ClusterCount = None
    init: Annotated[Any, NameOrCenters([checks.PARALLEL])] = checks.PARALLEL
    batch_size: Count = 4096
    max_iter: Count = 20
    tol: Tolerance = 1e-3

    def require_takes_sparse(self) -> None:
        """It does."""

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        k, cells, centers = self._seed(points, random)
        size = _seeding_rows(k)
        history = []
        # Seeds count as much as the first round. Every round weighs as much as the table, so
        # with twice the rows each, earlier rows fade: their labels came from worse centres.
        counts = np.zeros(len(centers))
        for done in range(self.max_iter):
            progress.report("Mini-batches", done, note=f"round {done + 1}")
            size = min(2 * size, max(size, rows_that_fit(_values_per_row(points.survey))))
            sample = _sample(points, cells, size, k, random.of("round", done))
            before = Cover(centers).weighed(sample)
            just_seeded = done == 0 and isinstance(self.init, str)
            counts = before.mass / 2 if just_seeded else counts / 4
            moved, counts, sse = self._run_batches(sample, centers, counts)

            after = tally_at(sample, moved)
            if len(sample.rows) < 8 * self.batch_size:  # too few for their costs to show a gain
                sse = after.sse
            starved = after.sizes == 0
            kept = restart(points, moved, starved) if starved.any() else ~starved
            shift = float(np.sqrt(row_by_row(moved, centers).max()))
            centers = moved[kept]
            counts = np.where(starved, 0, counts)[kept]
            restarted = int((starved & kept).sum())
            history.append(Iteration(done + 1, sse=sse, shift=shift, restarted=restarted))
            if before.sse - sse <= self.tol * sse and not starved.any():
                break
        return FitResult(
            Centroids(centers), iterations=len(history), history=tuple(history), asked=k
        )

    def _seed(self, points: Points, random: RandomStream) -> tuple[int, Cells, Array]:
        """k, the cells that samples are drawn by, and the first centres."""
        if not isinstance(self.init, str):
            centers = checks.given_centers(self.init, self.n_clusters, points.survey)
            checks.enough_rows(points.survey.rows, len(centers))
            return len(centers), Cover(centers).weighed(points), centers

        k = int(self.n_clusters or DEFAULT_K)
        checks.enough_rows(points.survey.rows, k)
        progress.report("Seeding", 0)
        few = draw(points, 8 * k, random.of("few")).distinct_rows()
        rough = kmeans_plus_plus(few, np.ones(len(few)), k, random.of("rough"))
        cells = Cover(rough).weighed(points)
        for attempt in count():
            sample = _sample(points, cells, _seeding_rows(k), k, random.of("seeding", attempt))
            seeding = KMeansMethod(min(k, len(sample.rows)), effort=_SEEDING_EFFORT, tol=1e-3)
            with progress.listening(None):
                found = seeding.fit(sample, random).model.centers
            # Where a few far rows made most of the cost, the sample saw little else. Draw again.
            before = cells
            cells = Cover(found).weighed(points)
            if not 0 < cells.sse < before.sse / 3 or len(sample.rows) == points.survey.rows:
                break
        return k, cells, topped_up(points, found, k)

    def _run_batches(
        self, sample: LocalPoints, centers: Array, counts: Array
    ) -> tuple[Array, Array, float]:
        """The new centres and counts, and the cost of each batch before it was learned from."""
        assert sample.weights is not None
        limbs = sample.survey.limbs
        cost = Fraction(0)
        for start in range(0, len(sample.rows), self.batch_size):
            batch = slice(start, start + self.batch_size)
            rows, weights = sample.rows[batch], sample.weights[batch]
            labels, squared = Centroids(centers).nearest(rows)
            cost += exact_total(squared, weights)
            means, mass = sums_by_label(rows, weights, labels, len(centers), limbs).means(limbs)
            centers = moved_towards(centers, counts, means, mass)
            counts = counts + mass
        return centers, counts, float(cost)


def _seeding_rows(k: int) -> int:
    return max(_LEAST_SEEDING_ROWS, _SEEDING_ROWS_PER_CENTER * k)


def _values_per_row(survey: Survey) -> int:
    """By the values alone, so that sparse rows get the same samples as dense ones."""
    if survey.columns > MOST_COLUMNS:
        return math.ceil(survey.values.nonzeros / survey.rows) + 1
    return survey.columns


def _sample(points: Points, cells: Cells, size: int, k: int, random: RandomStream) -> LocalPoints:
    drawn = coreset(points, cells, size, random)
    return LocalPoints(drawn.rows, drawn.weights, k)
