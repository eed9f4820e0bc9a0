"""Logarithms and their inverses from series, which give the same bits on every CPU.

Those of NumPy and of the C library are chosen by the CPU, and differ in the last digit.
"""

import math
from collections.abc import Callable

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.vectors import float_bits, float_of_bits

_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
"""The first ends in zeros, so that its product with an exponent is exact."""
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
_LOG_TERMS = tuple(2 / n for n in range(21, 0, -2))
_EXP_TERMS = tuple(1 / math.factorial(n) for n in range(14, 0, -1))
_HUGE = 1e100
"""Beyond it, 1 + x^2 is x^2, which could overflow."""
_LARGEST_EXPONENT = 709.0


@subroutine
def _log(x: float) -> float:
    """For a finite x of 1 or more. With x = m 2^e and m near 1, log m = 2 atanh((m-1) / (m+1))."""
    exponent = (float_bits(x) - _ROOT_HALF_BITS) >> 52
    m = float_of_bits(float_bits(x) - (exponent << 52))
    s = (m - 1) / (m + 1)
    series = 0.0
    for term in _LOG_TERMS:
        series = series * (s * s) + term
    return exponent * _LN2_HIGH + (s * series + exponent * _LN2_LOW)


@subroutine
def _log1p(x: float) -> float:
    """For an x of 0 or more. The quotient makes up for the rounding of 1 + x."""
    rounded = 1 + x
    return x if rounded == 1 else _log(rounded) * (x / (rounded - 1))


@subroutine
def _expm1(x: float) -> float:
    """For an x of 0 or more."""
    x = min(x, _LARGEST_EXPONENT)
    exponent = np.int64(x / _LN2_HIGH + 0.5)
    rest = x - exponent * _LN2_HIGH - exponent * _LN2_LOW
    series = 0.0
    for term in _EXP_TERMS:
        series = (series + term) * rest
    power = float_of_bits((exponent + 1023) << 52)
    return power * series + (power - 1)


@kernel
def _log1p_all(values: Array, out: Array) -> None:
    for i in range(len(values)):
        out[i] = math.copysign(_log1p(abs(values[i])), values[i])


@kernel
def _expm1_all(values: Array, out: Array) -> None:
    for i in range(len(values)):
        out[i] = math.copysign(_expm1(abs(values[i])), values[i])


@kernel
def _bend(columns: Array, pivots: Array) -> None:
    for column in range(len(columns)):
        values, pivot = columns[column], pivots[column]
        for i in range(len(values) if pivot else 0):
            x = abs(values[i]) / pivot
            beyond_one = 2 * x if x > _HUGE else x + x * x / (1 + math.sqrt(1 + x * x))
            values[i] = math.copysign(_log1p(beyond_one), values[i])


@kernel
def _sinh_all(values: Array, out: Array) -> None:
    for i in range(len(values)):
        grown = _expm1(abs(values[i]))
        out[i] = math.copysign((grown + grown / (grown + 1)) / 2, values[i])


def signed_log1p(values: Array) -> Array:
    """log(1 + |x|), with the sign of x."""
    return _each(_log1p_all, values)


def signed_expm1(values: Array) -> Array:
    return _each(_expm1_all, values)


def bend(rows: Array, pivots: Array) -> None:
    """asinh(x / pivot), in place, in each column whose pivot is above 0. See `in_columns`."""
    _bend(rows.T, frozen(pivots))


def sinh(values: Array) -> Array:
    return _each(_sinh_all, values)


def _each(function: Callable[[Array, Array], None], values: Array) -> Array:
    out = np.empty(values.shape)
    function(frozen(values, np.float64).ravel(), out.ravel())
    return out
