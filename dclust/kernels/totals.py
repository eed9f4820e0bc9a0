"""Exact totals of floats of any size, with no survey first (a Kulisch accumulator).

A total is a row of int64 bins, each worth 2^32 of the one before, from 2^-1074 up.
One call may add up to 2^29 rows.
"""

from fractions import Fraction

import numpy as np

from dclust.kernels.buffers import Array, frozen, weight_column
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.vectors import float_bits, fused_multiply_add

_BINS = 67
_LOW = 2**32 - 1


@subroutine
def _deposit(bins: Array, total: int, value: float) -> None:
    bits = float_bits(value)
    exponent = (bits >> 52) & 0x7FF
    mantissa = (bits & (2**52 - 1)) | (np.int64(exponent > 0) << 52)
    sign = bits >> 63
    mantissa = (mantissa ^ sign) - sign
    position = max(exponent - 1, 0)
    first, shift = position >> 5, position & 31
    high = mantissa >> (32 - shift)
    bins[np.uint64(total), np.uint64(first)] += (mantissa << shift) & _LOW
    bins[np.uint64(total), np.uint64(first + 1)] += high & _LOW
    bins[np.uint64(total), np.uint64(first + 2)] += high >> 32


@subroutine
def _deposit_product(bins: Array, total: int, a: float, b: float) -> None:
    product = a * b
    _deposit(bins, total, product)
    error = fused_multiply_add(a, b, -product)
    if error != 0:
        _deposit(bins, total, error)


@kernel
def _add_up(values: Array, weights: Array, bins: Array) -> None:
    # Four totals in turn, so that an addition need not wait for the one before.
    for i in range(len(values)):
        if len(weights):
            _deposit_product(bins, i & 3, values[i], weights[i, 0])
        else:
            _deposit(bins, i & 3, values[i])


@kernel
def _add_moments(rows: Array, weights: Array, sums: Array, squares: Array) -> None:
    for row in range(len(rows)):
        weight = weights[row, 0] if len(weights) else 1.0
        for column in range(rows.shape[1]):
            x = np.float64(rows[row, column])
            weighted = weight * x
            _deposit(sums, column, weighted)
            _deposit_product(squares, column, weighted, x)
            if len(weights):
                error = fused_multiply_add(weight, x, -weighted)
                _deposit(sums, column, error)
                _deposit_product(squares, column, error, x)


def _fractions(bins: Array) -> list[Fraction]:
    used = np.flatnonzero(bins.any(axis=0)).tolist()
    unit = Fraction(2) ** (32 * min(used, default=0) - 1074)
    return [
        sum(digit << 32 * (place - used[0]) for place, digit in zip(used, row, strict=True)) * unit
        for row in bins[:, used].tolist()
    ]


def exact_total(values: Array, weights: Array | None = None) -> Fraction:
    """The sum of values times weights."""
    bins = np.zeros((4, _BINS), np.int64)
    _add_up(frozen(values, np.float64), weight_column(weights), bins)
    return _fractions(bins.sum(axis=0, keepdims=True))[0]


def exact_moments(rows: Array, weights: Array | None) -> tuple[list[Fraction], list[Fraction]]:
    """By column, the weighted sums of the values and of their squares."""
    sums, squares = np.zeros((2, rows.shape[1], _BINS), np.int64)
    _add_moments(frozen(rows), weight_column(weights), sums, squares)
    return _fractions(sums), _fractions(squares)
