"""Each column's range and gaps, and whether it only counts the rows."""

from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.columns import ranges

_LEAST_COUNTED_ROWS = 10


@dataclass(frozen=True)
class Outline:
    """`counts_rows` is true of a count from 0 or 1, even one that starts again in each file."""

    least: Array
    most: Array
    missing: Array
    counts_rows: Array

    @classmethod
    def of(cls, points: Points) -> "Outline":
        least, most, missing, first, last, restarts = map(
            np.array, zip(*points.collect(_outline), strict=True)
        )
        joins = _restarts(last[:-1], first[1:]) + _restarts(last[:1] * np.nan, first[:1])
        counter = (restarts.sum(axis=0) + joins) * _LEAST_COUNTED_ROWS <= points.survey.rows
        return cls(least.min(axis=0) + 0.0, most.max(axis=0) + 0.0, missing.sum(axis=0), counter)


def _restarts(before: Array, after: Array) -> Array:
    """By column, how often counting starts again; infinity if the values do anything else."""
    breaks = after != before + 1
    return np.where((breaks & (after != 0) & (after != 1)).any(axis=0), np.inf, breaks.sum(axis=0))


def _outline(block: Block) -> tuple[Array, ...]:
    rows = block.rows
    restarts = _restarts(rows[:32][:-1], rows[1:32])
    likely = np.flatnonzero(np.isfinite(restarts))
    restarts[likely] = [_restarts(rows[:-1, column], rows[1:, column]) for column in likely]
    return *ranges(rows), rows[0].copy(), rows[-1].copy(), restarts
