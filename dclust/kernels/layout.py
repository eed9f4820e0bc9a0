"""From the columns of a table to scaled rows."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel

_ROWS = 64


@kernel
def _scale_into_rows(columns: Array, offsets: Array, divisors: Array, out: Array) -> None:
    for start in range(0, len(out), _ROWS):
        rows = out[start : start + _ROWS]
        for column in range(len(columns)):
            values, offset, divisor = columns[column, start:], offsets[column], divisors[column]
            if divisor == 1:
                for row in range(len(rows)):
                    rows[row, column] = np.float64(values[row]) - offset
            else:
                for row in range(len(rows)):
                    rows[row, column] = (np.float64(values[row]) - offset) / divisor


def scale_into_rows(columns: Array, offsets: Array, divisors: Array, out: Array) -> None:
    """out = (columns.T - offsets) / divisors, computed in float64."""
    _scale_into_rows(frozen(columns), frozen(offsets), frozen(divisors), out)
