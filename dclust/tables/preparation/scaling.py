"""Put the columns on one scale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import numpy as np

from dclust.engine.blocks import Block
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.columnwise import rescale
from dclust.limits import SMALLEST_RANGE
from dclust.options.table import AUTO
from dclust.spelling import option
from dclust.sql import terms
from dclust.stats.moments import Moments
from dclust.stats.quantiles import View, quantiles
from dclust.tables.categories import BETWEEN_LEVELS
from dclust.tables.feature_kinds import PlaceholderFeature
from dclust.tables.features import Feature, by_column, feature_at, indicator_columns, starts
from dclust.tables.lists import ListFeature
from dclust.tables.preparation.capping import DEVIATIONS, Capping
from dclust.tables.preparation.step import Lesson, Step

_FEW_MISSING = 0.2
"""Up to this share, filled values count in a deviation. From twice that, they do not."""
_LEAST_PLACES = 16
_ALIKE = 5
"""No place of a vector varies more than this many times as much as most do."""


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
        # Scaled, a rare level would outweigh all else.
        one_hot = indicator_columns(rows.features)
        measured = np.flatnonzero(~one_hot | bool(pca))
        moments = cache(lambda: rows.points.reduce(partial(_moments, rows.earlier, measured)))
        offsets, spreads = _offsets_and_spreads(rows, moments)
        divisors = np.where(one_hot | rows.is_constant | (spreads == 0), 1, spreads)
        if scale == AUTO:
            if _is_one_vector(rows, spreads) and not pca:
                return None
            divisors = _adjusted(rows, divisors, offsets, spreads)
        if pca:  # principal axes pass through the mean
            return cls(moments().means(), divisors)
        return cls(np.where(one_hot, 0, offsets), divisors)

    def apply(self, rows: Array, lost: Array) -> Array:
        rescale(rows, self.offsets, self.divisors)
        return rows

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
        least, most = rows.extremes
        return least, most - least
    offsets = moments().means()
    spreads = moments().deviations()
    if rows.recipe.scale == "robust":
        low, offsets, high = quantiles(
            rows.points, [0.25, 0.5, 0.75], rows.earlier, sample=rows.sample
        )
        spreads = np.where(high > low, high - low, spreads)
    _require_measurable(rows, spreads)
    return offsets, spreads


def _is_one_vector(rows: Lesson, deviations: Array) -> bool:
    """Whether the only feature is a vector, whose distances are then left as they are."""
    first, *others = rows.features
    return not others and _is_vector(first, deviations)


def _is_vector(feature: Feature, deviations: Array) -> bool:
    """A list may also be a row of unlike measures, which must be standardised one by one."""
    if not isinstance(feature, ListFeature) or feature.width < _LEAST_PLACES:
        return False
    return bool(0 < deviations.max() <= _ALIKE * np.median(deviations))


def _adjusted(rows: Lesson, standard: Array, means: Array, spreads: Array) -> Array:
    """The divisors of automatic scaling, from the `standard` ones."""
    # Filled values lie in the middle, and would make the few real ones count for much more.
    missing = rows.ranges.missing / rows.points.survey.rows
    present = 1 - missing * ((missing - _FEW_MISSING) / _FEW_MISSING).clip(0, 1)
    divisors = standard / np.sqrt(np.where(rows.open_to_shaping, present, 1))
    is_flag = indicator_columns(rows.features) & by_column(rows.features, _has_placeholders)
    divisors[is_flag] = 1 / BETWEEN_LEVELS
    for feature, first in zip(rows.features, starts(rows.features), strict=True):
        places = slice(first, first + feature.width)
        if _is_vector(feature, spreads[places]):  # one divisor keeps its shape
            divisors[places] = np.sqrt(np.mean(spreads[places] * spreads[places]))
    for step in rows.earlier.steps:
        if isinstance(step, Capping):  # or clipping would only stretch the rest out again
            nearer_limit = np.minimum(step.ceilings - means, means - step.floors)
            divisors = np.maximum(divisors, np.where(step.is_capped, nearer_limit / DEVIATIONS, 0))
    return divisors


def _has_placeholders(feature: Feature) -> bool:
    return isinstance(feature, PlaceholderFeature)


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


def _moments(view: View, columns: Array, block: Block) -> Moments:
    return Moments.of(block.rows, block.weights, view, columns)
