"""Rows as unit vectors. Each is divided by its largest value first, so that no square overflows."""

import numpy as np
from numpy.typing import DTypeLike

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.sparse_rows import SparseRows
from dclust.kernels.vectors import float_bits, float_of_bits


def _flat(rows: Array) -> tuple[Array, Array]:
    """Where each row starts among the values, and those."""
    if isinstance(rows, SparseRows):
        return rows.starts, rows.values
    return frozen(np.arange(len(rows) + 1) * rows.shape[1]), frozen(rows).reshape(-1)


@kernel
def _find_divisors(starts: Array, values: Array, scaled: Array, out: Array) -> None:
    for row in range(len(out)):
        own = values[starts[row] : starts[row + 1]]
        top = 0
        for at in range(len(own)):
            top = max(top, float_bits(abs(np.float64(own[at]))))
        largest = float_of_bits(top)
        for at in range(len(own)):
            scaled[at] = own[at] / largest
        total = 0.0
        for at in range(len(own)):
            total += scaled[at] * scaled[at]
        out[row, 0], out[row, 1] = largest, np.sqrt(total)


def unit_divisors(rows: Array) -> Array:
    """Two for each row. The first is 0 for a row with no direction."""
    starts, values = _flat(rows)
    out = np.empty((len(rows), 2))
    _find_divisors(starts, values, np.empty(np.diff(starts).max(initial=0)), out)
    return out


@kernel
def _divide(starts: Array, values: Array, divisors: Array, out: Array) -> None:
    for row in range(len(divisors)):
        own, target = values[starts[row] : starts[row + 1]], out[starts[row] : starts[row + 1]]
        largest, length = divisors[row, 0], divisors[row, 1]
        for at in range(len(own)):
            target[at] = own[at] / largest / length


def divided(rows: Array, divisors: Array, dtype: DTypeLike) -> Array:
    """Worked out in float64. A row with no direction comes out as NaN."""
    starts, values = _flat(rows)
    out = np.empty(len(values), dtype)
    _divide(starts, values, frozen(divisors), out)
    if isinstance(rows, SparseRows):
        return rows.with_values(out).with_nan_rows(divisors[:, 0] == 0)
    return out.reshape(rows.shape)
