"""Canopy clustering (McCallum, Nigam and Ungar 2000), exact on any split of the rows."""

import math
from dataclasses import dataclass

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.random_stream import RandomStream
from dclust.limits import LARGEST_VALUE, MOST_CLUSTERS
from dclust.methods import checks
from dclust.methods.canopy.independent_set import independent_set
from dclust.methods.canopy.radius import best_radius, radius_for
from dclust.methods.distances import EUCLIDEAN, Distance, distance_named
from dclust.methods.fitted import Centroids, FitResult
from dclust.stats.row_sample import first_with_weight

_SAMPLE_ROWS = 8000
_T1_OVER_T2 = 1.5


@dataclass(frozen=True)
class Canopies(Centroids):
    t1: float
    t2: float

    def members(self, rows: Array) -> tuple[Array, Array]:
        """Every (row, canopy) within T1, by row and then canopy."""
        distance = self.distance
        rows, centers = distance.embed(rows), distance.embed(self.centers)
        found = [
            np.argwhere(distance.between(rows[batch], centers) <= self.t1)
            + np.array([batch.start, 0])
            for batch in Targets(centers).batches(len(rows))
        ]
        pairs = np.concatenate(found)
        return pairs[:, 0], pairs[:, 1]


@dataclass(frozen=True)
class CanopyMethod:
    """The fields are the parameters of `dclust.Canopy`."""

    t1: float | None = None
    t2: float | None = None
    max_canopies: int = 10_000
    metric: str = EUCLIDEAN
    p: float | None = None

    def __post_init__(self) -> None:
        for name, radius in (("t1", self.t1), ("t2", self.t2)):
            if radius is not None:
                checks.number(name, radius, most=1e3 * LARGEST_VALUE)
        if self.t1 and self.t2 and self.t2 > self.t1:
            raise InputError(
                f"t2 ({self.t2:g}) is above t1 ({self.t1:g}). T1 is the loose distance, within "
                "which a row joins a canopy; T2, the tight one, must not exceed it."
            )
        checks.whole("max_canopies", self.max_canopies, 1, MOST_CLUSTERS)
        distance_named(self.metric, self.p)

    def fit(self, points: Points, random: RandomStream, at_least: int | None = None) -> FitResult:
        """An estimated T2 aims at `at_least` canopies, if that is given."""
        order, distance = random.of("order"), distance_named(self.metric, self.p)
        t2 = float(self.t2 or self._estimate(points, order, at_least, distance))
        t1 = float(self.t1 or _T1_OVER_T2 * t2)
        centers, rounds = independent_set(points, t2, self.max_canopies, order, distance)
        if len(centers) > self.max_canopies:
            sample = first_with_weight(points, _SAMPLE_ROWS, order).rows
            enough = radius_for(
                np.vstack([sample, centers]), self.max_canopies // 50, math.inf, distance
            )
            raise InputError(
                f"T2={t2:.3g} gives more than {self.max_canopies:,} canopies. Try "
                f"t2={max(enough, 2 * t2):.3g} (in the units clustered in), or raise max_canopies."
            )
        findings = {"t1": t1, "t2": t2, "canopies": len(centers)}
        return FitResult(
            Canopies(centers, t1, t2, metric=self.metric, p=self.p), rounds, findings=findings
        )

    def _estimate(
        self, points: Points, order: RandomStream, at_least: int | None, distance: Distance
    ) -> float:
        # The sample heads the same order, so its canopies are the first of the whole table's.
        drawn = first_with_weight(points, max(_SAMPLE_ROWS, 5 * (at_least or 0)), order)
        widest = self.t1 or math.inf
        if at_least:
            return radius_for(drawn.rows, min(at_least, self.max_canopies // 2), widest, distance)
        weights = drawn.weights if points.survey.weights else None
        sample = LocalPoints(drawn.rows, weights)
        return best_radius(sample, widest, max(1, self.max_canopies // 10), distance)
