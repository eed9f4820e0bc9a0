"""What each column holds: its range, its missing values, and where a rank lies in it."""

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
def _sift(
    columns: Array, which: Array, brackets: Array, draws: Array, counts: Array, inside: Array,
    kept: Array,
) -> None:  # fmt: skip
    found = 0
    for series in range(len(which)):
        values = columns[which[series]]
        low, high, share = brackets[series, 0], brackets[series, 1], brackets[series, 2]
        below = to_low = under_high = to_high = present = 0
        for row in range(len(values)):
            value = values[row]
            below += value < low
            to_low += value <= low
            under_high += value < high
            to_high += value <= high
            present += value == value
            inside[row] = (low < value) & (value < high) & (draws[row] < share)
        first = found
        for row in range(len(values) if to_low < under_high else 0):
            kept[np.uint64(found)] = values[row]  # without a branch: the next may overwrite it
            found += inside[row]
        for place, count in enumerate((below, to_low, under_high, to_high, present, found - first)):
            counts[series, place] = count


def sift(rows: Array, columns: Array, brackets: Array, draws: Array) -> tuple[Array, Array]:
    """Hold some columns against a bracket each: a low, a high, and a share of the rows to keep.

    For each it counts the values under the low, up to it, under the high, up to that, in all, and
    kept. It keeps those strictly inside whose rows have `draws` under the share. Rows come from
    `in_columns`.
    """
    counts = np.empty((len(columns), 6), np.int64)
    kept = np.empty(len(rows) * len(columns) + 1)
    inside = np.empty(len(rows), np.uint8)
    which = frozen(columns, np.int64)
    _sift(frozen(rows.T), which, frozen(brackets), frozen(draws), counts, inside, kept)
    return counts, kept[: counts[:, -1].sum()].copy()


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
    """Among the keys that start with a prefix of `known` bits, the weight of each next digit.

    A key is a float64's bits, turned so that it sorts as the value does. There are two prefixes for
    each label and column; if they are equal, only the first is counted.
    """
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
