"""Find placeholders: spikes at a round value that cannot belong with the rest of a column."""

import re

import numpy as np

from dclust.kernels.buffers import Array

_LEAST_ROWS = 3
_LEAST_OTHER_VALUES = 4
_MOST_AT_ONE_END = 3
_MOST_STRAYS = 3
_NEIGHBOURS = 5
_TALL = 10
"""A spike with this many times the rows of its neighbours is no chance."""

_CUSTOMARY = re.compile(r"-?(9+[6-9]?|9+\.9+|88+|77+|255|999\.25|3276[78]|65535|365243)|-12[78]")
"""Surveys count down from 99 for kinds of no answer. Devices use the ends of their integers."""
_ROUND = re.compile(r"-?(\d0*|\de\+\d+|214748364[78])|1900")


def placeholders_in(sample: Array) -> list[float]:
    """From a sample of a column, without NaN. They lie at the ends of its range."""
    values, counts = np.unique(sample, return_counts=True)
    found: list[float] = []
    # The top is looked at again, since a placeholder at the bottom stretches the rest.
    for step in (-1, 1, -1):
        found += _at_the_start(values[::step], counts[::step])
        kept = ~np.isin(values, found)
        values, counts = values[kept], counts[kept]
    return sorted(float(_written(value)) for value in found)


def _at_the_start(values: Array, counts: Array) -> list[float]:
    """The placeholders among the first distinct values, which lead inwards from one end."""
    strays = int(np.argmax(counts[: _MOST_STRAYS + 1] > 1)) if len(values) else 0
    values, counts = values[strays:], counts[strays:]
    found = 0
    for count in range(1, min(_MOST_AT_ONE_END, len(values) - 2) + 1):
        value = values[count - 1]
        if counts[count - 1] == 1 or not _is_round(value):
            break
        spike = counts[:count].sum()
        if spike >= _LEAST_ROWS and _cannot_belong(value, spike, values[count:], counts[count:]):
            found = count
    return values[:found].tolist()


def _cannot_belong(value: float, spike: int, rest: Array, counts: Array) -> bool:
    """`rest` has the other distinct values, nearest first."""
    gap = abs(value - rest[0])
    spread = abs(rest[0] - rest[-1])
    step = np.median(np.abs(np.diff(rest[: 2 * _NEIGHBOURS])))
    height = spike / np.median(counts[:_NEIGHBOURS])
    stands_alone = height >= _TALL and gap > 10 * step
    are_whole = not (rest % 1).any()
    is_customary = bool(_CUSTOMARY.fullmatch(_written(value))) and abs(value) > np.abs(rest).max()

    if value == 9:  # as the answer "don't know" to a question with a few others
        return bool(are_whole and rest.min() >= 0 and rest.max() <= 5 and height > 0.02)
    if len(rest) < _LEAST_OTHER_VALUES:
        are_codes = are_whole and spread < len(rest)
        return bool(is_customary and are_codes and gap > 10 * spread)
    if value in (0, 1900):  # 0 is real in amounts, however far they lie from it
        return bool(are_whole and rest.min() > 1905 and rest.max() <= 2200 and gap > 5 * step)
    if value < 0 <= rest.min():  # as -1 among days. In a scale from -1 up, it is no spike.
        return bool(height >= 3 or gap > 1.5 * step)
    if is_customary:
        if _are_prices(rest):
            return False
        return bool(gap > spread / 2 or (stands_alone and abs(value) > 900))
    if value < 0:
        return bool(gap > spread or (stands_alone and gap > spread / 8))
    return bool(value >= 100 and value > rest[0] and gap > 10 * spread)


def _are_prices(rest: Array) -> bool:
    """In a list such as 19, 29 and 49, a 99 is one more."""
    nearest = rest[: 2 * _NEIGHBOURS]
    return 2 * sum(_written(value).endswith("9") for value in nearest) > len(nearest)


def _is_round(value: float) -> bool:
    written = _written(value)
    return bool(_CUSTOMARY.fullmatch(written) or _ROUND.fullmatch(written))


def _written(value: float) -> str:
    """With no more digits than its source had, which may have been float32."""
    with np.errstate(over="ignore"):
        narrow = np.float32(value)
    is_narrow = float(narrow) == value and (value % 1 or abs(value) > 1e15)
    return f"{float(str(narrow)) if is_narrow else value + 0.0:.15g}"
