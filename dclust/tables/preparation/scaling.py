"""Put the columns on one scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from dclust.engine.blocks import Block
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.layout import rescale
from dclust.limits import SMALLEST_RANGE
from dclust.spelling import option
from dclust.sql import terms
from dclust.stats.moments import Moments
from dclust.stats.quantiles import View, quantiles
from dclust.tables.features import by_column, feature_at
from dclust.tables.preparation.step import Lesson, Step


@dataclass(frozen=True)
class Scaling(Step):
    """(x - offset) / divisor"""

    offsets: Array
    divisors: Array

    @classmethod
    def learn(cls, rows: Lesson) -> Self | None:
        scale, pca = rows.recipe.scale, rows.recipe.pca
        if scale == "none" and not pca:
            return None
        moments = cache(lambda: rows.points.reduce(partial(_moments, rows.earlier)))
        offsets, spreads = _offsets_and_spreads(rows, moments)
        # Scaled, a rare level would outweigh all else.
        one_hot = by_column(rows.features, lambda feature: feature.is_one_hot)
        divisors = np.where(one_hot | (spreads == 0), 1, spreads)
        if pca:  # principal axes pass through the mean
            return cls(moments().means(), divisors)
        return cls(np.where(one_hot, 0, offsets), divisors)

    def apply(self, rows: Array) -> Array:
        out = np.empty(rows.shape)
        self.apply_into(rows, out)
        return out

    def apply_into(self, rows: Array, out: Array) -> None:
        rescale(rows, self.offsets, self.divisors, out)

    def inverted(self, rows: Array) -> Array:
        return rows * self.divisors + self.offsets

    def sql(self, columns: Sequence[str]) -> list[str]:
        return [
            f"({column} - {terms.number(offset)}) / {terms.number(divisor)}"
            for column, offset, divisor in zip(columns, self.offsets, self.divisors, strict=True)
        ]


def _offsets_and_spreads(rows: Lesson, moments: Callable[[], Moments]) -> tuple[Array, Array]:
    if rows.recipe.scale == "none":
        width = rows.points.survey.columns
        return np.zeros(width), np.ones(width)
    if rows.recipe.scale == "minmax":
        least, most = rows.earlier(np.array([rows.ranges.least, rows.ranges.most]))
        return least, most - least
    offsets = moments().means()
    spreads = moments().deviations()
    if rows.recipe.scale == "robust":
        low, offsets, high = quantiles(rows.points, [0.25, 0.5, 0.75], rows.earlier)
        spreads = np.where(high > low, high - low, spreads)
    _require_measurable(rows, spreads)
    return offsets, spreads


def _require_measurable(rows: Lesson, spreads: Array) -> None:
    """The squares of tiny values come out as 0, so their column would pass for a constant."""
    spans = rows.ranges.most - rows.ranges.least
    lost = np.flatnonzero((spreads == 0) & (spans > 0) & (spans < SMALLEST_RANGE))
    if len(lost):
        raise InputError(
            f"Column {feature_at(rows.features, lost[0]).name!r} spans only {spans[lost[0]]:g}, "
            f"under the limit of {SMALLEST_RANGE:g}. Multiply it by a large factor, "
            f"or give {option('scale', 'minmax')}."
        )


def _moments(view: View, block: Block) -> Moments:
    return Moments.of(view(block.rows), block.weights)
