"""Hold values between two limits."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.options.table import Recipe
from dclust.sql import terms
from dclust.tables.features import by_column
from dclust.tables.preparation.step import Lesson, Step

_NO_LIMIT = np.finfo(np.float64).max
"""The largest float, since JSON has no infinity."""


@dataclass(frozen=True)
class Clipping(Step):
    loses_values = True

    lows: Array
    highs: Array

    @classmethod
    def quantile_levels(cls, recipe: Recipe) -> Sequence[float]:
        return [recipe.clip, 1 - recipe.clip] if recipe.clip else []

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        share = rows.recipe.clip
        if not share and not rows.floored:
            return None
        highs = np.full(rows.points.survey.columns, _NO_LIMIT)
        lows = -highs
        if share:
            low, high = rows.quantiles[share], rows.quantiles[1 - share]
            # A column that would clip to a constant, as a rare flag does, is spared.
            spared = by_column(rows.features, lambda feature: feature.is_one_hot) | (low == high)
            lows = np.where(spared, lows, low)
            highs = np.where(spared, highs, high)
        floored = by_column(rows.features, lambda feature: feature.name in rows.floored)
        return cls(np.where(floored, lows.clip(0), lows), np.where(floored, highs.clip(0), highs))

    def apply(self, rows: Array) -> Array:
        return np.clip(rows, self.lows, self.highs)

    def inverted(self, rows: Array) -> Array:
        return rows

    def sql(self, columns: Sequence[str]) -> list[str]:
        clipped = []
        for column, low, high in zip(columns, self.lows, self.highs, strict=True):
            if low > -_NO_LIMIT:
                column = f"GREATEST({column}, {terms.number(low)})"
            if high < _NO_LIMIT:
                column = f"LEAST({column}, {terms.number(high)})"
            clipped.append(column)
        return clipped
