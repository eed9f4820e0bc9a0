"""Fuzzy c-means (Bezdek 1981): every row belongs to every cluster, to a degree."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated

import numpy as np

from dclust.bounds import Positive
from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.neighbours import nearest_others
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Count, StartsFromCenters, Tolerance
from dclust.methods.centroid.assign import cell_means
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.findings import Estimate, Finding, Note
from dclust.methods.models import Measured
from dclust.methods.result import FitResult, Iteration, last_cost
from dclust.methods.seeding.coreset import sample_of
from dclust.methods.seeding.named import Init
from dclust.methods.soft.pulls import Pull, from_centers

_SAMPLE_ROWS = 100_000
_USUAL_M = (2.0, 1.5, 1.25, 1.1)


@dataclass(frozen=True)
class FuzzyCentroids(Centroids, kind="fuzzy"):
    """The label is the nearest centre, which has the largest membership."""

    m: float

    def memberships(self, rows: Array) -> Array:
        batches = from_centers(self.centers, rows)
        return np.vstack([_memberships(self.m, squared).T for _, squared in batches])

    def measure(self, rows: Array) -> Measured:
        largest = np.empty(len(rows))
        for batch, squared in from_centers(self.centers, rows):
            largest[batch] = _memberships(self.m, squared).max(axis=0)
        return replace(super().measure(rows), details={"membership": largest})

    def measure_block(self, block: Block) -> Measured:
        return self.measure(block.rows)


@dataclass(frozen=True)
class FuzzyMethod(StartsFromCenters):
    """The fields are the parameters of `dclust.FuzzyCMeans`."""

    is_exact = False

    n_clusters: ClusterCount = None
    m: Annotated[float | None, Positive(most=100)] = None
    init: Init = checks.PARALLEL
    max_iter: Count = 300
    tol: Tolerance = 1e-6

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.m is not None and self.m <= 1:
            raise InputError(f"m must be above 1, where fuzzy c-means is k-means; got {self.m}.")

    def fit(self, points: Points, random: RandomStream) -> FitResult[FuzzyCentroids]:
        seeds = KMeansMethod(self.n_clusters, self.init).start(points, random)
        centers = seeds.centers
        size = max(_SAMPLE_ROWS, 100 * seeds.k)
        tried = (float(self.m),) if self.m else _USUAL_M
        m = tried[0]
        if isinstance(self.init, str) and (self.m is None or points.survey.rows > size):
            # The centres creep for hundreds of iterations, most of which a sample can take.
            sample = sample_of(points, size, seeds.k, random.of("fuzzy"))
            for m in tried:
                centers, _ = self._settle(sample, seeds.centers, m)
                if not _collapsed(centers, seeds.centers):
                    break
        centers, history = self._settle(points, centers, m)
        findings: list[Finding] = [Estimate("m", m, shown=True), last_cost(history)]
        if self._have_run_together(points, centers, seeds.centers):
            findings.append(Note("Some centres have run together. Try an m nearer to 1."))
        return FitResult(
            FuzzyCentroids(centers, m),
            iterations=len(history),
            history=history,
            findings=findings,
            asked=seeds.k,
        )

    def _have_run_together(self, points: Points, centers: Array, start: Array) -> bool:
        if not _collapsed(centers, start):
            return False
        if not self.has_given_centers:
            return True
        # Given centres may have been far from all rows, so the rows themselves must tell.
        means, mass, _ = cell_means(points, centers)
        return not mass.all() or _collapsed(centers, means)

    def _settle(
        self, points: Points, centers: Array, m: float
    ) -> tuple[Array, tuple[Iteration, ...]]:
        history = []
        pull = Pull(centers, partial(_pulls, m))
        now = points.reduce(pull)
        for number in range(1, self.max_iter + 1):
            progress.report("Fuzzy c-means", number, note=f"iteration {number}")
            before = now.cost
            centers = pull.moved(now)
            shift = float(np.sqrt(row_by_row(centers, pull.centers).max()))
            pull = replace(pull, centers=centers)
            now = points.reduce(pull)
            history.append(Iteration(number, sse=now.cost, shift=shift, restarted=0))
            if not shift or (self.tol and before - now.cost <= self.tol * now.cost):
                break
        return pull.centers, tuple(history)


def _collapsed(centers: Array, start: Array) -> bool:
    """Whether two centres are under a quarter as far apart as any were at the start."""
    if len(centers) < 2:
        return False
    return 16 * _least_squared_distance(centers) < _least_squared_distance(start)


def _least_squared_distance(centers: Array) -> float:
    nearest = nearest_others(centers, 1)[:, 0]
    return float(row_by_row(centers, centers[nearest]).min())


def _memberships(m: float, squared: Array) -> Array:
    """Memberships, centres by rows. A row on a centre is wholly its.

    The odds are relative to the nearest centre, so that nothing overflows.
    """
    least = squared.min(axis=0)
    odds = np.divide(least, squared, np.ones(squared.shape), where=squared > 0) ** (1 / (m - 1))
    return odds / odds.sum(axis=0)


def _pulls(m: float, squared: Array) -> Array:
    return _memberships(m, squared) ** m
