"""From the columns of a table to scaled rows."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel

_ROWS = 64


@kernel
def _scale_into_rows(
    columns: Array, offsets: Array, divisors: Array, out: Array, first: int
) -> None:
    for start in range(0, len(out), _ROWS):
        rows = out[start : start + _ROWS]
        for index in range(len(columns)):
            values, column = columns[index, start:], np.uint64(first + index)
            offset, divisor = offsets[column], divisors[column]
            if divisor == 1:
                for row in range(len(rows)):
                    rows[row, column] = np.float64(values[row]) - offset
            else:
                for row in range(len(rows)):
                    rows[row, column] = (np.float64(values[row]) - offset) / divisor


def scale_into_rows(
    columns: Array, offsets: Array, divisors: Array, out: Array, first: int
) -> None:
    """Fill columns `first` and up of `out` with (columns.T - offsets) / divisors, in float64."""
    _scale_into_rows(frozen(columns), frozen(offsets), frozen(divisors), out, first)
