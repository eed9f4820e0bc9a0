"""`--filter`: conditions on columns, all of which a row must meet."""

import re
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.tables import text
from dclust.tables.arrays import is_number, is_text, plain
from dclust.tables.options import Reading

_FORM = re.compile(r"(.+?)(==|!=|<=|>=|=|<|>)(.*)", re.DOTALL)
_TESTS = {
    "=": "equal", "==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal",
    ">": "greater", ">=": "greater_equal",
}  # fmt: skip


@dataclass(frozen=True)
class Filter:
    column: str
    test: str
    value: str
    options: Reading

    @classmethod
    def parse(cls, condition: str, options: Reading) -> "Filter":
        if not (match := _FORM.fullmatch(condition)):
            raise InputError(f"--filter {condition!r} is not like 'year=2026' or 'spend>=10'.")
        value = match[3].strip()
        quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "'\""
        return cls(match[1].strip(), _TESTS[match[2]], value[1:-1] if quoted else value, options)

    def passes(self, column: pa.Array, test: str | None = None) -> pa.Array:
        """A null passes no test."""
        if pa.types.is_null(column.type):
            return pa.repeat(False, len(column))
        try:
            return pc.fill_null(pc.call_function(test or self.test, self._operands(column)), False)
        except pa.ArrowException:
            raise InputError(
                f"--filter cannot compare column {self.column!r}, which holds {column.type}, "
                f"with {self.value!r}."
            ) from None

    def may_pass(self, ends: pa.Array) -> bool:
        """Whether any value between the two `ends` could pass."""
        if self.test == "equal":
            tests = self.passes(ends[:1], "less_equal"), self.passes(ends[1:], "greater_equal")
            return all(passed[0].as_py() for passed in tests)
        return self.test == "not_equal" or bool(pc.any(self.passes(ends)).as_py())

    def _operands(self, column: pa.Array) -> list[pa.Array]:
        kind, value = plain(column.type), pa.scalar(self.value)
        if is_text(kind):
            return self._text_operands(text.cells(column, self.options.nulls, usual_nulls=False))
        if pa.types.is_integer(kind) and not self.value.lstrip("-").isdecimal():
            kind = pa.float64()
        elif is_number(kind) and not (pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
            kind = pa.decimal256(76, 24)
        elif pa.types.is_timestamp(kind) and kind.tz and not re.search(r":.*[Z+-]", self.value):
            value = pc.assume_timezone(value.cast(pa.timestamp(kind.unit)), kind.tz)
        return [column.cast(kind, safe=False), value.cast(kind)]

    def _text_operands(self, cells: pa.Array) -> list[pa.Array]:
        """Text equals only the same text, but is ordered as numbers or dates if the value is."""
        value = pa.array([self.value])
        for reading, given in ((".", self.options.decimal), ("ymd", self.options.date_format)):
            if "equal" not in (self.test, self.test.removeprefix("not_")) and (
                (number := text.parse(value, reading)[0]).is_valid
            ):
                cells = text.cells(cells, ())
                parsed = text.parse(cells, given or reading)
                if parsed.null_count > cells.null_count:
                    cell = cells.filter(pc.and_(cells.is_valid(), parsed.is_null()))[0].as_py()
                    raise InputError(
                        f"--filter cannot compare {cell!r} in column {self.column!r} with "
                        f"{self.value!r}. Give --decimal, --date-format or --null."
                    )
                return [parsed, number]
        return [cells, value[0]]
