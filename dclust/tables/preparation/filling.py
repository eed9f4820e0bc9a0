"""Fill in missing values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from dclust.kernels.buffers import Array
from dclust.kernels.columnwise import fill
from dclust.options.table import Recipe
from dclust.sql import terms
from dclust.tables.features import Feature, optional_columns
from dclust.tables.preparation.step import Lesson, Step


@dataclass(frozen=True)
class Filling(Step):
    """Every column has a median, since a later table may lack a value in any of them."""

    only_fills = True

    medians: Array

    @classmethod
    def quantile_levels(cls, recipe: Recipe, features: Sequence[Feature]) -> Sequence[float]:
        return [0.5] if cls._is_wanted(recipe, features) else []

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        if not cls._is_wanted(rows.recipe, rows.features):
            return None
        return cls(rows.quantiles[0.5])

    @staticmethod
    def _is_wanted(recipe: Recipe, features: Sequence[Feature]) -> bool:
        """Clipping takes the same passes, so the medians are then kept in any case."""
        return recipe.missing == "median" or bool(recipe.clip or optional_columns(features).any())

    def apply(self, rows: Array, lost: Array) -> Array:
        fill(rows, self.medians)
        return rows

    def inverted(self, rows: Array) -> Array:
        return rows

    def sql(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(columns, self.medians, strict=True)
        return [f"COALESCE({column}, {terms.number(median)})" for column, median in pairs]
