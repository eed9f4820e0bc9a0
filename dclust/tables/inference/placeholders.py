"""Find placeholders: spikes at a round value that cannot belong with the rest of a column."""

import re

import numpy as np

from dclust.kernels.buffers import Array

_LEAST_ROWS = 3
_LEAST_OTHER_VALUES = 4
_MOST_AT_ONE_END = 3
_NEIGHBOURS = 5

_NINES = re.compile(r"-?(9+[6-9]|9+\.9+|88+|77+)")
"""Surveys count down from 99 for kinds of no answer."""
_ROUND = re.compile(r"-?\d0*|-?(32767|32768|65535|2147483647|2147483648)")


def may_have_placeholders(least: float, most: float) -> bool:
    """From a column's range, which rules most columns out."""
    return _is_round(least) or _is_round(most)


def placeholders_in(sample: Array) -> list[float]:
    """From a sample of a column, without NaN. They lie at the ends of its range."""
    values, counts = np.unique(sample, return_counts=True)
    found: list[float] = []
    # The top is looked at again, since a placeholder at the bottom stretches the rest.
    for sign in (1, -1, 1):
        outermost_first = slice(None, None, -sign)
        count = _count_at_end(values[outermost_first], counts[outermost_first])
        found += values[outermost_first][:count].tolist()
        kept = ~np.isin(values, found)
        values, counts = values[kept], counts[kept]
    return sorted(float(_written(value)) for value in found)


def _count_at_end(values: Array, counts: Array) -> int:
    """How many of the first distinct values are placeholders. They lead inwards from one end."""
    found = 0
    for count in range(1, min(_MOST_AT_ONE_END, len(values) - _LEAST_OTHER_VALUES) + 1):
        if not _is_round(values[count - 1]):
            break
        spike = counts[:count].sum()
        is_repeated = spike >= _LEAST_ROWS and counts[count - 1] > 1
        if is_repeated and _cannot_belong(values[count - 1], spike, values[count:], counts[count:]):
            found = count
    return found


def _cannot_belong(value: float, spike: int, rest: Array, counts: Array) -> bool:
    """`rest` has the other distinct values, nearest first."""
    gap = abs(value - rest[0])
    spread = abs(rest[0] - rest[-1])
    step = np.median(np.abs(np.diff(rest[: 2 * _NEIGHBOURS])))
    height = spike / np.median(counts[:_NEIGHBOURS])
    if value == 0:  # it is real in amounts, however far they lie from it, but not in years
        return bool(rest.min() >= 1800 and rest.max() <= 2200 and not (rest % 1).any())
    if value < 0 <= rest.min():  # as -1 among days. In a scale from -1 up, it is no spike.
        return bool(height >= 3 or gap > 1.5 * step)
    if _NINES.fullmatch(_written(value)):
        stands_alone = abs(value) > 900 and height >= 10 and gap > 10 * step
        return bool(gap > spread / 2 or stands_alone) and abs(value) > np.abs(rest).max()
    if value < 0:
        return bool(gap > spread)
    return bool(value >= 100 and value > rest[0] and gap > 10 * spread)


def _is_round(value: float) -> bool:
    written = _written(value)
    return bool(_NINES.fullmatch(written) or _ROUND.fullmatch(written))


def _written(value: float) -> str:
    """A fraction has seven digits, since it may have been stored as float32."""
    return f"{value + 0.0:.0f}" if value % 1 == 0 else f"{value:.7g}"
