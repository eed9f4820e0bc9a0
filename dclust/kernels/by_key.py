"""Group rows by a key of 64 bits, and sum them by group, without NumPy's hold on the GIL."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.random_stream import scrambled


@kernel
def _number(keys: Array, slots: Array, codes: Array, firsts: Array) -> int:
    count = 0
    mask = np.uint64(len(slots) - 1)
    for row in range(len(keys)):
        slot = scrambled(keys[row]) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != keys[row]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0:
            slots[slot] = firsts[count] = row
            codes[row] = count
            count += 1
        else:
            codes[row] = codes[slots[slot]]
    return count


def numbered(keys: Array) -> tuple[Array, Array]:
    """A code for each row, from 0 in the order in which keys occur, and each key's first row."""
    slots = np.full(2 ** (2 * len(keys)).bit_length(), -1, np.int32)
    codes, firsts = np.empty((2, len(keys)), np.int32)
    count = _number(frozen(keys, np.uint64), slots, codes, firsts)
    return codes, firsts[:count]


@kernel
def _add(values: Array, codes: Array, totals: Array) -> None:
    for row in range(len(values)):
        totals[codes[row]] += values[row]


def total_by_code(values: Array, codes: Array, count: int) -> Array:
    """Plain sums of floats, which are exact for whole numbers."""
    totals = np.zeros(count)
    _add(frozen(values, np.float64), frozen(codes, np.int32), totals)
    return totals


@kernel
def _raise_to(values: Array, codes: Array, greatest: Array) -> None:
    for row in range(len(values)):
        greatest[codes[row]] = max(greatest[codes[row]], values[row])


def greatest_by_code(values: Array, codes: Array, count: int) -> Array:
    """Of int32 values."""
    greatest = np.full(count, np.iinfo(np.int32).min, np.int32)
    _raise_to(frozen(values, np.int32), frozen(codes, np.int32), greatest)
    return greatest
