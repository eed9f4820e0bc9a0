"""The kinds of feature: numbers and dates, and with the others, all of them by name."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.sql import terms
from dclust.tables import phrases, text
from dclust.tables.arrays import among, is_date, is_number, is_text, numbers
from dclust.tables.categories import CategoryFeature, CodeFeature
from dclust.tables.features import Feature, Locate, Treatment
from dclust.tables.lists import ListFeature
from dclust.tables.spark_vectors import SparseFeature, VectorFeature

if TYPE_CHECKING:
    from dclust.sql.dialects import SqlDialect


@dataclass(frozen=True, kw_only=True)
class ParsedFeature(Feature):
    """One that may come as text. `reading` is how that is parsed; see `text.py`."""

    default_reading: ClassVar[str]

    reading: str | None = None

    def state(self) -> dict[str, Any]:
        return {"reading": self.reading, **super().state()}

    def _parsed(self, column: pa.Array, locate: Locate) -> Array:
        reading = self.reading or self.default_reading
        if reading == "." and not self.nulls and (plain := text.plain_numbers(column)) is not None:
            return plain
        cells = text.cells(column, self.nulls)
        values = text.parse(cells, reading)
        if values.null_count > cells.null_count:
            row = pc.index(pc.and_(cells.is_valid(), values.is_null()), True).as_py()
            raise InputError(
                f"Column {self.name!r} has {cells[row].as_py()[:60]!r} {locate(row)}, "
                f"which is not a {self.noun}."
            )
        return numbers(values)


@dataclass(frozen=True, kw_only=True)
class NumberFeature(ParsedFeature):
    """A `flag` came as true and false, which SQL must cast in two steps.

    `null_values` mean missing too, however they are written or stored.
    """

    kind = noun = "number"
    is_amount = True
    default_reading = "."

    flag: bool = False
    null_values: Sequence[float] = ()

    @property
    def explanation(self) -> str:
        return "numbers with a decimal comma" if self.reading == "," else "numbers"

    def _takes(self, kind: pa.DataType) -> bool:
        return is_number(kind) or is_text(kind)

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        values = self._parsed(column, locate) if is_text(column.type) else numbers(column)
        out[0] = values
        if self.null_values:
            out[0, among(values, self.null_values, column.type)] = np.nan

    def decoded(self, values: Array) -> list[Any]:
        return values[:, 0].tolist()

    def test_in_words(self, index: int, threshold: float, is_above: bool) -> str:
        if self.flag:
            return f"{self.name} is {'true' if is_above else 'false'}"
        return super().test_in_words(index, threshold, is_above)

    def sql(self, dialect: "SqlDialect") -> list[str]:
        column = dialect.quoted(self.name)
        value = dialect.as_number(f"CAST({column} AS INTEGER)" if self.flag else column)
        if self.null_values:
            value = f"CASE WHEN NOT {terms.is_among(value, self.null_values)} THEN {value} END"
        return [value]

    def state(self) -> dict[str, Any]:
        return {**super().state(), "flag": self.flag, "null_values": self.null_values}


@dataclass(frozen=True, kw_only=True)
class PlaceholderFeature(NumberFeature):
    """A number with `placeholders`, such as -1 for "never". It has a flag after its value.

    Where the flag is 1, the value is missing, but the row is whole.
    """

    kind = "placeholder"

    placeholders: Sequence[float]

    @property
    def width(self) -> int:
        return 2

    @property
    def indicators(self) -> Sequence[bool]:
        return False, True

    @property
    def optional(self) -> Sequence[bool]:
        return True, False

    @property
    def explanation(self) -> str:
        return f"{super().explanation}, with the placeholder {self._spelled}"

    @property
    def treatment(self) -> Treatment:
        return Treatment(self.name, f"Placeholder {self._spelled}, made a flag and a filled value")

    @property
    def _spelled(self) -> str:
        return " or ".join(f"{value:.15g}" for value in self.placeholders)

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        super()._encode(column, out, locate)
        self._flag(out, column.type)

    def recode(self, earlier: Array, out: Array, stored: pa.DataType) -> None:
        out[:] = earlier
        if len(earlier) == 1:
            self._flag(out, stored)

    def _flag(self, out: Array, stored: pa.DataType) -> None:
        is_placeholder = among(out[0], self.placeholders, stored)
        out[1] = np.where(np.isnan(out[0]), np.nan, is_placeholder)
        out[0, is_placeholder] = np.nan

    def sql(self, dialect: "SqlDialect") -> list[str]:
        (value,) = super().sql(dialect)
        test = terms.is_among(value, self.placeholders)
        flag = f"CASE WHEN {test} THEN 1 WHEN {value} IS NOT NULL THEN 0 END"
        return [f"CASE WHEN NOT {test} THEN {value} END", dialect.as_double(flag)]

    def state(self) -> dict[str, Any]:
        return {**super().state(), "placeholders": self.placeholders}

    def test_in_words(self, index: int, threshold: float, is_above: bool) -> str:
        if not index:
            return super().test_in_words(index, threshold, is_above)
        return f"{self.name} is {'' if is_above else 'not '}{self._spelled}"

    def missing_in_words(self, index: int, threshold: float, is_above: bool, passes: bool) -> str:
        """A placeholder is missing, whichever side of the threshold its number is on."""
        seem_to_pass = [(value > threshold) == is_above for value in self.placeholders]
        if index:
            return ""
        if passes:
            return "or missing" if all(seem_to_pass) else f"or {self._spelled}, or missing"
        return f"but not {self._spelled}" if any(seem_to_pass) else ""

    def operand_name(self, index: int) -> str:
        return f"{self.name} is placeholder" if index else self.name

    def label(self, index: int) -> str:
        return f"{self.name} is {self._spelled}" if index else self.name

    def phrase(self, name: str, index: int, is_high: bool, degree: str) -> str | None:
        if not index:
            return None
        return f"{name} not recorded" if is_high else f"{name} recorded"


@dataclass(frozen=True, kw_only=True)
class DateFeature(ParsedFeature):
    """Its number is the days since 1970."""

    kind = noun = "date"
    default_reading = "ymd"

    @property
    def explanation(self) -> str:
        return "dates, as days since 1970"

    def _takes(self, kind: pa.DataType) -> bool:
        return is_date(kind) or is_text(kind)

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        if is_text(column.type):
            out[0] = self._parsed(column, locate)
        else:
            out[0] = numbers(text.days(column))

    def decoded(self, values: Array) -> list[Any]:
        return [str(day) for day in values[:, 0].round().astype("datetime64[D]")]

    def sql(self, dialect: "SqlDialect") -> list[str]:
        return [dialect.as_double(dialect.days.format(dialect.quoted(self.name)))]

    def test_in_words(self, index: int, threshold: float, is_above: bool) -> str:
        day = self.formatted(math.floor(threshold))
        return f"{self.name} is {'after' if is_above else 'up to'} {day}"

    def operand(self, dialect: "SqlDialect", index: int) -> str:
        return f"CAST({dialect.quoted(self.name)} AS DATE)"

    def test_in_sql(
        self, dialect: "SqlDialect", operand: str, index: int, threshold: float, is_above: bool
    ) -> str:
        day = self.formatted(math.floor(threshold))
        return terms.comparison(operand, f"DATE '{day}'", is_above)

    def phrase(self, name: str, index: int, is_high: bool, degree: str) -> str:
        return phrases.of_date(name, is_high, degree)

    def formatted(self, value: float) -> str:
        return str(np.datetime64(round(value), "D"))


_KINDS: dict[str, type[Feature]] = {
    each.kind: each
    for each in (
        NumberFeature,
        PlaceholderFeature,
        DateFeature,
        CategoryFeature,
        CodeFeature,
        ListFeature,
        VectorFeature,
        SparseFeature,
    )
}


def feature_to_json(feature: Feature) -> dict[str, Any]:
    """What is empty or false is left out."""
    document = {"name": feature.name, "kind": feature.kind, "width": feature.width}
    return document | {key: value for key, value in feature.state().items() if value}


def feature_from_json(document: Mapping[str, Any]) -> Feature:
    state = dict(document)
    kind = _KINDS[state.pop("kind")]
    name = state.pop("name", "")
    width = state.pop("width")
    feature = kind.from_state(name, width, state)
    if not isinstance(name, str) or feature.width != width or width < 1:
        raise ValueError(f"the feature {name!r} lacks its name or its width")
    return feature
