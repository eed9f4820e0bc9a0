"""Max-min distance clustering (Batchelor and Wilkins 1969): the farthest row becomes a centre."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from dclust.bounds import Positive, Whole
from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_CLUSTERS
from dclust.methods.base import HasMetric
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.distances import EUCLIDEAN, Distance, Euclidean, distance_named
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.stats.row_sample import RowSample, draw


@dataclass(frozen=True)
class MaxMinMethod(HasMetric):
    """The fields are the parameters of `dclust.MaxMin`."""

    has_uneven_clusters = True

    theta: Annotated[float, Positive(most=1)] = 0.5
    metric: str = EUCLIDEAN
    p: float | None = None
    max_clusters: Annotated[int, Whole(1, MOST_CLUSTERS)] = 500

    def __post_init__(self) -> None:
        super().__post_init__()
        distance_named(self.metric, self.p)

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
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
        return FitResult(
            model, iterations=len(centers), findings=[Estimate("threshold", threshold)]
        )


def farthest_first(
    points: Points,
    random: RandomStream,
    distance: Distance | None = None,
    start: Array | None = None,
) -> Iterator[tuple[Array, float]]:
    """`start` or a random row; then each row that is farthest from all before, and how far."""
    first = draw(points, 1, random.of("first")).distinct_rows() if start is None else start
    cover = Cover(first, distance or Euclidean())
    for row in first:
        yield row, math.inf
    while True:
        found = points.reduce(partial(_farthest, cover))
        if not len(found.rows):
            return
        cover = cover.extended(found.distinct_rows())
        yield cover.centers[-1], float(cover.distance.lengths(-found.keys[0]))


def _farthest(cover: Cover, block: Block) -> RowSample:
    costs = cover.nearest(block)[1]
    counted = costs if block.weights is None else costs * (block.weights > 0)
    return RowSample.lowest(block, -counted, 1, below=0)
