"""Canopy clustering (McCallum, Nigam and Ungar 2000), exact on any split of the rows."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dclust.bounds import Whole
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_CLUSTERS
from dclust.methods.base import HasMetric, Length
from dclust.methods.canopy.independent_set import independent_set
from dclust.methods.canopy.radius import best_radius, radius_for
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.distances import EUCLIDEAN, Distance, distance_named
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult
from dclust.stats.row_sample import first_with_weight

_SAMPLE_ROWS = 8000
_T1_OVER_T2 = 1.5

MostCanopies = Annotated[int, Whole(1, MOST_CLUSTERS)]


@dataclass(frozen=True)
class Canopies(Centroids, kind="canopies"):
    """A row is labelled by its nearest centre, and is in every canopy within `t1`."""

    t1: float
    t2: float

    def estimates(self) -> list[Estimate]:
        line = f"Canopies: {self.k:,} with T1={self.t1:.4g} and T2={self.t2:.4g}"
        count = Estimate("canopies", self.k, line=line)
        return [Estimate("t1", self.t1), Estimate("t2", self.t2), count]

    def members(self, rows: Array) -> tuple[Array, Array]:
        """Every (row, canopy) within T1, by row and then canopy."""
        distance = self.distance
        rows = distance.embed(rows)
        centers = distance.embed(self.centers)
        found = []
        for batch in Targets(centers).batches(len(rows)):
            within = np.argwhere(distance.between(rows[batch], centers) <= self.t1)
            within[:, 0] += batch.start
            found.append(within)
        pairs = np.concatenate(found)
        return pairs[:, 0], pairs[:, 1]


@dataclass(frozen=True)
class CanopyMethod(HasMetric):
    """The fields are the parameters of `dclust.Canopy`."""

    has_uneven_clusters = True

    t1: Length = None
    t2: Length = None
    max_canopies: MostCanopies = 10_000
    metric: str = EUCLIDEAN
    p: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.t1 and self.t2 and self.t2 > self.t1:
            raise InputError(
                f"t2 ({self.t2:g}) is above t1 ({self.t1:g}). T1 is the loose distance, within "
                "which a row joins a canopy; T2, the tight one, must not exceed it."
            )
        distance_named(self.metric, self.p)

    def fit(
        self, points: Points, random: RandomStream, at_least: int | None = None
    ) -> FitResult[Canopies]:
        """Find the canopies. An estimated T2 aims at `at_least` of them, if that is given."""
        order = random.of("order")
        distance = distance_named(self.metric, self.p)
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
        model = Canopies(centers, t1, t2, metric=self.metric, p=self.p)
        return FitResult(model, iterations=rounds, findings=model.estimates())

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
