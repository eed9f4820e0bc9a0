"""What each column holds: its range, its missing values, and counts of its leading bits."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.vectors import float_bits


@kernel
def _ranges(rows: Array, least: Array, most: Array, missing: Array) -> None:
    for row in range(len(rows)):
        for column in range(len(least)):
            value = np.float64(rows[row, column])
            least[column] = value if value < least[column] else least[column]
            most[column] = value if value > most[column] else most[column]
            missing[column] += value != value


def ranges(rows: Array) -> tuple[Array, Array, Array]:
    """By column: the least value, the greatest, and the number of NaNs."""
    columns = rows.shape[1]
    found = np.full(columns, np.inf), np.full(columns, -np.inf), np.zeros(columns, np.int64)
    _ranges(frozen(rows), *found)
    return found


@subroutine
def _key(value: float) -> np.uint64:
    raw = float_bits(value)
    return np.uint64(raw ^ ((raw >> 63) | -(2**63)))


@kernel
def _count_digits(
    rows: Array, columns: Array, prefixes: Array, known: int, bits: int, counts: Array
) -> None:
    shift = np.uint64(64 - known - bits)
    for start in range(0, len(rows), 256):
        run = rows[start : start + 256]
        for column in range(len(prefixes)):
            source = np.uint64(columns[column])
            for row in range(len(run)):
                value = np.float64(run[row, source])
                leading = _key(value) >> shift
                for target in range(prefixes.shape[1]):
                    if leading >> np.uint64(bits) == prefixes[column, target]:
                        counts[column, target, leading & np.uint64(2**bits - 1)] += value == value
                        break


def count_digits(rows: Array, columns: Array, prefixes: Array, known: int, bits: int) -> Array:
    """Among the keys that start with a prefix of `known` bits, how many have each next digit.

    A key is a float64's bits, turned so that it sorts as the value does. NaNs are left out,
    and of a column's equal prefixes only the first is counted. `prefixes` has a line for each
    of `columns`.
    """
    counts = np.zeros((*prefixes.shape, 2**bits), np.int64)
    _count_digits(
        frozen(rows), frozen(columns, np.int64), frozen(prefixes, np.uint64), known, bits, counts
    )
    return counts


@kernel
def _weigh_digits(
    rows: Array, labels: Array, weights: Array, prefixes: Array, known: int, bits: int,
    counts: Array,
) -> None:  # fmt: skip
    shift, columns = np.uint64(64 - known - bits), rows.shape[1]
    for row in range(len(rows)):
        for column in range(columns):
            leading, cell = (
                _key(np.float64(rows[row, column])) >> shift,
                labels[row] * columns + column,
            )
            for target in range(2):
                if leading >> np.uint64(bits) == prefixes[cell, target]:
                    counts[cell, target, leading & np.uint64(2**bits - 1)] += weights[row]
                    break


def weigh_digits(
    rows: Array, labels: Array, weights: Array, prefixes: Array, known: int, bits: int
) -> Array:
    """As `count_digits`, with whole weights, and two prefixes for each label and column."""
    counts = np.zeros((*prefixes.shape, 2**bits), np.int64)
    _weigh_digits(
        frozen(rows), frozen(labels, np.uint32), frozen(weights, np.int64),
        frozen(prefixes, np.uint64), known, bits, counts,
    )  # fmt: skip
    return counts


def values_of(prefixes: Array, known: int) -> Array:
    """The floats whose keys start so, if their other bits are 0."""
    positive = (prefixes >> np.uint64(known - 1)).astype(bool)
    leading = np.where(positive, prefixes ^ np.uint64(2 ** (known - 1)), ~prefixes)
    return (leading << np.uint64(64 - known)).view(np.float64)
