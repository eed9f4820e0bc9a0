"""Exact totals of floats of any size, with no survey first (a Kulisch accumulator).

A total is a row of int64 bins, each worth 2^32 of the one before, from 2^-1074 up.
One call may add up to 2^29 rows.
"""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from dclust.kernels.buffers import Array, frozen, weight_column
from dclust.kernels.compiler import ZERO, kernel, subroutine
from dclust.kernels.extent import inspect
from dclust.kernels.vectors import float_bits, fused_multiply_add

_BINS = 67
_ALL_BINS = range(_BINS)
_LOW = 2**32 - 1
_RUN = 1024


@subroutine
def _deposit(bins: Array, total: int, value: float, lowest: int) -> None:
    """`bins` are those from the `lowest` on."""
    bits = float_bits(value)
    exponent = (bits >> 52) & 0x7FF
    mantissa = (bits & (2**52 - 1)) | (np.int64(exponent > 0) << 52)
    sign = bits >> 63
    mantissa = (mantissa ^ sign) - sign
    position = max(exponent - 1, 0)
    first, shift = (position >> 5) - lowest, position & 31
    high = mantissa >> (32 - shift)
    bins[np.uint64(total), np.uint64(first)] += (mantissa << shift) & _LOW
    bins[np.uint64(total), np.uint64(first + 1)] += high & _LOW
    bins[np.uint64(total), np.uint64(first + 2)] += high >> 32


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
                _deposit(bins, ZERO, values[i], ZERO)
            return
        unit = math.ldexp(1.0, (top >> 52) - 1023 - 40)
        rounder, whole = 1.5 * 2.0**52 * unit, 0
        for i in range(len(values)):
            rounded = values[i] + rounder
            whole += float_bits(rounded) - float_bits(rounder)
            values[i] -= rounded - rounder
        _deposit(bins, ZERO, whole * unit, ZERO)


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


@subroutine
def _multiply(first: Array, second: Array, products: Array, errors: Array) -> None:
    """Each exact product, as the sum of two floats."""
    for i in range(len(first)):
        products[i] = first[i] * second[i]
        errors[i] = fused_multiply_add(first[i], second[i], -products[i])


@kernel
def _add_moments(columns: Array, which: Array, weights: Array, work: Array, bins: Array) -> None:
    for column in which:
        sums, squares = bins[0, column : column + 1], bins[1, column : column + 1]
        for start in range(0, columns.shape[1], _RUN):
            values = columns[column, start : start + _RUN]
            factors = weights[start : start + _RUN]
            count = len(values)
            if len(factors):
                _multiply(values, factors, work[0], work[1])
            else:
                for i in range(count):
                    work[0, i] = values[i]
            for part in range(2 if len(factors) else 1):
                _multiply(values, work[part], work[2], work[3])
                _deposit_all(work[part, :count], sums)
                _deposit_all(work[2, :count], squares)
                _deposit_all(work[3, :count], squares)


def as_fractions(bins: Array) -> list[Fraction]:
    used = np.flatnonzero(bins.any(axis=0)).tolist() or [0]
    exponent = 32 * used[0] - 1074
    fractions = []
    for row in bins[:, used[0] : used[-1] + 1].tolist():
        units = sum(digit << 32 * place for place, digit in enumerate(row))
        fractions.append(Fraction(units << max(0, exponent), 1 << max(0, -exponent)))
    return fractions


def exact_total(values: Array, weights: Array | None = None) -> Fraction:
    """The sum of values times weights."""
    bins = np.zeros((1, _BINS), np.int64)
    _add_up(frozen(values, np.float64), weight_column(weights), np.empty(2 * _RUN), bins)
    return as_fractions(bins)[0]


def exact_moments(runs: Iterable[tuple[Array, Array | None]], which: Array, width: int) -> Array:
    """Totals for each column's weighted values, and then their squares; 0 outside `which`.

    Each run is some rows from `in_columns`, and their weights.
    """
    bins = np.zeros((2, width, _BINS), np.int64)
    work = np.empty((4, _RUN))
    which = frozen(which, np.int64)
    for rows, weights in runs:
        _add_moments(frozen(rows.T), which, weight_column(weights).ravel(), work, bins)
    return bins.reshape(2 * width, _BINS)


@kernel
def _add_by_label(values: Array, labels: Array, lowest: int, bins: Array) -> None:
    for row in range(len(values)):
        if values[row] != 0:
            _deposit(bins, labels[row], values[row], lowest)


def bins_by_label(values: Array, labels: Array, k: int, span: range = _ALL_BINS) -> Array:
    """A total for each label. Add such arrays through `carried`.

    It has the bins in `span`, which must hold the `span_of` the values.
    """
    bins = np.zeros((k, len(span)), np.int64)
    _add_by_label(frozen(values, np.float64), frozen(labels, np.uint32), span.start, bins)
    return bins


def span_of(values: Array) -> range:
    """The bins that these values reach, and one more for carries."""
    extent, _ = inspect(frozen(values, np.float64))
    if not extent.largest:
        return range(0)
    sizes = np.array([min(extent.smallest, extent.largest), extent.largest])
    lowest, highest = ((sizes.view(np.int64) >> 52) - 1).clip(0) >> 5
    return range(lowest, highest + 4)


def carried(bins: Array) -> Array:
    """The same totals, in the one form whose bins all lie in [-2^31, 2^31)."""
    bins = bins.copy()
    while (carries := (bins[:, :-1] + 2**31) >> 32).any():
        bins[:, :-1] -= carries << 32
        bins[:, 1:] += carries
    return bins


def bins_as_floats(bins: Array, span: range = _ALL_BINS) -> Array:
    if not span:
        return np.zeros(len(bins))
    return np.ldexp(carried(bins), 32 * np.array(span) - 1074).cumsum(axis=1)[:, -1]
