"""Each column's range and missing values, and whether it only counts the rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.columns import ranges
from dclust.limits import SMALLEST_RANGE

_LEAST_COUNTED_ROWS = 10
_CALENDAR_CYCLES = (12, 24, 28, 29, 30, 31, 48, 52, 53, 60, 96, 144, 168, 288, 365, 366, 1440)
"""A file for each day, week or year has this many hours, days, quarter hours or the like."""


@dataclass(frozen=True)
class ColumnRanges:
    """`counts_rows` is true of a count from 0 or 1 that starts again only where a file does."""

    least: Array
    most: Array
    missing: Array
    counts_rows: Array

    @classmethod
    def of(cls, points: Points, file_starts: Sequence[int] = (0,)) -> "ColumnRanges":
        """`file_starts` are the positions of the files' first rows."""
        blocks = points.collect(partial(_block_ranges, np.array(file_starts)))
        least, most, missing, first, last, starts_file, restarts = map(
            np.array, zip(*blocks, strict=True)
        )
        least, most = least.min(axis=0) + 0.0, most.max(axis=0) + 0.0
        before_first = np.vstack([last[:1] * np.nan, last[:-1]])
        runs = restarts.sum(axis=0) + _restarts(before_first, first, starts_file[:, None])
        is_cycle = (runs > 1) & np.isin(most - least + 1, _CALENDAR_CYCLES)
        counter = (runs * _LEAST_COUNTED_ROWS <= points.survey.rows) & ~is_cycle
        return cls(least, most, missing.sum(axis=0), counter)


def require_wide_enough(points: Points) -> None:
    """Refuse rows so close together that their squared distances would all come out as 0."""
    if points.survey.values.finest >= math.log2(SMALLEST_RANGE):
        return  # no two values can be that close, which spares a pass
    ranges = ColumnRanges.of(points)
    if 0 < (widest := (ranges.most - ranges.least).max()) < SMALLEST_RANGE:
        raise InputError(
            f"No column spans more than {widest:g}, which is under the limit of "
            f"{SMALLEST_RANGE:g}. Multiply the values by a large factor."
        )


def _restarts(before: Array, after: Array, allowed: Array) -> Array:
    """By column, how often counting starts again where `allowed`; infinity on any other break."""
    breaks = after != before + 1
    restarts = breaks & allowed & ((after == 0) | (after == 1))
    return np.where((breaks != restarts).any(axis=0), np.inf, restarts.sum(axis=0))


def _block_ranges(file_starts: Array, block: Block) -> tuple[Array, ...]:
    rows = block.rows
    starts_file = np.zeros(len(rows), bool)
    inside = (file_starts >= block.start) & (file_starts < block.start + len(rows))
    starts_file[file_starts[inside] - block.start] = True
    # The first few rows rule most columns out.
    restarts = _restarts(rows[:32][:-1], rows[1:32], starts_file[1:32, None])
    for column in np.flatnonzero(np.isfinite(restarts)):
        restarts[column] = _restarts(rows[:-1, column], rows[1:, column], starts_file[1:])
    return *ranges(rows), rows[0].copy(), rows[-1].copy(), starts_file[0], restarts
