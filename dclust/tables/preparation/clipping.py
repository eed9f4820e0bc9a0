"""Hold values between two limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.columnwise import clip
from dclust.options.table import Recipe
from dclust.sql import terms
from dclust.tables.features import Feature, by_column
from dclust.tables.preparation.step import Lesson, Step

NO_LIMIT = np.finfo(np.float64).max
"""The largest float, since JSON has no infinity."""


@dataclass(frozen=True)
class Clipping(Step):
    lows: Array
    highs: Array

    @classmethod
    def quantile_levels(cls, recipe: Recipe, features: Sequence[Feature]) -> Sequence[float]:
        return [recipe.clip, 1 - recipe.clip] if recipe.clip else []

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        share = rows.recipe.clip
        if not share and not rows.floored:
            return None
        highs = np.full(rows.points.survey.columns, NO_LIMIT)
        lows = -highs
        if share:
            low, high = rows.quantiles[share], rows.quantiles[1 - share]
            # A column that would clip to a constant, as a rare flag or a level does, is spared.
            spared = low == high
            lows = np.where(spared, lows, low)
            highs = np.where(spared, highs, high)
        floored = by_column(rows.features, lambda feature: feature.name in rows.floored)
        return cls(np.where(floored, lows.clip(0), lows), np.where(floored, highs.clip(0), highs))

    def apply(self, rows: Array, lost: Array) -> Array:
        return clipped(rows, self.lows, self.highs, lost)

    def inverted(self, rows: Array) -> Array:
        return rows

    def sql(self, columns: Sequence[str]) -> list[str]:
        return clipped_sql(columns, self.lows, self.highs)


def clipped(rows: Array, lows: Array, highs: Array, lost: Array) -> Array:
    clip(rows, np.flatnonzero((lows > -NO_LIMIT) | (highs < NO_LIMIT)), lows, highs, lost)
    return rows


def clipped_sql(columns: Sequence[str], lows: Array, highs: Array) -> list[str]:
    limited = []
    for column, low, high in zip(columns, lows, highs, strict=True):
        if low > -NO_LIMIT:
            column = f"GREATEST({column}, {terms.number(low)})"
        if high < NO_LIMIT:
            column = f"LEAST({column}, {terms.number(high)})"
        limited.append(column)
    return limited
