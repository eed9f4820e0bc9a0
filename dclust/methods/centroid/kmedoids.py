"""k-medoids: centres are rows, and the cost is the sum of distances to them.

As in CLARA (Kaufman and Rousseeuw 1990), medoids are searched for on samples and judged on all
rows. As in CLARANS (Ng and Han 2002), the search tries swaps in random order and takes the first
that pays. Distances are computed a few candidates at a time, so no square matrix is held.
"""

import math
from dataclasses import dataclass
from itertools import islice
from typing import Annotated

import numpy as np

from dclust.bounds import Whole
from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.measures import first_swap
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, Count, HasMetric
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.maxmin import farthest_first
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.distances import EUCLIDEAN, Distance, distance_named
from dclust.methods.result import FitResult, Iteration, last_cost
from dclust.methods.seeding.coreset import plain_sample
from dclust.methods.seeding.cover import Cover

_CANDIDATES = 32
_MOST_MEDOIDS = 2000


@dataclass(frozen=True)
class KMedoidsMethod(HasMetric):
    """The fields are the parameters of `dclust.KMedoids`."""

    k_setting = "n_clusters"

    n_clusters: Annotated[int | None, Whole(1, _MOST_MEDOIDS)] = None
    metric: str = EUCLIDEAN
    p: float | None = None
    n_samples: Count = 3
    sample_size: int | None = None
    max_iter: Count = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.sample_size is not None:
            Whole(self.n_clusters or 1, 100_000).check("sample_size", self.sample_size)
        distance_named(self.metric, self.p)

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        embedded = points.mapped(distance_named(self.metric, self.p).embed)
        return super().choose_k(embedded, wanted, random)

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        k = int(self.n_clusters or DEFAULT_K)
        distance = distance_named(self.metric, self.p)
        checks.enough_rows(points.survey.rows, k)
        if self.sample_size is not None:
            Whole(k).check("sample_size", self.sample_size)
        # A sweep takes time in the square of the sample, and in the columns.
        affordable = min(10_000, math.isqrt(2**32 // points.survey.columns))
        size = self.sample_size or max(5 * k, affordable)
        best = np.empty((0, points.survey.columns))
        least_cost = math.inf
        history = []
        for number in range(self.n_samples if points.survey.rows > size else 1):
            progress.report("Samples", number, self.n_samples)
            sample = plain_sample(points, size, k, random.of("sample", number))
            order = np.argsort(random.of("order", number).uniform(len(sample.rows)))
            order = order[sample.masses[order] > 0]
            rows = np.vstack([best, sample.rows[order]])
            weights = np.append(np.zeros(len(best)), sample.masses[order])
            swaps = _Swaps(distance, rows, weights)
            found = rows[swaps.search(list(range(len(best))), k, self.max_iter, random)]
            # The sample may lack rare rows that the last medoids need.
            topped_up = islice(farthest_first(points, random, distance, found), k)
            found = np.array([row for row, _ in topped_up])
            cost = float(Cover(found, distance).spread(points).sums().sum())
            if cost < least_cost:
                best = found
                least_cost = cost
            history.append(Iteration(number + 1, sse=least_cost, shift=None, restarted=0))
        model = Centroids(best, metric=self.metric, p=self.p)
        return FitResult(
            model,
            iterations=len(history),
            history=tuple(history),
            findings=[last_cost(history)],
            asked=k,
        )


class _Swaps:
    """The search among weighted rows in memory. A medoid is the index of its row."""

    def __init__(self, distance: Distance, rows: Array, weights: Array) -> None:
        self._distance = distance
        self._rows = distance.embed(rows)
        self._weights = weights

    def search(self, medoids: list[int], k: int, sweeps: int, random: RandomStream) -> list[int]:
        """Swap medoids for other rows, until every row has been tried since the last swap."""
        medoids = self._filled(medoids or self._near_means(k, random), k)
        table = self._to(self._rows[medoids])
        labels, first, second = _two_nearest(table)
        batches = range(0, len(self._rows), _CANDIDATES)
        quiet = 0
        for start in [*batches] * sweeps:
            quiet += 1
            if quiet > len(batches):
                break
            apart = self._to(self._rows[start : start + _CANDIDATES])
            while True:
                least = 1e-9 * float((first * self._weights).sum())
                row, medoid = first_swap(
                    apart, self._weights, labels, first, second, len(table), least
                )
                if row < 0:
                    break
                touched = np.minimum(table[medoid], apart[row]) <= second
                medoids[medoid] = start + row
                table[medoid] = apart[row]
                labels[touched], first[touched], second[touched] = _two_nearest(table[:, touched])
                quiet = 0
                start += row + 1
                apart = apart[row + 1 :]
        return medoids

    def _near_means(self, k: int, random: RandomStream) -> list[int]:
        """The rows nearest to k-means' centres: a start that saves most swaps, and ends lower."""
        sample = LocalPoints(self._rows, self._weights, k)
        with progress.listening(None):
            means = KMeansMethod(min(k, len(self._rows))).fit(sample, random).model.centers
        return Centroids(self._rows).nearest(means)[0].tolist()

    def _filled(self, proposed: list[int], k: int) -> list[int]:
        """k medoids that lie apart, or as many as there can be."""
        medoids: list[int] = []
        least = np.full(len(self._rows), np.inf)
        while len(medoids) < k and least.any():
            row = proposed.pop(0) if proposed else int(least.argmax())
            if least[row]:
                medoids.append(row)
                least = np.minimum(least, self._to(self._rows[row : row + 1])[0])
        return medoids

    def _to(self, candidates: Array) -> Array:
        """Distances, candidates by rows."""
        return np.ascontiguousarray(self._distance.between(self._rows, candidates).T)


def _two_nearest(table: Array) -> tuple[Array, Array, Array]:
    """Each row's nearest medoid, and its distances to that and to the next."""
    padded = np.vstack([table, np.full(table.shape[1], np.inf)])
    first, second = np.partition(padded, 1, axis=0)[:2]
    return table.argmin(axis=0), first, second
