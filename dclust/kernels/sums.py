"""Sums of rows by label that are exact, and so the same in any order.

Each value is cut into fixed-point integers, its limbs. Limbs are narrow enough that
the sum over all rows fits an int64 without carries, and there are as many as the
data's range needs. So a row can be taken out of a sum again and leave no trace.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from dclust.kernels.buffers import Array, aligned, frozen, weight_column
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.extent import Extent
from dclust.kernels.vectors import (
    F64,
    I64,
    Buffer,
    Code,
    Value,
    fused_multiply_add,
    generated,
    prefetch_row,
)

_MOST_BITS = 640
"""Digits more than this far below the largest value (a factor of 1e192) are rounded off."""

_ROUNDER = 1.5 * 2.0**52
"""Adding this rounds to a whole number, which then stands in the low bits."""


class Limbs(NamedTuple):
    """Weighted values times `scale` give the first of `depth` limbs; weights alike."""

    base: float
    scale: float
    depth: int
    weight_scale: float
    weight_depth: int

    @classmethod
    def fitting(cls, rows: int, values: Extent, weights: Extent | None) -> "Limbs":
        bits = min(50, 60 - rows.bit_length())

        def depth(top: int, finest: int) -> int:
            return max(1, math.ceil(min(top - finest, _MOST_BITS) / bits))

        # The floors keep the scales finite.
        top = max(values.top, -600)
        if weights is None:
            return cls(2.0**bits, 2.0 ** (bits - top), depth(top, values.finest), 1.0, 0)
        heaviest = max(weights.top, -300)
        return cls(
            2.0**bits,
            2.0 ** (bits - top - heaviest),
            depth(top + heaviest, values.finest + weights.finest),
            2.0 ** (bits - heaviest),
            depth(heaviest, weights.finest),
        )

    @classmethod
    def unused(cls) -> "Limbs":
        return cls(1.0, 1.0, 0, 1.0, 0)


class Sums(NamedTuple):
    """By label: the rows, and the limbs of their weights and of their weighted values."""

    counts: Array
    weights: Array
    values: Array

    @classmethod
    def zeros(cls, k: int, columns: int, limbs: Limbs) -> "Sums":
        shapes = (k,), (k, limbs.weight_depth, 1), (k, limbs.depth, columns)
        sums = cls(*(aligned(shape, np.int64) for shape in shapes))
        for part in sums:
            part.fill(0)
        return sums

    @classmethod
    def of(cls, rows: Array, weights: Array | None, labels: Array, k: int, limbs: Limbs) -> "Sums":
        sums = cls.zeros(k, rows.shape[1], limbs)
        _add_rows(frozen(rows), weight_column(weights), frozen(labels, np.uint32), limbs, sums)
        return sums

    def add(
        self,
        rows: Array,
        weights: Array | None,
        chosen: Array,
        labels: Array,
        limbs: Limbs,
        sign: int = 1,
    ) -> None:
        """Put the `chosen` rows into the sums of their `labels`, in place; or take them out."""
        by_label = np.argsort(labels)  # so that each label's sums are fetched once
        labels = frozen(labels[by_label], np.uint32)
        _add_chosen(
            frozen(rows), weight_column(weights), chosen[by_label], labels, sign, limbs, self
        )

    def absorb(self, other: "Sums") -> None:
        """As `merge`, in place. The other may have fewer labels."""
        for mine, theirs in zip(self, other, strict=True):
            mine[: len(theirs)] += theirs

    def resized(self, k: int) -> "Sums":
        """Of the first `k` labels. Any more than it has are empty."""
        extra = k - len(self.counts)
        if extra <= 0:
            return Sums(*(part[:k] for part in self))
        return Sums(*(np.pad(part, [(0, extra)] + [(0, 0)] * (part.ndim - 1)) for part in self))

    def copy(self) -> "Sums":
        return Sums(*(part.copy() for part in self))

    def merge(self, other: "Sums") -> "Sums":
        return Sums(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def occupied(self) -> Array:
        """Which labels have any weight."""
        return np.asarray(self.weights.any(axis=(1, 2)) if self.weights.size else self.counts > 0)

    def means(self, limbs: Limbs) -> tuple[Array, Array]:
        """Each label's mean (NaN where it has no weight) and total weight."""
        k, _, columns = self.values.shape
        means, mass = np.empty((k, columns)), np.empty(k)
        _divide(self.values, self._weights(limbs), limbs, np.empty((2, columns + 1)), means, mass)
        return means, mass

    def means_of_runs(self, values: Array, starts: Array, limbs: Limbs) -> Array:
        """Other sums of one column each, of which a label has those from its start to the next."""
        means = np.empty(len(values))
        _divide_runs(values, starts, self._weights(limbs), limbs, np.empty((2, 1)), means)
        return means

    def _weights(self, limbs: Limbs) -> Array:
        return self.weights if limbs.weight_depth else self.counts.reshape(-1, 1, 1)


def _add_limbs(
    code: Code, rows: Buffer, row: Value, factor: Value, base: Value, sums: Buffer, label: Value,
    *, rounds: bool,
) -> None:  # fmt: skip
    """sums[label] += rows[row] * factor. If the product `rounds`, its error is added as well."""
    b = code.ir
    for column, width in code.strips(rows.shape[1], (8, 4, 1)):
        x = code.convert(code.load(rows.at(row, column), width), F64)
        factors = code.splat(factor, width)
        product = b.fmul(x, factors)
        terms = [product, code.call("fma", x, factors, b.fneg(product))] if rounds else [product]
        remainders = [code.variable(term) for term in terms]
        rounder, integers = ir.VectorType(F64, width)(_ROUNDER), ir.VectorType(I64, width)
        with code.loop(0, sums.shape[1]) as limb:
            total = code.load(sums.at(label, limb, column), width)
            for remainder in remainders:
                value = b.load(remainder)
                whole = b.fadd(value, rounder)
                digits = b.sub(b.bitcast(whole, integers), b.bitcast(rounder, integers))
                total = b.add(total, digits)
                rest = b.fsub(value, b.fsub(whole, rounder))
                b.store(b.fmul(rest, code.splat(base, width)), remainder)
            code.store(total, sums.at(label, limb, column))


@generated()
def _add_scaled(
    code: Code, rows: Buffer, row: Value, scale: Value, base: Value, sums: Buffer, label: Value
) -> None:
    _add_limbs(code, rows, row, scale, base, sums, label, rounds=False)


@generated()
def _add_weighted(
    code: Code, rows: Buffer, row: Value, weight: Value, base: Value, sums: Buffer, label: Value
) -> None:
    _add_limbs(code, rows, row, weight, base, sums, label, rounds=True)


@subroutine
def add_row(
    rows: Array, weights: Array, row: int, sign: int, limbs: Limbs, sums: Sums, label: int
) -> None:
    """Put a row into the sums of `label` (sign 1), or take it out (sign -1)."""
    sums.counts[label] += sign
    if len(weights):
        factor = sign * limbs.scale * weights[row, 0]
        _add_weighted(rows, row, factor, limbs.base, sums.values, label)
        _add_scaled(weights, row, sign * limbs.weight_scale, limbs.base, sums.weights, label)
    else:
        _add_scaled(rows, row, sign * limbs.scale, limbs.base, sums.values, label)


@kernel
def _add_rows(rows: Array, weights: Array, labels: Array, limbs: Limbs, sums: Sums) -> None:
    for row in range(len(rows)):
        add_row(rows, weights, row, 1, limbs, sums, labels[row])


@kernel
def _add_chosen(
    rows: Array, weights: Array, chosen: Array, labels: Array, sign: int, limbs: Limbs, sums: Sums
) -> None:
    for at in range(len(chosen)):
        prefetch_row(rows, chosen[min(at + 2, len(chosen) - 1)])
        add_row(rows, weights, chosen[at], sign, limbs, sums, labels[at])


@subroutine
def _collapse(limbs: Array, base: float, pairs: Array) -> None:
    """Each column of limbs as an unevaluated sum of two floats (Knuth's two-sum)."""
    for column in range(limbs.shape[1]):
        pairs[0, column] = pairs[1, column] = 0.0
    unit = 1.0
    for limb in range(len(limbs)):
        for column in range(limbs.shape[1]):
            rounded = np.float64(limbs[limb, column])
            lost = np.float64(limbs[limb, column] - np.int64(rounded)) * unit
            so_far, term = pairs[0, column], rounded * unit
            total = so_far + term
            taken = total - so_far
            pairs[1, column] += (so_far - (total - taken)) + (term - taken) + lost
            pairs[0, column] = total
        unit /= base


@subroutine
def _quotient(total: float, total_rest: float, weight: float, weight_rest: float) -> float:
    """In twice the precision, so that the mean of equal rows is that row."""
    mean = total / weight
    rest = fused_multiply_add(-mean, weight, total)
    rest += total_rest - mean * weight_rest
    return mean + rest / weight


@kernel
def _divide(
    values: Array, weights: Array, limbs: Limbs, pairs: Array, means: Array, mass: Array
) -> None:
    unit = limbs.weight_scale / limbs.scale
    for label in range(len(values)):
        _collapse(weights[label], limbs.base, pairs)
        weight, weight_rest = pairs[0, 0], pairs[1, 0]
        mass[label] = (weight + weight_rest) / limbs.weight_scale
        _collapse(values[label], limbs.base, pairs)
        for column in range(values.shape[2]):
            mean = _quotient(pairs[0, column], pairs[1, column], weight, weight_rest)
            means[label, column] = mean * unit


@kernel
def _divide_runs(
    values: Array, starts: Array, weights: Array, limbs: Limbs, pairs: Array, means: Array
) -> None:
    unit = limbs.weight_scale / limbs.scale
    for label in range(len(weights)):
        _collapse(weights[label], limbs.base, pairs)
        weight, weight_rest = pairs[0, 0], pairs[1, 0]
        for at in range(starts[label], starts[label + 1]):
            _collapse(values[at], limbs.base, pairs)
            means[at] = _quotient(pairs[0, 0], pairs[1, 0], weight, weight_rest) * unit
