"""Keep only the principal axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.layout import project
from dclust.limits import MOST_PCA_COLUMNS
from dclust.options.table import Recipe
from dclust.spelling import option
from dclust.sql import terms
from dclust.stats.principal_axes import principal_axes
from dclust.tables.features import Feature, widths
from dclust.tables.preparation.step import Applying, Lesson, Step


@dataclass(frozen=True)
class Projection(Step):
    """`axes` has a column for each principal axis. The rows that it takes have a mean of 0."""

    mixes_columns = True

    axes: Array

    @classmethod
    def check(cls, recipe: Recipe, features: Sequence[Feature]) -> None:
        if not recipe.pca:
            return
        width = sum(widths(features))
        if width > MOST_PCA_COLUMNS:
            raise InputError(
                f"{option('pca')} takes up to {MOST_PCA_COLUMNS:,} columns; there are {width:,}."
            )
        if recipe.pca > width:
            raise InputError(
                f"{option('pca', int(recipe.pca))} asks for more axes than the {width} columns."
            )

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        wanted = rows.recipe.pca
        if not wanted:
            return None
        ranges = rows.ranges
        extremes = np.array([ranges.least, ranges.most, np.full_like(ranges.most, np.nan)])
        reach = np.nanmax(np.abs(Applying(rows.earlier.steps)(extremes)))
        axes, shares = principal_axes(rows.points, rows.earlier, float(reach))
        count = int(wanted) if wanted >= 1 else int(np.searchsorted(np.cumsum(shares), wanted)) + 1
        return cls(np.ascontiguousarray(axes[:, :count]))

    def apply(self, rows: Array, lost: Array) -> Array:
        lost[:] = True
        return project(rows, self.axes)

    def inverted(self, rows: Array) -> Array:
        return project(rows, self.axes.T)

    def sql(self, columns: Sequence[str]) -> list[str]:
        projected = []
        for axis in self.axes.T:
            pairs = zip(columns, axis, strict=True)
            projected.append(terms.total([f"{x} * {terms.number(share)}" for x, share in pairs]))
        return projected

    def width_after(self, width: int) -> int:
        return self.axes.shape[1]
