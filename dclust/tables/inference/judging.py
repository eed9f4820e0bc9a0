"""Decide from the evidence what a column is. Where it could be read two ways, ask."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import pyarrow as pa

from dclust.errors import InputError
from dclust.limits import MOST_LEVELS
from dclust.options.table import Reading
from dclust.spelling import option, spelled
from dclust.tables.arrays import is_date, is_number, is_number_list, is_text, plain
from dclust.tables.features import Feature
from dclust.tables.inference.evidence import Evidence, Example
from dclust.tables.schema import Column
from dclust.tables.sources.csv_file import CsvSource
from dclust.tables.table import Table
from dclust.tables.text import DATE_ORDERS, MARKS, SHORT_YEAR_FIRST

_FEW_YEARS = 15
"""The dates of a table of orders or customers seldom span more."""
_DAYS_OF_A_MONTH = 27
"""From the 1st to the 28th. Taken for years, such days would span at least this many."""
_BUT_FOR_TYPOS = 0.9
"""If this share of the cells fits the year first, the others may be mistyped, and prove nothing."""


@dataclass(frozen=True)
class Judge:
    """`continental` says that the table has semicolons or decimal commas, so 1.234 is in doubt."""

    options: Reading
    continental: bool

    @classmethod
    def of(cls, table: Table, evidence: Iterable[Evidence], options: Reading) -> "Judge":
        sources = (view.source for view in table.views)
        semicolons = any(isinstance(s, CsvSource) and s.dialect.delimiter == ";" for s in sources)
        marks = {
            mark
            for found in evidence
            for mark, other in (MARKS, MARKS[::-1])
            if mark not in found.misfits and other in found.misfits
        }
        return cls(options, "," in marks or (semicolons and "." not in marks))

    def feature(self, column: Column, found: Evidence, named: bool) -> Feature | str:
        """The feature that a column makes, or why it makes none unless it is `named`."""
        flag = set(column.types) == {pa.bool_()}
        feature = Feature(column.name, nulls=tuple(self.options.nulls), flag=flag)
        if column.has(is_number_list):
            return self._list(feature, column, found, named)
        wordy = column.has(is_text)
        if not column.types or (
            wordy and column.untyped and not (found.filled or column.has(is_number))
        ):
            return "empty"
        # Text that a writer declared as such is numbers only on request, and a code never.
        open_to_numbers = column.untyped or (named and not found.zero_padded)
        if column.has(is_number) or (open_to_numbers and _mostly(found, MARKS)):
            return self.adapted(feature, column, found)
        if column.has(is_date) or _mostly(found, self._date_readings):
            return self.adapted(replace(feature, kind="date"), column, found) if named else "dates"
        if (
            not named
            and (share := max(found.fits[mark] for mark in MARKS) / max(1, found.filled)) > 0.1
        ):
            word = found.misfits["."].cell[:20]
            remedy = spelled(option("nulls"))
            return f"{share:.0%} numbers; if {word!r} means missing, give {remedy}"
        if not named:
            return "text" if wordy else f"not numbers ({plain(next(iter(column.types)))})"
        column.require("numbers, dates or text", is_text)
        if len(found.levels) > MOST_LEVELS:
            raise InputError(
                f"Column {column.name!r} has over {MOST_LEVELS} different texts, the limit for "
                "one-hot encoding. Group them, or leave the column out."
            )
        levels = tuple(sorted(found.levels))
        return (
            replace(feature, kind="category", width=len(levels), levels=levels)
            if levels
            else "empty"
        )

    def adapted(self, feature: Feature, column: Column, found: Evidence) -> Feature:
        """`feature`, with the reading that this table's text needs. Its own settles a doubt."""
        feature = replace(
            feature, nulls=tuple(dict.fromkeys([*feature.nulls, *self.options.nulls]))
        )
        if feature.kind == "number":
            column.require("numbers", is_number, is_text)
            if len(found.currencies) > 1:
                signs = " and ".join(sorted(found.currencies))
                raise InputError(
                    f"Column {column.name!r} mixes the currencies {signs}. Convert it."
                )
            if len(found.in_percent) > 1:
                raise InputError(
                    f"Column {column.name!r} has numbers with % and without. Convert it."
                )
            marks = [self.options.decimal] if self.options.decimal else MARKS
            return replace(feature, reading=self._reading(feature, found, marks, "decimal"))
        if feature.kind == "date":
            column.require("dates", is_date, is_text)
            if "%" in (feature.reading or "") and not (
                self.options.date_format or found.fits["ymd"]
            ):
                return feature
            reading = self._reading(feature, found, self._date_readings, "date_format")
            if reading and reading != feature.reading:
                _require_year_last(feature.name, found, reading)
            _require_century(feature.name, found, reading)
            return replace(feature, reading=reading)
        return feature

    @property
    def _date_readings(self) -> Iterable[str]:
        return [self.options.date_format] if self.options.date_format else DATE_ORDERS

    def _reading(
        self, feature: Feature, found: Evidence, readings: Iterable[str], settled_by: str
    ) -> str | None:
        if not found.filled:
            return feature.reading
        fitting = [reading for reading in readings if reading not in found.misfits]
        if not fitting:
            cell = found.misfits[max(readings, key=found.fits.__getitem__)]
            raise InputError(
                f"Column {feature.name!r} holds {feature.kind}s, but has {cell}. If that means a "
                f"missing value, name it with {option('nulls')}; else check {option(settled_by)} "
                f"and {option('skip_lines')}, or name the column in {option('exclude')}."
            )
        if doubt := found.disputed.get((fitting[0], fitting[-1])):
            # A model's own reading holds, unless this table leans the other way.
            leaning = "," if self.continental else "."
            if feature.reading in fitting and (
                feature.kind == "date" or feature.reading == leaning
            ):
                return feature.reading
            if not feature.reading and leaning == "." in fitting and "." in doubt.cell:
                return "."
            example = "'.' or ','" if feature.kind == "number" else _formats(doubt, "dmy", "mdy")
            raise InputError(
                f"Column {feature.name!r} can be read in two ways: it has {doubt}. "
                f"Settle it with {option(settled_by)}, such as {example}."
            )
        return fitting[0]

    def _list(
        self, feature: Feature, column: Column, found: Evidence, named: bool
    ) -> Feature | str:
        column.require("lists of numbers", is_number_list)
        fixed = {kind.list_size for kind in column.types if pa.types.is_fixed_size_list(kind)}
        lengths = sorted(fixed | found.lengths)
        if len(lengths) > 1 and (named or fixed):
            raise InputError(
                f"Column {column.name!r} has lists of {lengths[0]} and of {lengths[1]} values."
            )
        if len(lengths) > 1:
            return "lists of different lengths"
        return replace(feature, kind="list", width=lengths[0]) if any(lengths) else "empty"


def _require_year_last(name: str, found: Evidence, reading: str) -> None:
    """26-06-29 may be of 2029 or of 2026. Days run through their range, and years stay close."""
    doubt = found.disputed.get((reading, SHORT_YEAR_FIRST))
    if not doubt or found.fits[SHORT_YEAR_FIRST] < _BUT_FOR_TYPOS * found.filled:
        return
    years, years_otherwise = (
        (found.ends[each][1] - found.ends[each][0]) / 365 for each in (reading, SHORT_YEAR_FIRST)
    )
    if years < _FEW_YEARS and years_otherwise >= _DAYS_OF_A_MONTH:
        return
    raise InputError(
        f"Column {name!r} may have the year first or last: it has {doubt}. "
        f"Settle it with {option('date_format')}, such as {_formats(doubt, 'ymd', reading)}."
    )


def _require_century(name: str, found: Evidence, reading: str | None) -> None:
    if reading in ("dmy", "mdy") and (doubt := found.either_century):
        raise InputError(
            f"Column {name!r} has {doubt}, whose year may be of either century. Write years with "
            f"four digits; or for 2050 to 2068, give "
            f"{option('date_format', _format(doubt, reading))}."
        )


def _formats(date: Example, *orders: str) -> str:
    return " or ".join(repr(_format(date, order)) for order in orders)


def _format(date: Example, order: str) -> str:
    """The date format of an order, with the date's own mark and length of year."""
    mark = next(character for character in date.cell if not character.isdigit())
    pattern = mark.join(f"%{part}" for part in order)
    return pattern.replace("y", "Y") if re.search(r"\d{4}", date.cell.split()[0]) else pattern


def _mostly(found: Evidence, readings: Iterable[str]) -> bool:
    return 2 * max(found.fits[reading] for reading in readings) >= max(1, found.filled)
