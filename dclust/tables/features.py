"""A feature: how one input column becomes one or more columns of numbers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import pyarrow as pa

from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.extent import inspect
from dclust.limits import LARGEST_VALUE
from dclust.sql import terms

if TYPE_CHECKING:
    from dclust.sql.dialects import SqlDialect

Locate = Callable[[int], str]
"""Says where a row is, for an error."""


@dataclass(frozen=True)
class Treatment:
    """`what` was done to a column, and why, in words that all such columns share."""

    column: str
    what: str
    detail: str = ""

    @property
    def subject(self) -> str:
        return f"{self.column} ({self.detail})" if self.detail else self.column


@dataclass(frozen=True)
class Feature(ABC):
    """`nulls` are the user's spellings of a missing value. The kinds are in `feature_kinds.py`."""

    kind: ClassVar[str]
    """Its name in the model file."""
    noun: ClassVar[str]
    """What a cell must be, for an error."""
    is_amount: ClassVar[bool] = False
    """Whether its numbers are the input's own, so that a log or a plain axis suits them."""
    is_one_hot: ClassVar[bool] = False
    """Whether its numbers only say which level a row has."""
    is_sparse: ClassVar[bool] = False
    is_vector: ClassVar[bool] = False
    """Whether its numbers mean something only together, so that a reader is shown none of them."""

    name: str
    _: KW_ONLY
    nulls: Sequence[str] = ()
    blank_is_no: bool = False
    """Whether the column is a box that is ticked or left blank. A blank is then 0, not missing."""

    @property
    def width(self) -> int:
        """How many numbers it becomes."""
        return 1

    @property
    def held_width(self) -> int:
        """About how many numbers a row of it takes in memory."""
        return self.width

    @property
    def column_keys(self) -> Sequence[Hashable]:
        """What each of those numbers is, in a way that holds from one table to the next."""
        return range(self.width)

    @property
    def indicators(self) -> Sequence[bool]:
        """Which of those numbers only say yes or no. They are not scaled or clipped."""
        return [self.is_one_hot] * self.width

    @property
    def optional(self) -> Sequence[bool]:
        """Which of them may be missing even in a row that is whole."""
        return [False] * self.width

    @property
    def treatment(self) -> Treatment | None:
        """What was decided of it that a user might not expect."""
        if self.blank_is_no:
            return Treatment(self.name, "One value or a blank, taken as yes or no")
        return None

    @property
    @abstractmethod
    def explanation(self) -> str:
        """What the column holds, for the summary. The terminal leaves out what follows a comma."""

    def encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        """Fill `out`, which is `width` by rows, with NaN where a value is missing."""
        if column.null_count == len(column):
            out[:] = np.nan
        else:
            self._require_taken(column, locate)
            self._encode(column, out, locate)
        if self.blank_is_no:
            out[np.isnan(out)] = 0

    def recode(self, earlier: Array, out: Array, stored: pa.DataType) -> None:
        """As `encode`, from the numbers that the column gave before this feature was settled on."""
        out[:] = np.nan_to_num(earlier) if self.blank_is_no else earlier

    def _require_taken(self, column: pa.Array, locate: Locate) -> None:
        if not self._takes(column.type):
            raise InputError(
                f"Column {self.name!r} holds {column.type}, not a {self.noun}, {locate(0)}."
            )

    @abstractmethod
    def _takes(self, kind: pa.DataType) -> bool: ...

    @abstractmethod
    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None: ...

    @abstractmethod
    def decoded(self, values: Array) -> list[Any]:
        """Rows of its numbers as the input would have them, in JSON's types."""

    @abstractmethod
    def sql(self, dialect: "SqlDialect") -> list[str]:
        """An expression for each of its numbers, which is null where the value is missing."""

    def read_in_sql(self, dialect: "SqlDialect") -> list[str]:
        """What `encode` gives."""
        values = self.sql(dialect)
        return [f"COALESCE({value}, 0)" for value in values] if self.blank_is_no else values

    def can_test(self, index: int) -> bool:
        """Whether a rule may have a condition on one of its numbers."""
        return True

    def test_in_words(self, index: int, threshold: float, is_above: bool) -> str:
        """That one of its numbers is above a threshold, or is not."""
        if self.blank_is_no:
            return f"{self.name} is {'filled' if is_above else 'blank'}"
        number = f"{threshold:,}" if abs(threshold) >= 10_000 else str(threshold)
        number = number.removesuffix(".0")
        return f"{self.label(index)} {'>' if is_above else '≤'} {number}"

    def missing_in_words(self, index: int, threshold: float, is_above: bool, passes: bool) -> str:
        """What to add to those words, given whether a missing value `passes` the test."""
        return "or missing" if passes else ""

    def operand_name(self, index: int) -> str:
        return self.label(index)

    def operand(self, dialect: "SqlDialect", index: int) -> str:
        """What such a test looks at. It is null where the value is missing."""
        return self.read_in_sql(dialect)[index]

    def test_in_sql(
        self, dialect: "SqlDialect", operand: str, index: int, threshold: float, is_above: bool
    ) -> str:
        return terms.comparison(operand, terms.short_number(threshold), is_above)

    def state(self) -> dict[str, Any]:
        """What the model file has of it, besides its name, kind and width."""
        return {"nulls": self.nulls, "blank_is_no": self.blank_is_no}

    @classmethod
    def from_state(cls, name: str, width: int, state: Mapping[str, Any]) -> Self:
        return cls(name, **state)

    def label(self, index: int) -> str:
        """The heading of one of its numbers."""
        return self.name

    def phrase(self, name: str, index: int, is_high: bool, degree: str) -> str | None:
        """Its own words for a segment that is high or low in it, if "high spend" will not do."""
        return None

    def formatted(self, value: float) -> str | None:
        """One of its numbers as text, if a figure will not do."""
        return None


def widths(features: Sequence[Feature]) -> list[int]:
    return [feature.width for feature in features]


def held_width(features: Sequence[Feature]) -> int:
    return sum(feature.held_width for feature in features)


def starts(features: Sequence[Feature]) -> Array:
    """Each feature's first column among them all."""
    return np.cumsum([0, *widths(features)[:-1]])


def by_column(features: Sequence[Feature], test: Callable[[Feature], bool]) -> Array:
    """For each column of the features' numbers, whether its feature passes."""
    return np.repeat([test(feature) for feature in features], widths(features))


def indicator_columns(features: Sequence[Feature]) -> Array:
    return np.concatenate([feature.indicators for feature in features])


def optional_columns(features: Sequence[Feature]) -> Array:
    return np.concatenate([feature.optional for feature in features])


def column_names(features: Sequence[Feature]) -> list[str]:
    """For each column of the features' numbers, the name of its feature."""
    return [feature.name for feature in features for _ in range(feature.width)]


def feature_at(features: Sequence[Feature], column: int) -> Feature:
    return locate_column(features, column)[0]


def locate_column(features: Sequence[Feature], column: int) -> tuple[Feature, int]:
    """The feature that a column belongs to, and which of its numbers that is."""
    firsts = starts(features)
    at = int(np.searchsorted(firsts, column, "right")) - 1
    return features[at], column - int(firsts[at])


def check_values(
    rows: Array,
    features: Sequence[Feature],
    locate: Locate,
    *,
    missing_allowed: bool | Array,
    verb: str = "has",
) -> bool:
    """Refuse infinity and the like. Returns whether any value is missing.

    `missing_allowed` may have an entry for each column.
    """
    extent, _ = inspect(rows.ravel("K"))
    if extent.largest <= LARGEST_VALUE:
        return False
    sizes = np.abs(rows, dtype=np.float64)
    bad = sizes > LARGEST_VALUE
    if not np.all(missing_allowed):
        bad |= np.isnan(sizes) & np.logical_not(missing_allowed)
    if bad.any():
        row, column = np.argwhere(bad)[0]
        raise InputError(
            f"Column {feature_at(features, column).name!r} {verb} {describe(rows[row, column])} "
            f"{locate(row)}. Mend or drop such rows, or leave the column out of the fit."
        )
    return True
