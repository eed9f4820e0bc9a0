"""From the columns of a table to scaled rows."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel

_ROWS = 64


@kernel
def _into_rows(columns: Array, places: Array, out: Array) -> None:
    for start in range(0, len(out), _ROWS):
        rows = out[start : start + _ROWS]
        for index in range(len(columns)):
            values, place = columns[index, start:], np.uint64(places[index])
            for row in range(len(rows)):
                rows[row, place] = values[row]


def into_rows(columns: Array, places: Array, out: Array) -> None:
    """out[:, places] = columns.T"""
    _into_rows(frozen(columns), frozen(places, np.int64), out)


@kernel
def _rescale(rows: Array, offsets: Array, divisors: Array, out: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(offsets)):
            out[row, column] = (np.float64(rows[row, column]) - offsets[column]) / divisors[column]


def rescale(rows: Array, offsets: Array, divisors: Array, out: Array) -> None:
    """out = (rows - offsets) / divisors, computed in float64."""
    _rescale(frozen(rows), frozen(offsets), frozen(divisors), out)


@kernel
def _clip(rows: Array, lows: Array, highs: Array, out: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(lows)):
            value = np.float64(rows[row, column])
            value = lows[column] if value < lows[column] else value
            out[row, column] = highs[column] if value > highs[column] else value


def clip(rows: Array, lows: Array, highs: Array) -> Array:
    """`numpy.clip` in float64, which is slow with limits for each column."""
    out = np.empty(rows.shape)
    _clip(frozen(rows), frozen(lows), frozen(highs), out)
    return out


@kernel
def _project(rows: Array, axes: Array, out: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(axes)):
            value = rows[row, column]
            for axis in range(axes.shape[1]):
                out[row, axis] += value * axes[column, axis]


def project(rows: Array, axes: Array) -> Array:
    """rows @ axes. With BLAS, a row's last digits would depend on the rows beside it."""
    out = np.zeros((len(rows), axes.shape[1]))
    _project(frozen(rows, np.float64), frozen(axes), out)
    return out
