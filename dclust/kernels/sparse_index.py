"""Sparse centres, by column: an inverted index, from which a row's dot products follow.

A column that many centres have is held in full, with a value for each of them. Any other lists the
centres that have it. Nothing here grows with the number of columns, only with the values held.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import LANES, kernel, subroutine
from dclust.kernels.vectors import F64, I64, Buffer, Code, Value, generated, prefetch_value

_FULL_FROM = 8
"""A column is held in full if one centre in so many has it."""
_COLUMN, _FIRST, _COUNT = range(3)
_WIDTH = LANES // 2
"""A full column is padded with zeros to a multiple of this, and so are a row's dot products."""
_AHEAD = 16


class Entries(NamedTuple):
    """Those of `SparseRows`, as a kernel takes them."""

    starts: Array
    columns: Array
    values: Array


class SparseIndex(NamedTuple):
    """`slots` is a hash table. Each has a column plus 1, and where its values lie in `values`.

    A full column has as many as there are centres. Another has their `labels` beside them.
    `norms` are the centres' squared lengths, and `longest` is the most values that one has.
    """

    centers: Entries
    slots: Array
    multiplier: int
    labels: Array
    values: Array
    norms: Array
    longest: int

    @classmethod
    def of(cls, centers: Entries, width: int) -> "SparseIndex":
        """Of float64 centres."""
        k = len(centers.starts) - 1
        size = 1 << min(width, 2 * len(centers.values)).bit_length()
        # With a slot for every column, each is its own place.
        multiplier = 2**32 if size > width else 0x9E3779B97F4A7C15 - 2**64
        slots = np.zeros((size, 3), np.uint32)
        places = np.empty(len(centers.values), np.uint32)
        total = _lay_out(centers.columns, k, slots, multiplier, places)
        if total >= 2**32:
            raise MemoryError("The centres have too many values other than 0.")
        labels, values, norms = np.empty(total, np.uint32), np.zeros(total), np.zeros(k)
        _fill(centers, places, slots, labels, values, norms)
        longest = int(np.diff(centers.starts).max(initial=0))
        return cls(centers, frozen(slots), multiplier, labels, values, norms, longest)


class Dots(NamedTuple):
    """Working space for one row. `norms` are the centres', padded with infinity."""

    dots: Array
    norms: Array
    held: Array

    @classmethod
    def of(cls, index: SparseIndex) -> "Dots":
        norms = np.concatenate([index.norms, np.full(-len(index.norms) % _WIDTH, np.inf)])
        return cls(np.zeros(len(norms)), norms, np.empty((_AHEAD, 2), np.int64))


@subroutine
def _home(slots: Array, multiplier: int, column: int) -> int:
    return (column * multiplier >> 32) & (len(slots) - 1)


@subroutine
def _slot(slots: Array, multiplier: int, column: int) -> int:
    """The column's own, or else a free one."""
    at = _home(slots, multiplier, column)
    while slots[at, _COLUMN] and slots[at, _COLUMN] != column + 1:
        at = (at + 1) & (len(slots) - 1)
    return at


@kernel
def _lay_out(columns: Array, k: int, slots: Array, multiplier: int, places: Array) -> int:
    """Give each column its slot and its room. The count of one that is listed is left at 0."""
    for entry in range(len(columns)):
        at = places[entry] = _slot(slots, multiplier, columns[entry])
        slots[at, _COLUMN] = columns[entry] + 1
        slots[at, _COUNT] += 1
    total = 0
    for at in range(len(slots)):
        count = slots[at, _COUNT]
        is_full = count * _FULL_FROM >= k
        slots[at, _FIRST] = total
        slots[at, _COUNT] = k if is_full else 0
        total += _WIDTH * -(-k // _WIDTH) if is_full else count
    return total


@kernel
def _fill(
    centers: Entries, places: Array, slots: Array, labels: Array, values: Array, norms: Array
) -> None:
    k = len(norms)
    for center in range(k):
        for entry in range(centers.starts[center], centers.starts[center + 1]):
            prefetch_value(slots, 3 * places[min(entry + _AHEAD, len(places) - 1)])
            value = centers.values[entry]
            norms[center] += value * value
            first, count = np.int64(slots[places[entry], _FIRST]), slots[places[entry], _COUNT]
            if count == k:
                values[first + center] = value
            else:
                labels[first + count], values[first + count] = center, value
                slots[places[entry], _COUNT] += 1


@subroutine
def _held(index: SparseIndex, column: int) -> tuple[int, int]:
    """Where a column's values start, and how many there are."""
    at = _slot(index.slots, index.multiplier, column)
    return np.int64(index.slots[at, _FIRST]).item(), np.int64(index.slots[at, _COUNT]).item()


@generated()
def _add_full(code: Code, dots: Buffer, value: Value, values: Buffer, first: Value) -> None:
    b = code.ir
    factor = code.splat(value, _WIDTH)
    with code.loop(0, dots.shape[0], _WIDTH) as center:
        products = b.fmul(factor, code.load(values.at(first), _WIDTH, center))
        code.store(b.fadd(code.load(dots.at(center), _WIDTH), products), dots.at(center))


@subroutine
def all_dots(rows: Entries, row: int, index: SparseIndex, work: Dots) -> float:
    """Fill in a row's dot product with every centre. Returns its squared length."""
    dots, held = work.dots, work.held
    for center in range(len(dots)):
        dots[center] = 0.0
    norm = 0.0
    for start in range(rows.starts[row], rows.starts[row + 1], _AHEAD):
        size = min(_AHEAD, rows.starts[row + 1] - start)
        for at in range(size):  # look a few up first, so that their cache misses overlap
            ahead = rows.columns[min(start + at + _AHEAD, len(rows.columns) - 1)]
            prefetch_value(index.slots, 3 * _home(index.slots, index.multiplier, ahead))
            held[at, 0], held[at, 1] = _held(index, rows.columns[start + at])
            prefetch_value(index.values, held[at, 0])
            prefetch_value(index.labels, held[at, 0])
        for at in range(size):
            value = np.float64(rows.values[start + at])
            norm += value * value
            first, count = held[at, 0], held[at, 1]
            if count == len(index.norms):
                _add_full(dots, value, index.values, first)
            else:
                for entry in range(np.uint64(first), np.uint64(first + count)):
                    dots[index.labels[entry]] += value * index.values[entry]
    return norm


@generated(types.Tuple([types.float64, types.float64, types.int64]))
def two_least(code: Code, dots: Buffer, norms: Buffer) -> Value:
    """The two least of |c|² - 2 x·c, and a centre that has the first."""
    b = code.ir
    floats, integers = ir.VectorType(F64, _WIDTH), ir.VectorType(I64, _WIDTH)
    best, second = (code.variable(floats(math.inf)) for _ in range(2))
    places = code.variable(integers(0))
    with code.loop(0, dots.shape[0], _WIDTH) as center:
        dot = code.load(dots.at(center), _WIDTH)
        score = b.fsub(code.load(norms.at(center), _WIDTH), b.fadd(dot, dot))
        wins = b.fcmp_ordered("<", score, b.load(best))
        b.store(code.least(b.select(wins, b.load(best), score), b.load(second)), second)
        b.store(code.least(score, b.load(best)), best)
        b.store(b.select(wins, code.splat(center, _WIDTH), b.load(places)), places)

    least = code.folded(b.load(best), code.least)
    labels = b.add(b.load(places), integers(list(range(_WIDTH))))
    is_least = b.fcmp_ordered("==", b.load(best), code.splat(least, _WIDTH))
    label = code.folded(b.select(is_least, labels, integers(0)), code.greatest_integer)
    has_won = b.icmp_signed("==", labels, code.splat(label, _WIDTH))
    runner_up = code.folded(b.select(has_won, b.load(second), b.load(best)), code.least)
    return cgutils.make_anonymous_struct(b, [least, runner_up, label])


@subroutine
def one_dot(rows: Entries, row: int, index: SparseIndex, center: int) -> tuple[float, float]:
    """The very number that `all_dots` gives for this centre; and the row's squared length."""
    dot = norm = 0.0
    for entry in range(rows.starts[row], rows.starts[row + 1]):
        value = np.float64(rows.values[entry])
        norm += value * value
        ahead = rows.columns[min(entry + _AHEAD, len(rows.columns) - 1)]
        prefetch_value(index.slots, 3 * _home(index.slots, index.multiplier, ahead))
        first, count = _held(index, rows.columns[entry])
        if count == len(index.norms):
            dot += value * index.values[first + center]
        else:
            for at in range(first, first + count):
                if index.labels[at] == center:
                    dot += value * index.values[at]
    return dot, norm
