"""Make some columns count for less or for more, once they are on one scale."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.options.table import Recipe
from dclust.spelling import option
from dclust.sql import terms
from dclust.tables.categories import BETWEEN_LEVELS
from dclust.tables.features import Feature, widths
from dclust.tables.preparation.step import Lesson, Step

_MOST_DEPARTURE = 2
_FEW_VALUES = 3


@dataclass(frozen=True)
class _Factors(Step):
    @property
    @abstractmethod
    def _factors(self) -> Array: ...

    def apply(self, rows: Array, lost: Array) -> Array:
        rows *= self._factors
        return rows

    def inverted(self, rows: Array) -> Array:
        return rows / self._factors

    def sql(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(columns, self._factors, strict=True)
        return [x if factor == 1 else f"({x}) * {terms.number(factor)}" for x, factor in pairs]


@dataclass(frozen=True)
class Damping(_Factors):
    """Standardised, a column that seldom leaves one value would outweigh all else where it does.

    So a flag or a code of three values counts as a category does, and any other a little more.
    """

    heading = "Few or rare values, weighed like a category"

    dampings: Array

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        dampings = np.ones(rows.points.survey.columns)
        least, most = rows.extremes
        for column, shape in rows.shapes():
            allowed = BETWEEN_LEVELS if shape.distinct <= _FEW_VALUES else _MOST_DEPARTURE
            # The sample may have missed every row that departs.
            departure = shape.departure or most[column] - least[column]
            if departure > allowed:
                dampings[column] = allowed / departure
        return cls(dampings) if (dampings < 1).any() else None

    @property
    def _factors(self) -> Array:
        return self.dampings

    def remarks(self, undone: Callable[[Array], Array]) -> Mapping[int, str]:
        return dict.fromkeys(np.flatnonzero(self.dampings < 1).tolist(), "")


@dataclass(frozen=True)
class Weighing(_Factors):
    """The importance that the user gave to each column."""

    heading = "Importance"

    importances: Array

    @classmethod
    def check(cls, recipe: Recipe, features: Sequence[Feature]) -> None:
        names = {feature.name for feature in features}
        for name in recipe.importance or ():
            if name not in names:
                raise InputError(f"{option('importance')} names {name!r}, which is not a feature.")

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        given = rows.recipe.importance
        if not given:
            return None
        factors = [float(given.get(feature.name, 1)) for feature in rows.features]
        return cls(np.repeat(factors, widths(rows.features)))

    @property
    def _factors(self) -> Array:
        return self.importances

    def remarks(self, undone: Callable[[Array], Array]) -> Mapping[int, str]:
        columns = np.flatnonzero(self.importances != 1).tolist()
        return {column: f"{self.importances[column]:g} times" for column in columns}
