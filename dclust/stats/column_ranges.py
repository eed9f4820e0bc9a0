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
    """Each column's least and most value, and how many are missing.

    `counts_rows` is true of a count from 0 or 1 that starts again only where a file does.
    """

    least: Array
    most: Array
    missing: Array
    counts_rows: Array

    @classmethod
    def of(cls, points: Points) -> "ColumnRanges":
        """Find them in one pass."""
        return cls.joined(points.collect(partial(block_ranges, [0])), points.survey.rows)

    @classmethod
    def joined(cls, blocks: Sequence["BlockRanges"], rows: int) -> "ColumnRanges":
        """From those of every block, in order."""
        least = np.min([block.least for block in blocks], axis=0) + 0.0  # -0.0 becomes 0.0
        most = np.max([block.most for block in blocks], axis=0) + 0.0
        missing = np.sum([block.missing for block in blocks], axis=0)

        first = np.array([block.first for block in blocks])
        last = np.array([block.last for block in blocks])
        starts_file = np.array([block.starts_file for block in blocks])
        before_first = np.vstack([last[:1] * np.nan, last[:-1]])
        within_blocks = np.sum([block.restarts for block in blocks], axis=0)
        runs = within_blocks + _restarts(before_first, first, starts_file[:, None])
        is_cycle = (runs > 1) & np.isin(most - least + 1, _CALENDAR_CYCLES)
        counter = (runs * _LEAST_COUNTED_ROWS <= rows) & ~is_cycle
        return cls(least=least, most=most, missing=missing, counts_rows=counter)


def require_wide_enough(points: Points) -> None:
    """Refuse rows so close together that their squared distances would all come out as 0."""
    if points.survey.values.finest >= math.log2(SMALLEST_RANGE):
        return  # no two values can be that close, which spares a pass
    widest = points.survey.values.largest  # sparse columns span from 0
    if not points.survey.is_sparse:
        ranges = ColumnRanges.of(points)
        widest = (ranges.most - ranges.least).max()
    if 0 < widest < SMALLEST_RANGE:
        raise InputError(
            f"No column spans more than {widest:g}, which is under the limit of "
            f"{SMALLEST_RANGE:g}. Multiply the values by a large factor."
        )


def _restarts(before: Array, after: Array, allowed: Array) -> Array:
    """By column, how often counting starts again where `allowed`; infinity on any other break."""
    breaks = after != before + 1
    restarts = breaks & allowed & ((after == 0) | (after == 1))
    return np.where((breaks != restarts).any(axis=0), np.inf, restarts.sum(axis=0))


@dataclass(frozen=True)
class BlockRanges:
    """A block's ranges, and what tells whether a count goes on: its `first` and `last` rows."""

    least: Array
    most: Array
    missing: Array
    first: Array
    last: Array
    starts_file: bool
    restarts: Array


def block_ranges(first_rows: Sequence[int], block: Block) -> BlockRanges:
    """`first_rows` are the positions at which files start."""
    file_starts = np.array(first_rows, np.int64)
    rows = block.rows
    starts_file = np.zeros(len(rows), bool)
    inside = (file_starts >= block.start) & (file_starts < block.start + len(rows))
    starts_file[file_starts[inside] - block.start] = True
    # The first few rows rule most columns out.
    restarts = _restarts(rows[:32][:-1], rows[1:32], starts_file[1:32, None])
    for column in np.flatnonzero(np.isfinite(restarts)):
        restarts[column] = _restarts(rows[:-1, column], rows[1:, column], starts_file[1:])
    least, most, missing = ranges(rows)
    return BlockRanges(
        least=least,
        most=most,
        missing=missing,
        first=rows[0].copy(),
        last=rows[-1].copy(),
        starts_file=starts_file[0],
        restarts=restarts,
    )
