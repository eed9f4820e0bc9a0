"""Max-min distance clustering (Batchelor and Wilkins 1969): the farthest row becomes a centre."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_CLUSTERS
from dclust.methods import checks
from dclust.methods.distances import EUCLIDEAN, Distance, Euclidean, distance_named
from dclust.methods.fitted import Centroids, FitResult
from dclust.methods.seeding.cover import Cover
from dclust.stats.row_sample import RowSample, draw


@dataclass(frozen=True)
class MaxMinMethod:
    """The fields are the parameters of `dclust.MaxMin`."""

    theta: float = 0.5
    metric: str = EUCLIDEAN
    p: float | None = None
    max_clusters: int = 500

    def __post_init__(self) -> None:
        checks.number("theta", self.theta, most=1)
        checks.whole("max_clusters", self.max_clusters, 1, MOST_CLUSTERS)
        distance_named(self.metric, self.p)

    def fit(self, points: Points, random: RandomStream) -> FitResult:
        centers: list[Array] = []
        threshold = 0.0
        for row, apart in farthest_first(points, random, distance_named(self.metric, self.p)):
            if len(centers) == 1:
                threshold = self.theta * apart
            elif apart <= threshold:
                break
            if len(centers) == self.max_clusters:
                raise InputError(
                    f"theta={self.theta:g} gives over {self.max_clusters:,} clusters, each of "
                    "which takes a pass. Raise theta, or max_clusters."
                )
            centers.append(row)
            progress.report("Centres", len(centers), note=f"{len(centers)} so far")
        model = Centroids(np.array(centers), metric=self.metric, p=self.p)
        return FitResult(model, len(centers), findings={"threshold": threshold})


def farthest_first(
    points: Points,
    random: RandomStream,
    distance: Distance | None = None,
    start: Array | None = None,
) -> Iterator[tuple[Array, float]]:
    """`start` or a random row; then each row that is farthest from all before, and how far."""
    first = draw(points, 1, random.of("first")).distinct_rows() if start is None else start
    cover = Cover(first, distance or Euclidean())
    yield from ((row, math.inf) for row in first)
    while len((found := points.reduce(partial(_farthest, cover))).rows):
        cover = cover.extended(found.distinct_rows())
        yield cover.centers[-1], math.sqrt(-found.keys[0])


def _farthest(cover: Cover, block: Block) -> RowSample:
    squared = cover.nearest(block)[1]
    counted = squared if block.weights is None else squared * (block.weights > 0)
    return RowSample.lowest(block, -counted, 1, below=0)
