"""Lloyd's iteration: move every centre to the mean of the rows nearest to it."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Protocol

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.panel import Grouping
from dclust.kernels.ties import coarsened
from dclust.methods.centroid.assign import assign_and_sum, label
from dclust.methods.result import Iteration
from dclust.stats.row_sample import RowSample


@dataclass(frozen=True)
class StopRule:
    """Stop at a fixed point, after `max_iter` moves, or on a gain under `tol` of the SSE.

    Without `refill`, a cluster that empties is dropped and not restarted.
    """

    max_iter: int
    tol: float
    refill: bool = True


@dataclass(frozen=True)
class LloydStep:
    centers: Array
    record: Iteration
    last: bool


Errors = Callable[[Block], Array]


@dataclass(frozen=True)
class Assigned:
    """The cost of some centres, which of them have rows, and where those rows would move them."""

    cost: Fraction | None
    occupied: Array
    moved: Callable[[], Array]


class Rule(Protocol):
    """What sets a relative of k-means apart: how rows are assigned, and what a centre is."""

    def assign(self, points: Points, centers: Array) -> Assigned: ...

    def errors(self, points: Points, centers: Array) -> Errors:
        """A function for what each row of a block costs, before its weight."""


class Means:
    """The rule of k-means. A `measured` cost takes a read of every row, which the means do not."""

    def __init__(self, measured: bool = True) -> None:
        self._measured = measured
        self._grouping: Grouping | None = None

    def assign(self, points: Points, centers: Array) -> Assigned:
        is_grouped = self._grouping is not None and len(self._grouping.order) == len(centers)
        if not is_grouped and not points.survey.is_sparse:
            self._grouping = Grouping.by_nearness(centers)
        limbs = points.survey.limbs
        totals = assign_and_sum(points, centers, self._grouping, with_cost=self._measured)
        cost = totals.cost if self._measured else None
        return Assigned(cost, totals.sums.occupied(), lambda: totals.sums.means(limbs)[0])

    def errors(self, points: Points, centers: Array) -> Errors:
        return partial(_squared, centers)


def lloyd(
    points: Points, centers: Array, stop: StopRule, rule: Rule | None = None, done: int = 0
) -> Iterator[LloydStep]:
    """The steps from `centers`. `done` counts those that led there, in an interrupted run."""
    rule = rule or Means(measured=stop.tol > 0)
    now = rule.assign(points, centers)
    for iteration in range(done + 1, stop.max_iter + 1):
        before = now
        moved = now.moved()
        empty = ~now.occupied
        if empty.any():
            kept = restart(points, moved, empty, rule) if stop.refill else ~empty
            moved, centers, empty = moved[kept], centers[kept], empty[kept]
        shift = float(np.sqrt(row_by_row(moved, centers).max()))
        settled = shift == 0 and len(moved) == len(now.occupied)
        centers = moved
        if not settled:
            now = rule.assign(points, centers)
        sse = None if now.cost is None else float(now.cost)
        slowed = False
        if sse is not None and stop.tol:
            gain = float(before.cost or 0) - sse
            slowed = bool(gain <= stop.tol * sse and now.occupied.all())
        last = settled or slowed or iteration == stop.max_iter
        record = Iteration(iteration, sse=sse, shift=shift, restarted=int(empty.sum()))
        yield LloydStep(centers, record, last)
        if last:
            return


def iterate(
    points: Points, centers: Array, stop: StopRule, rule: Rule | None = None
) -> tuple[Array, tuple[Iteration, ...]]:
    """The last centres and the history, with progress reported."""
    history = []
    for step in lloyd(points, centers, stop, rule):
        history.append(step.record)
        progress.report("Lloyd", len(history), note=f"iteration {len(history)}")
    return step.centers, tuple(history)


def converge(points: Points, centers: Array, stop: StopRule, rule: Rule | None = None) -> LloydStep:
    """The last step."""
    return deque(lloyd(points, centers, stop, rule), maxlen=1)[0]


def restart(points: Points, centers: Array, empty: Array, rule: Rule | None = None) -> Array:
    """Put the `empty` centres on the worst-served rows. Returns which centres have a row."""
    rule = rule or Means()
    filled = ~empty
    while not filled.all():
        vacant = np.flatnonzero(~filled)
        errors = rule.errors(points, centers[filled])
        worst = points.reduce(partial(_worst_served, errors, len(vacant))).distinct_rows()
        if not len(worst):
            break
        centers[vacant[: len(worst)]] = worst
        filled[vacant[: len(worst)]] = True
    return filled


def topped_up(points: Points, centers: Array, k: int, rule: Rule | None = None) -> Array:
    """With more centres, up to k, on the worst-served rows: a sample may have lacked rare ones."""
    padded = np.vstack([centers, centers[np.zeros(k - len(centers), int)]])
    filled = restart(points, padded, np.arange(k) >= len(centers), rule)
    return padded[filled]


def _squared(centers: Array, block: Block) -> Array:
    return label(block, centers)[1]


def _worst_served(errors: Errors, count: int, block: Block) -> RowSample:
    return RowSample.lowest(block, -coarsened(block.weighted(errors(block))), count, below=0)
