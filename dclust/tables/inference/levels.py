"""Which columns make categories, and which of their levels are pooled."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.limits import MOST_LEVELS
from dclust.tables.categories import CategoryFeature, CodeFeature
from dclust.tables.inference.evidence import counted_by
from dclust.tables.inference.reasons import EMPTY, MANY_LEVELS, NUMBERS_AS_TEXT, SELDOM_REPEATING

_RARE = 0.01
"""A level with a smaller share of the rows could be no segment's mark."""
_MOST_KEPT = 30
_FEW_NUMBERS = 12
_FREE_TEXT_LENGTH = 80

_NO_ANSWER = ("?", "n/a", "#n/a", "<na>", "nan", "null", "\\n")
"""Unlike "NA", "None" and "-", these never name a level."""

_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?")
_DATE_OR_TIME = re.compile(
    r"(\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d\d?:\d\d|\d\d?[- ][A-Za-z]{3,9}[- ]\d{2,4})\b.*"
    r"|\d{4}-\d\d-\d\dT.*|[A-Za-z]{3,9} \d\d?, \d{4}"
)
_RANGE = re.compile(r"\d+ ?\+|[<>≤≥]=? ?\d+|\d+ ?[-–] ?\d+")

Levels = Counter[str] | None
"""The rows of each, or None if there are too many to count."""


def every_level(
    name: str, levels: Levels, nulls: Sequence[str], kind: type[CategoryFeature] = CategoryFeature
) -> CategoryFeature | str:
    """The category with no level pooled, or why there is none."""
    if levels is None or len(levels) > MOST_LEVELS:
        raise InputError(
            f"Column {name!r} has over {MOST_LEVELS} different values, the limit for "
            "one-hot encoding. Group them, or leave the column out."
        )
    return kind(name, nulls=nulls, levels=tuple(sorted(levels))) if levels else EMPTY


def of_codes(name: str, levels: Levels, nulls: Sequence[str], pools: bool) -> CategoryFeature | str:
    """The category of a column that is known to be one, though its levels may be numbers."""
    kind = CategoryFeature
    if levels:
        codes = counted_by(CodeFeature.cells(pa.array(levels, pa.string()), nulls), levels.values())
        if all(map(_NUMBER.fullmatch, codes)):
            kind, levels = CodeFeature, codes
    if pools and levels and (common := _common(levels, MOST_LEVELS)):
        return _pooled(kind, name, levels, common, nulls)
    return every_level(name, levels, nulls, kind)


def are_few(levels: Levels) -> bool:
    """Whether `of_codes` can make a category of them."""
    return levels is not None and (len(levels) <= MOST_LEVELS or bool(_common(levels, MOST_LEVELS)))


def are_true_or_false(levels: Levels) -> bool:
    return bool(levels) and {level.lower() for level in levels or ()} <= {"true", "false"}


def of_text(name: str, levels: Levels, nulls: Sequence[str]) -> CategoryFeature | str:
    """The category of a text that nobody named, or why it makes none."""
    if levels is None:
        return SELDOM_REPEATING
    levels = _by_commonest_spelling(levels)
    if not levels:
        return EMPTY
    rows = levels.total()
    if 2 * _rows_like(_DATE_OR_TIME, levels) > rows:
        return "dates or times"
    if has_many_numbers(levels) and 2 * _rows_like(_NUMBER, levels) > rows:
        return NUMBERS_AS_TEXT
    if sum(len(level) * count for level, count in levels.items()) > _FREE_TEXT_LENGTH * rows:
        return "free text"
    if 2 * len(levels) > rows:
        return SELDOM_REPEATING
    common = _common(levels, _MOST_KEPT)
    if not common:
        return MANY_LEVELS
    if 4 * sum(count == 1 for count in levels.values()) > rows:  # as in comments, mostly "none"
        return SELDOM_REPEATING
    category = _pooled(CategoryFeature, name, levels, common, (*nulls, *_NO_ANSWER))
    return replace(category, any_case=True)


def are_ranges(levels: Levels) -> bool:
    """Whether they are like 0, 1, 2 and 3+: a few numbers, of which some stand for several."""
    if not levels or len(levels) > _FEW_NUMBERS:
        return False
    others = [level for level in levels if not _NUMBER.fullmatch(level)]
    return bool(others) and all(map(_RANGE.fullmatch, others))


def has_many_numbers(levels: Levels) -> bool:
    """Too many for them to be levels. The column then has measures, and a word for none."""
    return levels is None or sum(bool(_NUMBER.fullmatch(level)) for level in levels) > _FEW_NUMBERS


def _by_commonest_spelling(levels: Counter[str]) -> Counter[str]:
    """Levels that differ only in letter case as one, and without those that are no answer."""
    ranked = _ranked(levels)
    spellings: dict[str, str] = {}
    merged: Counter[str] = Counter()
    lowered = pc.utf8_lower(pa.array(ranked, pa.string())).to_pylist()
    for level, lower in zip(ranked, lowered, strict=True):
        if lower not in _NO_ANSWER:
            merged[spellings.setdefault(lower, level)] += levels[level]
    return merged


def _ranked(levels: Counter[str]) -> list[str]:
    return sorted(levels, key=lambda level: (-levels[level], level))


def _rows_like(pattern: re.Pattern[str], levels: Counter[str]) -> int:
    return sum(count for level, count in levels.items() if pattern.fullmatch(level))


def _common(levels: Counter[str], most: int) -> list[str]:
    """The levels to keep. There are none if most rows would be in the pool."""
    least = max(2, _RARE * levels.total())
    common = [level for level in _ranked(levels)[:most] if levels[level] >= least]
    return common if 2 * sum(levels[level] for level in common) >= levels.total() else []


def _pooled(
    kind: type[CategoryFeature],
    name: str,
    levels: Counter[str],
    common: Sequence[str],
    nulls: Sequence[str],
) -> CategoryFeature:
    """One rare level is its own pool, and keeps its name."""
    pooled = len(levels) > len(common) + 1
    return kind(
        name, nulls=nulls, levels=tuple(sorted(common if pooled else levels)), pooled=pooled
    )
