"""Canopy centres: in a random order, take each row that is over T2 from all taken before.

A row of weight 0 is never taken.

That is a greedy independent set, so it can be built from growing prefixes of the rows
that still survive, with the very result of the sequential loop (Blelloch, Fineman and
Shun 2012). A prefix removes most of the rows behind it, so a few passes are enough.
"""

import uuid
from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.distances import Distance, Euclidean
from dclust.stats.row_sample import RowSample, keys_if_weighted, rows_that_fit

_FIRST_PREFIX = 16_384
_PAIRWISE_ROWS = 256
_PLAIN = Euclidean()


def take_in_order(rows: Array, t2: float, most: int, distance: Distance = _PLAIN) -> Array:
    """The sequential loop over rows in memory. It gives up soon after `most` centres."""
    taken = [np.empty((0, rows.shape[1]))]
    count = 0
    while len(rows) and count <= most:
        head = rows[:_PAIRWISE_ROWS].astype(np.float64)
        embedded = distance.embed(head)
        apart = t2 < distance.between(embedded, embedded).T
        free = np.ones(len(head), bool)
        chosen = []
        while free.any():
            chosen.append(free.argmax())
            free &= apart[chosen[-1]]
        taken.append(head[chosen])
        count += len(chosen)
        rows = rows[_PAIRWISE_ROWS:]
        rows = rows[_beyond(rows, taken[-1], t2, distance)]
    return np.concatenate(taken)


def independent_set(
    points: Points, t2: float, most: int, order: RandomStream, distance: Distance
) -> tuple[Array, int]:
    """The centres and the rounds taken. It gives up soon after `most` centres."""
    columns = points.survey.columns
    lineage = uuid.uuid4().hex
    centers = np.empty((0, columns))
    prefix = _FIRST_PREFIX
    rounds = 0
    while True:
        prefix = min(prefix, rows_that_fit(columns))
        survivors = _Survivors(
            centers=centers, t2=t2, distance=distance, prefix=prefix, order=order, lineage=lineage
        )
        rows = points.reduce(survivors).rows
        centers = np.vstack([centers, take_in_order(rows, t2, most - len(centers), distance)])
        rounds += 1
        progress.report("Canopies", rounds, note=f"{len(centers):,} so far")
        if len(rows) < prefix or len(centers) > most:
            return centers, rounds
        prefix *= 4


def _beyond(rows: Array, centers: Array, t2: float, distance: Distance) -> Array:
    _, costs = distance.nearest(distance.embed(rows), distance.embed(centers))
    return distance.lengths(costs) > t2


@dataclass(frozen=True)
class _Survivors:
    """The first `prefix` rows that no centre has removed. The memo holds those left so far."""

    centers: Array
    t2: float
    distance: Distance
    prefix: int
    order: RandomStream
    lineage: str

    def __call__(self, block: Block) -> RowSample:
        seen, alive = block.memo.take(self.lineage) or (0, np.ones(len(block.rows), bool))
        if seen < len(self.centers):
            rows = block.rows[alive] if seen else block.rows
            alive[alive] = _beyond(rows, self.centers[seen:], self.t2, self.distance)
        keys = np.where(alive, keys_if_weighted(block, self.order), np.inf)
        block.memo.put(self.lineage, (len(self.centers), alive), alive.nbytes)
        return RowSample.lowest(block, keys, self.prefix)
