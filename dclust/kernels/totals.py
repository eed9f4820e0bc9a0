"""Exact totals of floats of any size, with no survey first (a Kulisch accumulator).

A total is a row of int64 bins, each worth 2^32 of the one before, from 2^-1074 up.
One call may add up to 2^29 rows.
"""

import math
from fractions import Fraction

import numpy as np

from dclust.kernels.buffers import Array, frozen, weight_column
from dclust.kernels.compiler import ZERO, kernel, subroutine
from dclust.kernels.vectors import float_bits, fused_multiply_add

_BINS = 67
_LOW = 2**32 - 1
_RUN = 1024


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


@subroutine
def _deposit_all(values: Array, bins: Array) -> None:
    """Peel the leading 40 bits off all values at once, until none are left (Rump et al. 2008)."""
    while True:
        top = 0
        for i in range(len(values)):
            top = max(top, float_bits(values[i]) & (2**63 - 1))
        if top == 0:
            return
        if not 40 < top >> 52 < 2000:  # the rounder would underflow or overflow
            for i in range(len(values)):
                _deposit(bins, ZERO, values[i])
            return
        unit = math.ldexp(1.0, (top >> 52) - 1023 - 40)
        rounder, whole = 1.5 * 2.0**52 * unit, 0
        for i in range(len(values)):
            rounded = values[i] + rounder
            whole += float_bits(rounded) - float_bits(rounder)
            values[i] -= rounded - rounder
        _deposit(bins, ZERO, whole * unit)


@kernel
def _add_up(values: Array, weights: Array, work: Array, bins: Array) -> None:
    for start in range(0, len(values), _RUN):
        run, factors = values[start : start + _RUN], weights[start : start + _RUN]
        products, errors = work[: len(run)], work[len(run) : len(run) + len(factors)]
        if len(factors):
            for i in range(len(run)):
                products[i] = run[i] * factors[i, 0]
                errors[i] = fused_multiply_add(run[i], factors[i, 0], -products[i])
        else:
            for i in range(len(run)):
                products[i] = run[i]
        _deposit_all(products, bins)
        _deposit_all(errors, bins)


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
    return [
        Fraction(sum(digit << 32 * place for place, digit in zip(used, row, strict=True)), 2**1074)
        for row in bins[:, used].tolist()
    ]


def exact_total(values: Array, weights: Array | None = None) -> Fraction:
    """The sum of values times weights."""
    bins = np.zeros((1, _BINS), np.int64)
    _add_up(frozen(values, np.float64), weight_column(weights), np.empty(2 * _RUN), bins)
    return _fractions(bins)[0]


def exact_moments(rows: Array, weights: Array | None) -> tuple[list[Fraction], list[Fraction]]:
    """By column, the weighted sums of the values and of their squares."""
    sums, squares = np.zeros((2, rows.shape[1], _BINS), np.int64)
    _add_moments(frozen(rows), weight_column(weights), sums, squares)
    return _fractions(sums), _fractions(squares)


@kernel
def _add_by_label(values: Array, labels: Array, bins: Array) -> None:
    for row in range(len(values)):
        _deposit(bins, labels[row], values[row])


def bins_by_label(values: Array, labels: Array, k: int) -> Array:
    """A total for each label. Add such arrays through `carried`."""
    bins = np.zeros((k, _BINS), np.int64)
    _add_by_label(frozen(values, np.float64), frozen(labels, np.uint32), bins)
    return bins


def carried(bins: Array) -> Array:
    """The same totals, in the one form whose bins all lie in [-2^31, 2^31)."""
    bins = bins.copy()
    while (carries := (bins[:, :-1] + 2**31) >> 32).any():
        bins[:, :-1] -= carries << 32
        bins[:, 1:] += carries
    return bins


def bins_as_floats(bins: Array) -> Array:
    return np.ldexp(carried(bins), 32 * np.arange(_BINS) - 1074).cumsum(axis=1)[:, -1]
