"""Shorten the long tails that automatic scaling finds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.logarithms import bend, sinh
from dclust.sql import terms
from dclust.stats.shape import Shape
from dclust.tables.features import column_names
from dclust.tables.preparation.step import Lesson, Step

_SKEWED = 1.5
_LONG = 4
"""A tail reaches at least this many times the usual size. A logarithm would not bend a shorter."""
_THINNING = 1.2
_WIDEST_STEP = 3
"""Its outer 2.5% span at least the first factor, and no step in it is as wide as the second.

Else it is one or more groups that lie apart, and no tail.
"""
_FEW_VALUES = 5
"""The last of a tail, between which wide steps are usual."""


@dataclass(frozen=True)
class Bending(Step):
    """asinh(x / pivot), in the columns whose pivot is not 0.

    That is a logarithm well above the pivot, but it takes zeros and negatives, and has no unit.
    """

    heading = "Long tails, put on a log scale"

    pivots: Array

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        pivots = np.zeros(rows.points.survey.columns)
        names = column_names(rows.features)
        for column, shape in rows.shapes():
            name = names[column]
            if name in rows.pivots:
                pivots[column] = rows.pivots[name]
            elif name not in rows.recipe.log:
                pivots[column] = _pivot(shape)
        return cls(pivots) if pivots.any() else None

    def apply(self, rows: Array, lost: Array) -> Array:
        bend(rows, self.pivots)
        return rows

    def inverted(self, rows: Array) -> Array:
        bent = np.flatnonzero(self.pivots)
        rows = rows.astype(np.float64)
        rows[:, bent] = sinh(rows[:, bent]) * self.pivots[bent]
        return rows

    def sql(self, columns: Sequence[str]) -> list[str]:
        pairs = zip(columns, self.pivots, strict=True)
        return [f"ASINH({x} / {terms.number(pivot)})" if pivot else x for x, pivot in pairs]

    def bends(self, column: int) -> bool:
        return bool(self.pivots[column])

    def remarks(self, undone: Callable[[Array], Array]) -> Mapping[int, str]:
        return dict.fromkeys(np.flatnonzero(self.pivots).tolist(), "")


def _pivot(shape: Shape) -> float:
    """Half the usual size of the values that are not 0, or 0 if they have no long tail."""
    if abs(shape.skewness) <= _SKEWED:
        return 0
    sizes = np.sort(np.abs(shape.ascending[shape.ascending != 0]))
    usual, outer, outermost = np.quantile(sizes, [0.5, 0.975, 0.995], method="lower")
    if outermost <= _LONG * usual or outermost <= _THINNING * outer:
        return 0
    tail = sizes[(sizes >= usual) & (sizes <= outermost)][:-_FEW_VALUES]
    return 0 if (tail[1:] > _WIDEST_STEP * tail[:-1]).any() else float(usual / 2)
