"""Decide from the evidence what a column is. Where it could be read two ways, ask."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.spelling import option
from dclust.tables.arrays import is_date, is_number, is_number_list, is_text, plain
from dclust.tables.feature_kinds import DateFeature, NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference.evidence import Evidence, Example
from dclust.tables.inference.levels import are_ranges, every_level, has_many_numbers, of_text
from dclust.tables.inference.naming import is_measure_name
from dclust.tables.inference.reasons import EMPTY, PADDED_CODES, TEXT
from dclust.tables.lists import ListFeature
from dclust.tables.schema import Column
from dclust.tables.table import Table
from dclust.tables.text import DATE_ORDERS, MARKS, SHORT_YEAR_FIRST, null_values

_FEW_YEARS = 15
"""The dates of a table of orders or customers seldom span more."""
_DAYS_OF_A_MONTH = 27
"""From the 1st to the 28th. Taken for years, such days would span at least this many."""
_BUT_FOR_TYPOS = 0.9
"""If this share of the cells fits the year first, the others may be mistyped, and prove nothing."""


@dataclass(frozen=True)
class Judge:
    """Makes features of the columns of one table.

    `continental` says that the table has semicolons or decimal commas, so 1.234 is in doubt.
    """

    options: Reading
    continental: bool
    takes_text: bool = False
    """Whether text that nobody named may be a category."""

    @classmethod
    def of(cls, table: Table, evidence: Iterable[Evidence], options: Reading) -> "Judge":
        semicolons = any(view.fragment.hints_at_decimal_comma for view in table.views)
        misfits = [found.misfits for found in evidence]
        needs_comma = any("." in failed and "," not in failed for failed in misfits)
        needs_point = any("," in failed and "." not in failed for failed in misfits)
        return cls(options, continental=needs_comma or (semicolons and not needs_point))

    def feature(self, column: Column, found: Evidence, named: bool) -> Feature | str:
        """The feature that a column makes, or why it makes none unless it is `named`."""
        nulls = tuple(self.options.nulls)
        if column.has(is_number_list):
            return self._list(column, found, named)
        has_text = column.has(is_text)
        only_blank_text = has_text and not found.filled and not column.has(is_number)
        if not column.types or (column.untyped and only_blank_text):
            return EMPTY

        # Text that a writer declared as such is numbers only on request, and a code never.
        open_to_numbers = column.untyped or (named and not found.zero_padded)
        is_numeric = open_to_numbers and _mostly(found, MARKS) and not are_ranges(found.levels)
        if is_numeric and found.has_padded_code and not (named or is_measure_name(column.name)):
            return PADDED_CODES
        if column.has(is_number) or is_numeric:
            is_flag = set(column.types) == {pa.bool_()}
            number = NumberFeature(
                column.name,
                nulls=nulls,
                flag=is_flag,
                null_values=() if is_flag else null_values(nulls),
            )
            return self._number(number, column, found)
        if column.has(is_date) or _mostly(found, self._date_readings):
            if not named:
                return "dates"
            return self._date(DateFeature(column.name, nulls=nulls), column, found)
        if named:
            column.require("numbers, dates or text", is_text)
            return every_level(column.name, found.levels, nulls)
        return self._text(column, found)

    def _text(self, column: Column, found: Evidence) -> Feature | str:
        if not column.has(is_text):
            return f"not numbers ({plain(next(iter(column.types)))})"
        verdict: Feature | str = TEXT
        if self.takes_text and all(map(is_text, column.types)):
            verdict = of_text(column.name, found.levels, tuple(self.options.nulls))
        share = max(found.fits[mark] for mark in MARKS) / max(1, found.filled)
        if (
            share > 0.1
            and "." in found.misfits
            and (isinstance(verdict, str) or has_many_numbers(found.levels))
        ):
            word = found.misfits["."].cell[:20]
            return f"{share:.0%} numbers; if {word!r} means missing, give {option('nulls')}"
        return verdict

    def adapted(self, feature: Feature, column: Column, found: Evidence) -> Feature:
        """`feature`, with the reading that this table's text needs. Its own settles a doubt."""
        # A null that the feature has already is left as it is: 0.1.0 matched none by value.
        added = [null for null in dict.fromkeys(self.options.nulls) if null not in feature.nulls]
        feature = replace(feature, nulls=(*feature.nulls, *added))
        if isinstance(feature, NumberFeature):
            if not feature.flag:
                feature = replace(feature, null_values=(*feature.null_values, *null_values(added)))
            return self._number(feature, column, found)
        if isinstance(feature, DateFeature):
            return self._date(feature, column, found)
        return feature

    def _number(self, feature: NumberFeature, column: Column, found: Evidence) -> NumberFeature:
        column.require("numbers", is_number, is_text)
        if len(found.currencies) > 1:
            signs = " and ".join(sorted(found.currencies))
            raise InputError(f"Column {column.name!r} mixes the currencies {signs}. Convert it.")
        if len(found.in_percent) > 1:
            raise InputError(f"Column {column.name!r} has numbers with % and without. Convert it.")
        if not found.filled:
            return feature

        marks = [self.options.decimal] if self.options.decimal else MARKS
        fitting, doubt = _fitting(feature, found, marks, "decimal")
        if not doubt:
            return replace(feature, reading=fitting[0])
        # A model's own mark holds, unless this table leans the other way.
        leaning = "," if self.continental else "."
        if feature.reading == leaning:
            return feature
        if not feature.reading and leaning == "." and "." in doubt.cell:
            return replace(feature, reading=".")
        raise _in_doubt(feature, doubt, "decimal", "'.' or ','")

    def _date(self, feature: DateFeature, column: Column, found: Evidence) -> DateFeature:
        column.require("dates", is_date, is_text)
        has_own_format = "%" in (feature.reading or "")
        if has_own_format and not self.options.date_format and not found.fits["ymd"]:
            return feature
        if not found.filled:
            return feature

        fitting, doubt = _fitting(feature, found, self._date_readings, "date_format")
        reading = fitting[0]
        if doubt and feature.reading in fitting:
            reading = str(feature.reading)
        elif doubt:
            raise _in_doubt(feature, doubt, "date_format", _formats(doubt, "dmy", "mdy"))
        if reading != feature.reading:
            _require_year_last(feature.name, found, reading)
        _require_century(feature.name, found, reading)
        return replace(feature, reading=reading)

    @property
    def _date_readings(self) -> Sequence[str]:
        return [self.options.date_format] if self.options.date_format else DATE_ORDERS

    def _list(self, column: Column, found: Evidence, named: bool) -> Feature | str:
        column.require("lists of numbers", is_number_list)
        fixed = {kind.list_size for kind in column.types if pa.types.is_fixed_size_list(kind)}
        lengths = sorted(fixed | found.lengths)
        if len(lengths) > 1 and (named or fixed):
            raise InputError(
                f"Column {column.name!r} has lists of {lengths[0]} and of {lengths[1]} values."
            )
        if len(lengths) > 1:
            return "lists of different lengths"
        if not any(lengths):
            return EMPTY
        return ListFeature(column.name, nulls=self.options.nulls, length=lengths[0])


def _fitting(
    feature: Feature, found: Evidence, readings: Sequence[str], settled_by: str
) -> tuple[list[str], Example | None]:
    """The readings that fit every cell, and a cell on which they differ, if there is one."""
    fitting = [reading for reading in readings if reading not in found.misfits]
    if not fitting:
        likeliest = max(readings, key=lambda reading: found.fits[reading])
        raise InputError(
            f"Column {feature.name!r} holds {feature.noun}s, but has {found.misfits[likeliest]}. "
            f"If that means a missing value, name it with {option('nulls')}. "
            f"Else check {option(settled_by)} and {option('skip_lines')}. "
            f"If they are categories, name the column in {option('categorical')}. "
            f"To do without the column, name it in {option('exclude')}."
        )
    return fitting, found.disputed.get((fitting[0], fitting[-1]))


def _in_doubt(feature: Feature, doubt: Example, settled_by: str, examples: str) -> InputError:
    return InputError(
        f"Column {feature.name!r} can be read in two ways: it has {doubt}. "
        f"Settle it with {option(settled_by)}, such as {examples}. "
        f"Or store it as {feature.noun}s, and not as text."
    )


def _require_year_last(name: str, found: Evidence, reading: str) -> None:
    """Refuse dates whose year may as well come first: 26-06-29 may be of 2029 or of 2026.

    What tells the two apart is that days go through their range, and years stay close.
    """
    doubt = found.disputed.get((reading, SHORT_YEAR_FIRST))
    if not doubt or found.fits[SHORT_YEAR_FIRST] < _BUT_FOR_TYPOS * found.filled:
        return
    years = _years_spanned(found, reading)
    years_otherwise = _years_spanned(found, SHORT_YEAR_FIRST)
    if years < _FEW_YEARS and years_otherwise >= _DAYS_OF_A_MONTH:
        return
    raise InputError(
        f"Column {name!r} may have the year first or last: it has {doubt}. "
        f"Settle it with {option('date_format')}, such as {_formats(doubt, 'ymd', reading)}. "
        "Or write years with four digits."
    )


def _years_spanned(found: Evidence, reading: str) -> float:
    first_day, last_day = found.ends[reading]
    return (last_day - first_day) / 365


def _require_century(name: str, found: Evidence, reading: str | None) -> None:
    doubt = found.either_century
    if doubt and reading in ("dmy", "mdy"):
        raise InputError(
            f"Column {name!r} has {doubt}, whose year may be of either century. Write years with "
            f"four digits. For 2050 to 2068, give "
            f"{option('date_format', _format(doubt, reading))}."
        )


def _formats(date: Example, *orders: str) -> str:
    return " or ".join(repr(_format(date, order)) for order in orders)


def _format(date: Example, order: str) -> str:
    """The date format of an order, with the date's own mark and length of year."""
    mark = next(character for character in date.cell if not character.isdigit())
    pattern = mark.join(f"%{part}" for part in order)
    has_full_year = re.search(r"\d{4}", date.cell.split()[0])
    return pattern.replace("y", "Y") if has_full_year else pattern


def _mostly(found: Evidence, readings: Iterable[str]) -> bool:
    """Whether one of the readings fits at least half of the filled cells."""
    return 2 * max(found.fits[reading] for reading in readings) >= max(1, found.filled)
