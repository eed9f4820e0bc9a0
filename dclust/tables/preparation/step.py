"""What a step of the preparation is, and what it may learn from."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.layout import in_columns
from dclust.options.table import Recipe
from dclust.stats.column_ranges import ColumnRanges
from dclust.stats.shape import Shape
from dclust.tables.features import Feature


@dataclass(frozen=True)
class Step(ABC):
    """Its fields are finite arrays, with an entry for each column that it takes.

    They are saved under their names, which no other step may have.
    """

    only_fills: ClassVar[bool] = False
    """Whether it changes nothing but missing values."""
    mixes_columns: ClassVar[bool] = False
    """Whether each column that it gives comes from several."""
    heading: ClassVar[str] = ""
    """What it did to the columns of its `remarks`, and why."""

    @classmethod  # noqa: B027
    def check(cls, recipe: Recipe, features: Sequence[Feature]) -> None:
        """Refuse what cannot be done, before any pass is spent on learning."""

    @classmethod
    def quantile_levels(cls, recipe: Recipe, features: Sequence[Feature]) -> Sequence[float]:
        """Those that it needs of the rows as they were read. All steps share those passes."""
        return ()

    @classmethod
    @abstractmethod
    def learn(cls, rows: "Lesson") -> Self | None:
        """The step for these rows, or None if their recipe does not ask for it."""

    @abstractmethod
    def apply(self, rows: Array, lost: Array) -> Array:
        """The rows after this step. They come from `in_columns`, and it may change them in place.

        It marks as `lost` each row that `inverted` cannot bring back, but for its missing values.
        """

    @abstractmethod
    def inverted(self, rows: Array) -> Array:
        """Rows that `apply` would turn into these, or as near as can be."""

    @abstractmethod
    def sql(self, columns: Sequence[str]) -> list[str]:
        """`apply`, on expressions."""

    def bends(self, column: int) -> bool:
        """Whether it changes the shape of a column, as a log does, and not only its scale."""
        return False

    def remarks(self, undone: Callable[[Array], Array]) -> Mapping[int, str]:
        """The columns that it chose to treat, each with any detail.

        `undone` takes rows that reach this step back to input units.
        """
        return {}

    def width_after(self, width: int) -> int:
        return width


@dataclass(frozen=True)
class Lesson:
    """What a step learns from: `points` as they were read, with NaN for a missing value.

    `ranges` and `quantiles` are of those too, and an indicator's quantiles are 0. `earlier` gives
    the rows as they reach this step.
    """

    points: Points
    features: Sequence[Feature]
    recipe: Recipe
    ranges: ColumnRanges
    quantiles: Mapping[float, Array]
    floored: Sequence[str]
    """The features that count as 0 wherever they are below it."""
    earlier: "Applying"
    is_constant: Array
    """For each column, whether it varies by no more than rounding."""
    sample: Array
    """Rows that were drawn by position, and so are the same on any split."""
    open_to_shaping: Array
    """The columns that automatic scaling may do more with than standardise."""
    pivots: Mapping[str, float]
    """By feature, those of an earlier `Bending` that is to be kept."""

    @property
    def extremes(self) -> Array:
        """The least and the greatest value of each column, as they reach this step."""
        return self.earlier(np.array([self.ranges.least, self.ranges.most]))

    def shapes(self) -> Iterator[tuple[int, Shape]]:
        """Of each column that is open to shaping, as it reaches this step."""
        if not self.open_to_shaping.any():
            return
        raw = self.sample
        arriving = self.earlier(raw)
        for column in np.flatnonzero(self.open_to_shaping).tolist():
            values = arriving[~np.isnan(raw[:, column]), column]
            if len(values):
                yield column, Shape.of(values)


@dataclass(frozen=True)
class Applying:
    """Some steps as one picklable function of rows. With no missing value, none is filled in."""

    steps: Sequence[Step]
    has_missing: bool = True

    def __call__(self, rows: Array, lost: Array | None = None) -> Array:
        """New rows in float64. Those that cannot be brought back are marked as `lost`."""
        if lost is None:
            lost = np.zeros(len(rows), bool)
        rows = in_columns(rows)
        for step in self.steps:
            if self.has_missing or not step.only_fills:
                rows = step.apply(rows, lost)
        return rows
