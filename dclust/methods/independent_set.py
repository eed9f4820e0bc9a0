"""Canopy centres: in a random order, take each row that is over T2 from all taken before.

That is a greedy independent set, so it can be built from growing prefixes of the rows
that still survive, with the very result of the sequential loop (Blelloch, Fineman and
Shun 2012). A prefix removes most of the rows behind it, so a few passes are enough.
"""

import math
import uuid
from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.assignment import nearest
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.distances import Targets
from dclust.kernels.panel import pack
from dclust.stats.picks import Picks, priorities, rows_that_fit

_FIRST_PREFIX = 16_384
_PAIRWISE_ROWS = 256


def squared_limit(radius: float) -> float:
    """The largest squared distance whose root is at most `radius`."""
    limit = radius * radius
    while math.sqrt(limit) > radius:
        limit = math.nextafter(limit, 0)
    while math.sqrt(above := math.nextafter(limit, math.inf)) <= radius:
        limit = above
    return limit


def take_in_order(rows: Array, t2: float, most: int) -> Array:
    """The sequential loop over rows in memory. It gives up soon after `most` centres."""
    limit, taken, count = squared_limit(t2), [np.empty((0, rows.shape[1]))], 0
    while len(rows) and count <= most:
        head = rows[:_PAIRWISE_ROWS].astype(np.float64)
        apart = Targets(head).squared_distances(head) > limit
        free, chosen = np.ones(len(head), bool), []
        while free.any():
            chosen.append(free.argmax())
            free &= apart[chosen[-1]]
        taken.append(head[chosen])
        count += len(chosen)
        rows = rows[_PAIRWISE_ROWS:]
        rows = rows[_beyond(rows, taken[-1], limit)]
    return np.concatenate(taken)


def independent_set(points: Points, t2: float, most: int, order: Chance) -> tuple[Array, int]:
    """The centres and the rounds taken. It gives up soon after `most` centres."""
    columns, lineage = points.survey.columns, uuid.uuid4().hex
    centers, prefix, rounds = np.empty((0, columns)), _FIRST_PREFIX, 0
    while True:
        prefix = min(prefix, rows_that_fit(columns))
        rows = points.reduce(_Survivors(centers, squared_limit(t2), prefix, order, lineage)).rows
        centers = np.vstack([centers, take_in_order(rows, t2, most - len(centers))])
        rounds += 1
        progress.report("Canopies", rounds, note=f"{len(centers):,} so far")
        if len(rows) < prefix or len(centers) > most:
            return centers, rounds
        prefix *= 4


def _beyond(rows: Array, centers: Array, limit: float) -> Array:
    return nearest(rows, pack(centers, rows.dtype))[1] > limit


@dataclass(frozen=True)
class _Survivors:
    """The first `prefix` rows that no centre has removed. The memo holds those left so far."""

    centers: Array
    limit: float
    prefix: int
    order: Chance
    lineage: str

    def __call__(self, block: Block) -> Picks:
        seen, alive = block.memo.take(self.lineage) or (0, np.ones(len(block.rows), bool))
        if seen < len(self.centers):
            rows = block.rows[alive] if seen else block.rows
            alive[alive] = _beyond(rows, self.centers[seen:], self.limit)
        keys = np.where(alive, priorities(block, self.order, None), np.inf)
        block.memo.put(self.lineage, (len(self.centers), alive), alive.nbytes)
        return Picks.lowest(block, keys, self.prefix)
