"""What sets the SQL engines apart."""

import math
import re
from dataclasses import dataclass

from dclust.errors import InputError

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")


@dataclass(frozen=True, kw_only=True)
class SqlDialect:
    """The defaults are DuckDB's."""

    name: str
    double: str = "DOUBLE"
    text: str = "TEXT"
    days: str = "(CAST({} AS DATE) - DATE '1970-01-01')"
    """From a date or a time."""
    element: str = "{}[{} + 1]"
    """From a list, and an index counted from 0."""
    unless_nan: str = "NULLIF({0}, CAST('NaN' AS {1}))"
    trim: str = "TRIM"
    barrier: str = ""
    """Keeps the planner from copying a step's expressions into each of their uses."""
    most_columns: float = math.inf
    """The engine's own limit on one SELECT list."""
    most_characters: float = math.inf
    """The engine's own limit on a query."""
    folds_to_upper: bool = False
    """Whether a plain name is held in upper case, unless it was quoted when the table was made."""

    def quoted(self, name: str) -> str:
        if self.folds_to_upper and _PLAIN_NAME.fullmatch(name):
            name = name.upper()
        if self.name == "bigquery":  # where a backslash escapes, and a doubled quote does not
            escaped = name.replace("\\", "\\\\").replace("`", "\\`").replace("\n", "\\n")
            return f"`{escaped}`"
        mark = "`" if self.name == "spark" else '"'
        return mark + name.replace(mark, 2 * mark) + mark

    def literal(self, text: str) -> str:
        if self.name in ("duckdb", "postgres"):  # every fit writes these, and sqlglot loads slowly
            return "'{}'".format(text.replace("'", "''"))
        from sqlglot import exp

        return exp.Literal.string(text).sql(self.name)

    def trimmed(self, value: str, padding: str) -> str:
        """As text, without any of these characters at its ends."""
        return f"{self.trim}(CAST({value} AS {self.text}), {self.literal(padding)})"

    def as_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double})"

    def as_number(self, value: str) -> str:
        """A double, and null for NaN."""
        return self.unless_nan.format(self.as_double(value), self.double)


@dataclass(frozen=True, kw_only=True)
class _Plain(SqlDialect):
    """For a condition that people will read. It takes no heed of NaN, or of unusual spaces."""

    def trimmed(self, value: str, padding: str) -> str:
        return f"TRIM({value})"

    def as_double(self, value: str) -> str:
        return value

    def as_number(self, value: str) -> str:
        return value


PLAIN = _Plain(name="duckdb")
STANDARD = SqlDialect(name="duckdb", double="DOUBLE PRECISION")
"""These two are understood by DuckDB, PostgreSQL and most others."""

_DIALECTS = (
    SqlDialect(name="duckdb"),
    SqlDialect(
        name="postgres",
        double="DOUBLE PRECISION",
        trim="BTRIM",
        barrier=" OFFSET 0",
        most_columns=1_664,
    ),
    SqlDialect(
        name="spark",
        text="STRING",
        days="UNIX_DATE(CAST({} AS DATE))",
        element="{}[{}]",
        trim="BTRIM",
    ),
    SqlDialect(
        name="bigquery",
        double="FLOAT64",
        text="STRING",
        days="UNIX_DATE(CAST({} AS DATE))",
        element="{}[OFFSET({})]",
        unless_nan="IF(IS_NAN({0}), NULL, {0})",
        most_columns=10_000,
        most_characters=1_024_000,
    ),
    SqlDialect(
        name="snowflake",
        days="DATEDIFF(DAY, DATE '1970-01-01', CAST({} AS DATE))",
        element="{}[{}]",
        folds_to_upper=True,
    ),
)


def dialect_named(name: str) -> SqlDialect:
    wanted = name.lower().replace("postgresql", "postgres")
    for dialect in _DIALECTS:
        if dialect.name == wanted:
            return dialect
    known = ", ".join(dialect.name for dialect in _DIALECTS)
    raise InputError(f"There is no dialect {name!r}. Choose from {known}.")
