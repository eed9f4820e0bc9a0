"""Change columns in place, each by numbers of its own. Rows come from `in_columns`."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel


@kernel
def _fill(columns: Array, fillers: Array) -> None:
    for column in range(len(columns)):
        values, filler = columns[column], fillers[column]
        for row in range(len(values)):
            values[row] = filler if values[row] != values[row] else values[row]


def fill(rows: Array, fillers: Array) -> None:
    """Replace NaN."""
    _fill(rows.T, frozen(fillers))


@kernel
def _clip(columns: Array, which: Array, lows: Array, highs: Array, changed: Array) -> None:
    for column in which:
        values, low, high = columns[column], lows[column], highs[column]
        for row in range(len(values)):
            value = values[row]
            changed[row] |= (value < low) | (value > high)
            value = low if value < low else value
            values[row] = high if value > high else value


def clip(rows: Array, which: Array, lows: Array, highs: Array, changed: Array) -> None:
    """Clip some columns, and mark the rows that were outside the limits as `changed`."""
    _clip(rows.T, frozen(which, np.int64), frozen(lows), frozen(highs), changed.view(np.uint8))


@kernel
def _rescale(columns: Array, offsets: Array, divisors: Array) -> None:
    for column in range(len(columns)):
        values, offset, divisor = columns[column], offsets[column], divisors[column]
        if offset != 0 or divisor != 1:
            for row in range(len(values)):
                values[row] = (values[row] - offset) / divisor


def rescale(rows: Array, offsets: Array, divisors: Array) -> None:
    """(rows - offsets) / divisors"""
    _rescale(rows.T, frozen(offsets), frozen(divisors))
