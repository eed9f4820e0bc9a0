"""Lloyd's iteration: move every centre to the mean of the rows nearest to it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.panel import Grouping, pack
from dclust.methods.assign import AssignAndSum, Totals, label
from dclust.methods.fitted import Iteration
from dclust.stats.picks import Picks


@dataclass(frozen=True)
class StopRule:
    """Stop at a fixed point, after `max_iter` moves, or on a gain under `tol` of the SSE."""

    max_iter: int
    tol: float


@dataclass(frozen=True)
class Step:
    centers: Array
    record: Iteration


def lloyd(points: Points, centers: Array, stop: StopRule) -> Iterator[Step]:
    limbs, measured = points.survey.limbs, stop.tol > 0
    grouping = Grouping.by_nearness(centers)

    def assign(to: Array) -> Totals:
        return points.reduce(AssignAndSum(pack(to, points.survey.dtype, grouping), limbs, measured))

    totals = assign(centers)
    for iteration in range(1, stop.max_iter + 1):
        moved, mass = totals.sums.means(limbs)
        empty = mass == 0
        if empty.any():
            kept = restart(points, moved, empty)
            moved, centers, empty = moved[kept], centers[kept], empty[kept]
            grouping = Grouping.by_nearness(moved)

        shift = float(np.sqrt(row_by_row(moved, centers).max()))
        settled = shift == 0 and len(moved) == len(mass)
        before, centers = totals.cost, moved
        if not settled:
            totals = assign(centers)
        sse = float(totals.cost) if measured else None
        yield Step(centers, Iteration(iteration, sse, shift, int(empty.sum())))

        slowed = sse is not None and float(before) - sse <= stop.tol * sse
        if settled or (slowed and totals.sums.occupied().all()):
            return


def converge(points: Points, centers: Array, stop: StopRule) -> Step:
    """The last step."""
    return deque(lloyd(points, centers, stop), maxlen=1)[0]


def restart(points: Points, centers: Array, empty: Array) -> Array:
    """Put the `empty` centres on the worst-served rows. Returns which centres have a place."""
    placed = ~empty
    while not placed.all():
        vacant = np.flatnonzero(~placed)
        worst = points.reduce(partial(_worst_served, centers[placed], len(vacant))).distinct_rows()
        if not len(worst):
            break
        centers[vacant[: len(worst)]] = worst
        placed[vacant[: len(worst)]] = True
    return placed


def _worst_served(centers: Array, count: int, block: Block) -> Picks:
    return Picks.lowest(block, -block.weighted(label(block, centers)[1]), count, below=0)
