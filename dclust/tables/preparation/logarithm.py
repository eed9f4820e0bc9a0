"""Take the logarithm of the features that the user names."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.logarithms import signed_expm1, signed_log1p
from dclust.options.table import Recipe
from dclust.spelling import option
from dclust.tables.features import Feature, by_column, indicator_columns
from dclust.tables.preparation.step import Lesson, Step


@dataclass(frozen=True)
class Logarithm(Step):
    """log(1 + |x|), with the sign of x, in the columns where `logged` is 1."""

    logged: Array

    @classmethod
    def check(cls, recipe: Recipe, features: Sequence[Feature]) -> None:
        amounts = {feature.name for feature in features if feature.is_amount}
        for name in recipe.log:
            if name not in amounts:
                raise InputError(f"{option('log')} names {name!r}, which is not a numeric feature.")

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        if not rows.recipe.log:
            return None
        named = by_column(rows.features, lambda feature: feature.name in rows.recipe.log)
        return cls((named & ~indicator_columns(rows.features)).astype(np.float64))

    def apply(self, rows: Array, lost: Array) -> Array:
        return self._where_logged(signed_log1p, rows)

    def inverted(self, rows: Array) -> Array:
        return self._where_logged(signed_expm1, rows.astype(np.float64))

    def sql(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(columns, self.logged, strict=True)
        return [f"SIGN({x}) * LN(1 + ABS({x}))" if is_logged else x for x, is_logged in pairs]

    def bends(self, column: int) -> bool:
        return bool(self.logged[column])

    def _where_logged(self, function: Callable[[Array], Array], rows: Array) -> Array:
        chosen = self.logged > 0
        rows.T[chosen] = function(rows.T[chosen])
        return rows
