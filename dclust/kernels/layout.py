"""Lay a table's values out as rows or as columns, and its codes as one-hot columns."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel

_STREAMS = 32
"""The columns that are gone through side by side. Each keeps a line of the cache."""
_LEAST_ROWS = 64
_CACHED_VALUES = 2**16


@kernel
def _into_rows(columns: Array, places: Array, out: Array) -> None:
    for first in range(0, len(columns), _STREAMS):
        sources, targets = columns[first : first + _STREAMS], places[first:]
        for row in range(len(out)):
            for index in range(len(sources)):
                out[row, targets[index]] = sources[index, row]


def into_rows(columns: Array, places: Array, out: Array) -> None:
    """out[:, places] = columns.T"""
    _into_rows(frozen(columns), frozen(places, np.uint32), out)


@kernel
def _into_columns(rows: Array, out: Array) -> None:
    for first in range(0, len(out), _STREAMS):
        targets = out[first : first + _STREAMS]
        for row in range(len(rows)):
            values = rows[row, first:]
            for index in range(len(targets)):
                targets[index, row] = values[index]


def in_columns(rows: Array) -> Array:
    """A float64 copy that lies column after column, where work on one column is quick."""
    columns = np.empty(rows.shape[::-1])
    _into_columns(frozen(rows), columns)
    return columns.T


def runs_in_cache(rows: Array) -> list[slice]:
    """Runs of rows that are few enough to stay in the CPU's cache from one step to the next."""
    step = max(_LEAST_ROWS, _CACHED_VALUES // rows.shape[1]) | 8  # a power of two would clash there
    return [slice(start, start + step) for start in range(0, len(rows), step)]


@kernel
def _one_hot(codes: Array, levels: Array, out: Array) -> None:
    for start in range(0, len(codes), _CACHED_VALUES // 16):
        run = codes[start : start + _CACHED_VALUES // 16]
        found = out[0, start:]
        for row in range(len(run)):
            found[row] = levels[np.uint32(run[row])]
        for level in range(len(out) - 1, -1, -1):
            values = out[level, start:]
            for row in range(len(run)):
                # A NaN less itself stays one, and anything else adds 0.
                values[row] = (found[row] == level) + (found[row] - found[row])


def one_hot(codes: Array, levels: Array, out: Array) -> None:
    """out[level, row] = whether that is the level of the row's code, or NaN if its level is."""
    _one_hot(frozen(codes, np.int32), frozen(levels, np.float64), out)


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
