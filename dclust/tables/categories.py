"""Features that are categories: texts, and numbers that are only codes."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.kernels.buffers import Array
from dclust.kernels.layout import one_hot
from dclust.sql import terms
from dclust.tables import phrases, text
from dclust.tables.arrays import coded, numbers
from dclust.tables.features import Feature, Locate, Treatment

if TYPE_CHECKING:
    from dclust.sql.dialects import SqlDialect

BETWEEN_LEVELS = math.sqrt(2)
"""The distance between two levels of a category."""
_OTHER = "(other)"
_PADDING = " \t\r\n\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"


@dataclass(frozen=True, kw_only=True)
class CategoryFeature(Feature):
    """It has a 1 for the row's level and a 0 for each other.

    If it is `pooled`, a last number stands for every other level. If not, those have only 0s.
    """

    kind = noun = "category"
    is_one_hot = True

    levels: Sequence[str]
    pooled: bool = False
    any_case: bool = False
    """Whether "gold" is the level "Gold"."""

    @staticmethod
    def cells(column: pa.Array, nulls: Sequence[str]) -> pa.Array:
        """As its levels are written. "NA" may well be one."""
        return text.cells(column, nulls, usual_nulls=False)

    @property
    def width(self) -> int:
        return len(self.levels) + self.pooled

    @property
    def column_keys(self) -> Sequence[Hashable]:
        return [*self.levels, None] if self.pooled else self.levels

    @property
    def explanation(self) -> str:
        return f"text, one-hot in {self.width} levels"

    @property
    def treatment(self) -> Treatment | None:
        if not self.pooled:
            return super().treatment
        return Treatment(self.name, "Rare levels, pooled", f"{len(self.levels)} kept")

    def _takes(self, kind: pa.DataType) -> bool:
        return True

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        one_hot(*self.coded_levels(column), out)

    def coded_levels(self, column: pa.Array) -> tuple[Array, Array]:
        """A code for each cell, and each code's level: NaN if missing, past the last if unknown."""
        codes, distinct = coded(column)
        cells = self.cells(distinct, self.nulls)
        known = pa.array(self.levels)
        if self.any_case:
            cells, known = pc.utf8_lower(cells), pc.utf8_lower(known)
        levels = numbers(pc.index_in(cells, known).fill_null(len(self.levels)))
        return codes, np.where(numbers(cells.is_null()), np.nan, levels)

    def decoded(self, values: Array) -> list[Any]:
        return [self.level(index) for index in values.argmax(axis=1)]

    def sql(self, dialect: "SqlDialect") -> list[str]:
        cell, levels, is_filled = self._sql_parts(dialect)
        cases = [f"WHEN {cell} = {level} THEN 1 WHEN {is_filled} THEN 0" for level in levels]
        if self.pooled:
            cases.append(f"WHEN {cell} IN ({', '.join(levels)}) THEN 0 WHEN {is_filled} THEN 1")
        return [dialect.as_double(f"CASE {case} END") for case in cases]

    def _sql_parts(self, dialect: "SqlDialect") -> tuple[str, list[str], str]:
        """The cell, the levels, and the condition that the cell is not missing."""
        cell = dialect.trimmed(dialect.quoted(self.name), _PADDING)
        nulls = ", ".join(dialect.literal(null.strip().lower()) for null in ("", *self.nulls))
        is_filled = f"LOWER({cell}) NOT IN ({nulls})"
        levels = list(map(dialect.literal, self.levels))
        if self.any_case:
            return f"LOWER({cell})", [f"LOWER({level})" for level in levels], is_filled
        return cell, levels, is_filled

    def can_test(self, index: int) -> bool:
        return index < len(self.levels)

    def test_in_words(self, index: int, threshold: float, is_above: bool) -> str:
        return f"{self.name} is {'' if is_above else 'not '}{self.level(index)}"

    def operand_name(self, index: int) -> str:
        return f"lower {self.name}" if self.any_case else self.name

    def operand(self, dialect: "SqlDialect", index: int) -> str:
        cell, _, _ = self._sql_parts(dialect)
        return f"COALESCE({cell}, {self._sql_blank})" if self.blank_is_no else cell

    def test_in_sql(
        self, dialect: "SqlDialect", operand: str, index: int, threshold: float, is_above: bool
    ) -> str:
        _, levels, _ = self._sql_parts(dialect)
        level = levels[index]
        if self.any_case and self.levels[index].isascii():  # which every engine lowers alike
            level = dialect.literal(self.levels[index].lower())
        return f"{operand} {'=' if is_above else '<>'} {level}"

    @property
    def _sql_blank(self) -> str:
        """A value that is no level."""
        return "''"

    def state(self) -> dict[str, Any]:
        return {
            "levels": self.levels,
            "pooled": self.pooled,
            "any_case": self.any_case,
            **super().state(),
        }

    def label(self, index: int) -> str:
        return f"{self.name}: {self.level(index)}"

    def phrase(self, name: str, index: int, is_high: bool, degree: str) -> str:
        if index == len(self.levels):
            return f"{'less' if is_high else 'more'} common {name}"
        return phrases.of_level(name, self.levels[index], is_high, is_one_of_two=self.width <= 2)

    @property
    def affirmative(self) -> int | None:
        """The level that says that the event happened, such as "Yes" or "Churned", if one does."""
        found = [at for at, level in enumerate(self.levels) if phrases.affirms(level, self.name)]
        return found[0] if len(found) == 1 else None

    def level(self, index: int) -> str:
        return self.levels[index] if index < len(self.levels) else _OTHER


@dataclass(frozen=True, kw_only=True)
class CodeFeature(CategoryFeature):
    """Its levels are numbers, so 2 and 2.0 are one level, however they are stored."""

    kind = "code"

    @staticmethod
    def cells(column: pa.Array, nulls: Sequence[str]) -> pa.Array:
        nulls = [*nulls, *(f"{value:.15g}" for value in text.null_values(nulls))]
        return text.cells(text.without_zero_decimals(text.cells(column, nulls)), nulls)

    @property
    def explanation(self) -> str:
        return f"codes, one-hot in {self.width} levels"

    @property
    def _sql_blank(self) -> str:
        return terms.short_number(min(map(float, self.levels)) - 1)

    def _sql_parts(self, dialect: "SqlDialect") -> tuple[str, list[str], str]:
        cell = dialect.as_number(dialect.quoted(self.name))
        is_filled = f"{cell} IS NOT NULL"
        if null_values := text.null_values(self.nulls):
            is_filled = f"NOT {terms.is_among(cell, null_values)}"
        return cell, [terms.short_number(float(level)) for level in self.levels], is_filled
