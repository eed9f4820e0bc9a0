"""Filters: conditions on columns, all of which a row must meet."""

import re
import uuid
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.spelling import option
from dclust.tables import text
from dclust.tables.arrays import among, arrow, as_text, is_number, is_text, numbers, plain

_FORM = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_CODE = r"^0\d|\d{16}"
"""Digits that are not a quantity, or too many for a float."""
_TESTS = {
    "=": "equal",
    "==": "equal",
    "!=": "not_equal",
    "<": "less",
    "<=": "less_equal",
    ">": "greater",
    ">=": "greater_equal",
}


@dataclass(frozen=True)
class Filter:
    """One condition, such as `spend>=10`. `test` names Arrow's function for the comparison."""

    column: str
    test: str
    value: str
    options: Reading

    @classmethod
    def parse(cls, condition: str, options: Reading) -> "Filter":
        match = _FORM.fullmatch(condition)
        if not match or match[3].startswith(("<", ">", "=")):
            raise InputError(
                f"{option('filters', condition)} is not like 'year=2026' or 'spend>=10'."
            )
        column, sign, value = (part.strip() for part in match.groups())
        if re.search(r"\s(and|or)\s.*[<>=]", value, re.IGNORECASE):
            raise InputError(
                f"{option('filters', condition)} has several conditions. Give each its own."
            )
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        if is_quoted:
            value = value[1:-1]
        return cls(column=column, test=_TESTS[sign], value=value, options=options)

    def verdicts(self, column: pa.Array, test: str | None = None) -> pa.Array:
        """Whether each value passes. A missing one gives null."""
        if pa.types.is_null(column.type):
            return pa.nulls(len(column), pa.bool_())
        try:
            return pc.call_function(test or self.test, self._operands(self._known(column)))
        except pa.ArrowException:
            raise InputError(
                f"{option('filters')} cannot compare column {self.column!r}, which holds "
                f"{column.type}, with {self.value!r}."
            ) from None

    def may_pass(self, ends: pa.Array) -> bool:
        """Whether any value between the two `ends` could pass."""
        if self._known(ends).null_count:
            return True
        if self.test == "equal":
            starts_below = self.verdicts(ends[:1], "less_equal")[0].as_py()
            ends_above = self.verdicts(ends[1:], "greater_equal")[0].as_py()
            return bool(starts_below and ends_above)
        return self.test == "not_equal" or bool(pc.any(self.verdicts(ends)).as_py())

    def _known(self, column: pa.Array) -> pa.Array:
        """With null for the numbers that the user said mean missing."""
        null_values = text.null_values(self.options.nulls)
        kind = plain(column.type)
        if not null_values or not (is_number(kind) or is_text(kind)):
            return column
        column = values = column.cast(kind)
        if is_text(kind):
            values = text.parse(text.cells(column, ()), self.options.decimal or ".")
        return pc.if_else(arrow(among(numbers(values), null_values, kind)), None, column)

    def _operands(self, column: pa.Array) -> list[pa.Array]:
        """The column and the value, in a type in which they can be compared."""
        kind = plain(column.type)
        value = pa.scalar(self.value)
        if kind == pa.uuid():
            return [as_text(column), pa.scalar(self._as_uuid())]
        if is_text(kind):
            cells = text.cells(column, self.options.nulls, usual_nulls=False)
            if self.test in ("equal", "not_equal"):
                return self._text_to_match(cells)
            return self._text_to_order(cells)
        if pa.types.is_floating(kind):
            column = column.cast(kind)
            column = pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(kind) and not self.value.lstrip("-").isdecimal():
            kind = pa.float64()
        elif is_number(kind) and not (pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
            kind = pa.decimal256(76, 24)
        elif pa.types.is_timestamp(kind) and kind.tz and not re.search(r":.*[Z+-]", self.value):
            value = pc.assume_timezone(value.cast(pa.timestamp(kind.unit)), kind.tz)
        return [column.cast(kind, safe=False), value.cast(kind)]

    def _as_uuid(self) -> str:
        try:
            return str(uuid.UUID(self.value))
        except ValueError:
            raise InputError(
                f"{option('filters')} compares column {self.column!r} with {self.value!r}, "
                "which is no UUID."
            ) from None

    def _text_to_match(self, cells: pa.Array) -> list[pa.Array]:
        """Operands for equality. `1.0` equals `1`, but the code `01` does not."""
        number = self._parsed_value(".")
        if not number.is_valid or re.search(_CODE, self.value):
            return [cells, pa.scalar(self.value)]
        cells = text.cells(cells, ())
        mark = self.options.decimal or "."
        same = pc.fill_null(pc.equal(text.parse(cells, mark), number), False)
        is_code = pc.match_substring_regex(cells, _CODE)
        return [pc.and_not(same, is_code), pa.scalar(True)]

    def _text_to_order(self, cells: pa.Array) -> list[pa.Array]:
        """Operands for an order, which is that of numbers or of dates."""
        number = self._parsed_value(".")
        date = self._parsed_value("ymd")
        if number.is_valid:
            bound = number
            reading = self.options.decimal or "."
        elif date.is_valid and ":" not in self.value:
            bound = date
            reading = self.options.date_format or "ymd"
        else:
            raise InputError(
                f"{option('filters')} orders the text of column {self.column!r} only by a number "
                f"or by a day such as 2026-03-31; got {self.value!r}."
            )
        cells = text.cells(cells, ())
        parsed = text.parse(cells, reading)
        if parsed.null_count > cells.null_count:
            cell = cells.filter(pc.and_(cells.is_valid(), parsed.is_null()))[0].as_py()
            raise InputError(
                f"{option('filters')} cannot compare {cell!r} in column {self.column!r} with "
                f"{self.value!r}. Give {option('decimal')}, {option('date_format')} or "
                f"{option('nulls')}."
            )
        return [parsed, bound]

    def _parsed_value(self, reading: str) -> pa.Scalar:
        return text.parse(pa.array([self.value]), reading)[0]
