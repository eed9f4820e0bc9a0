"""Look at cells of text as bytes: hash them, or tell whether they are plain numbers.

Cell i is `data[edges[i]:edges[i + 1]]`.
"""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.random_stream import scrambled

EMPTY = 0
INTEGER = 1
"""As -12: it fits 64 bits, and would be printed the same again."""
POINTLESS = 2
"""Any other without a point, as 1e-07."""
FRACTION = 3
"""As 0.5."""
FRACTION_OR_THOUSANDS = 4
"""As 1.234."""

_ZERO, _MINUS, _PLUS, _POINT, _SMALL_E = b"0-+.e"
_LOWER_CASE = 32
_MOST_WHOLE_DIGITS = 18


@kernel
def _hash_cells(edges: Array, data: Array, out: Array) -> None:
    for row in range(len(out)):
        at, stop = np.int64(edges[row]), np.int64(edges[row + 1])
        state = scrambled(np.uint64(stop - at + 1))
        while at + 8 <= stop:
            word = np.uint64(0)
            for place in range(8):
                word |= np.uint64(data[np.uint64(at + place)]) << np.uint64(8 * place)
            state = scrambled(state ^ word)
            at += 8
        word = np.uint64(0)
        for place in range(at, stop):
            word = word << np.uint64(8) | data[np.uint64(place)]
        out[row] = scrambled(state ^ word)


def hash_cells(edges: Array, data: Array) -> Array:
    """64 bits for each cell."""
    out = np.empty(len(edges) - 1, np.uint64)
    _hash_cells(frozen(edges), frozen(data), out)
    return out


@subroutine
def _after_digits(data: Array, at: np.int64, stop: np.int64) -> np.int64:
    while at < stop and np.uint8(data[np.uint64(at)] - _ZERO) < 10:
        at += 1
    return at


@kernel
def _scan_numbers(edges: Array, data: Array, forms: Array) -> bool:
    for row in range(len(forms)):
        start, stop = np.int64(edges[row]), np.int64(edges[row + 1])
        if start == stop:
            forms[row] = EMPTY
            continue
        first = start + (data[np.uint64(start)] == _MINUS)
        at = _after_digits(data, first, stop)
        digits = at - first
        is_under_one = digits > 0 and data[np.uint64(first)] == _ZERO
        if not digits or (digits > 1 and is_under_one):
            return False
        if at == stop:
            prints_otherwise = digits > _MOST_WHOLE_DIGITS or (first > start and is_under_one)
            forms[row] = POINTLESS if prints_otherwise else INTEGER
            continue
        forms[row] = POINTLESS
        if data[np.uint64(at)] == _POINT:
            point, at = at, _after_digits(data, at + 1, stop)
            may_be_thousands = at - point == 4 and digits <= 3 and not is_under_one
            forms[row] = FRACTION_OR_THOUSANDS if may_be_thousands else FRACTION
        if at + 2 < stop and data[np.uint64(at)] | _LOWER_CASE == _SMALL_E:
            sign = data[np.uint64(at + 1)]
            at = _after_digits(data, at + 2, stop) if sign in (_MINUS, _PLUS) else at
        if at < stop:
            return False
    return True


def number_forms(edges: Array, data: Array) -> Array | None:
    """The form of each cell, or None unless all are empty or numbers as programs write them."""
    forms = np.empty(len(edges) - 1, np.uint8)
    return forms if _scan_numbers(frozen(edges), frozen(data), forms) else None
