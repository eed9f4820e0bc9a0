"""Look at the features once they are numbers: drop idle ones and keys, and flag placeholders."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.stats.column_ranges import ColumnRanges
from dclust.tables.feature_kinds import FlaggedFeature, NumberFeature
from dclust.tables.features import Feature, by_column, starts
from dclust.tables.inference.naming import is_measure_name
from dclust.tables.inference.placeholders import may_have_placeholders, placeholders_in
from dclust.tables.inference.roles import CONSTANT, EMPTY, ROW_COUNTER, Roles
from dclust.tables.table import Table

LEAST_ROWS = 50
"""Fewer rows show no shape."""
_KEY = "a key, by its values"
_EXPECTED_REPEATS = 30
_KEY_DIGITS = 8
_LEAST_KEY = 1000
_LAST_YEAR = 2200
"""Smaller numbers that never repeat may be ranks or years."""


@dataclass(frozen=True)
class Review:
    """`ranges` and `sample` are of the features of `roles`. The sample is drawn only if needed."""

    table: Table
    roles: Roles
    ranges: ColumnRanges
    sample: Callable[[], Array]

    def outcome(self, *, keep_constants: bool, flag_placeholders: bool) -> Roles:
        roles = self.roles
        is_constant = constant_columns(self.table, roles, self.ranges)
        features = []
        reasons = {}
        for feature, first in zip(roles.features, starts(roles.features), strict=True):
            here = slice(first, first + feature.width)
            may_vary_later = keep_constants and not feature.is_one_hot
            is_idle = bool(is_constant[here].all()) and not may_vary_later
            if why := self._why_not(feature, here, is_idle):
                reasons[feature.name] = why
            elif flag_placeholders:
                features.append(self._flagged(feature, first))
            else:
                features.append(feature)
        keys = [name for name, why in reasons.items() if why == _KEY]
        return replace(
            roles,
            features=tuple(features),
            left_out={**roles.left_out, **reasons},
            keys=(*roles.keys, *keys),
        )

    def _why_not(self, feature: Feature, here: slice, is_constant: bool) -> str | None:
        name = feature.name
        ranges = self.ranges
        if self._is_empty(feature, here):
            if name in self.roles.named:
                raise InputError(f"Column {name!r} is empty, so it cannot be a feature.")
            return EMPTY
        if name in self.roles.named:
            return None
        if is_constant and self.table.rows > 1:
            return CONSTANT
        if ranges.counts_rows[here].all():
            return ROW_COUNTER
        if self._is_open_to_doubt(feature) and not is_measure_name(name):
            is_whole = ranges.least[here.start] % 1 == ranges.most[here.start] % 1 == 0
            if is_whole and ranges.least[here.start] >= 0:
                return _KEY if _look_like_keys(self._values(here.start)) else None
        return None

    def _is_empty(self, feature: Feature, here: slice) -> bool:
        is_empty = self.ranges.missing[here] == self.table.rows
        return bool((is_empty & np.logical_not(feature.optional)).any())

    def _flagged(self, feature: Feature, column: int) -> Feature:
        if not self._is_open_to_doubt(feature):
            return feature
        if not may_have_placeholders(self.ranges.least[column], self.ranges.most[column]):
            return feature
        if placeholders := placeholders_in(self._values(column)):
            known = {each.name: getattr(feature, each.name) for each in fields(feature)}
            return FlaggedFeature(**known, placeholders=tuple(placeholders))
        return feature

    def _is_open_to_doubt(self, feature: Feature) -> bool:
        is_settled = feature.name in self.roles.as_is or feature.name in self.roles.held
        return type(feature) is NumberFeature and not is_settled and self.table.rows >= LEAST_ROWS

    def _values(self, column: int) -> Array:
        values = self.sample()[:, column].astype(np.float64)
        return values[~np.isnan(values)]


def constant_columns(table: Table, roles: Roles, ranges: ColumnRanges) -> Array:
    """Those that vary only by rounding count too, such as shares that add up to 1."""
    is_narrow = by_column(roles.features, lambda feature: table.schema[feature.name].is_float32)
    rounding = np.where(is_narrow, 2.5e-7, 4e-15) * np.abs(ranges.most)
    span = ranges.most - ranges.least
    return (span == 0) | ((span <= rounding) & (span < 0.5))


def _look_like_keys(values: Array) -> bool:
    """Whole numbers that never repeat though a measure would, or that are all equally long."""
    distinct = np.unique(values)
    if len(values) < LEAST_ROWS or len(distinct) < len(values) / 2 or (distinct % 1).any():
        return False
    if distinct[0] < _LEAST_KEY or distinct[-1] <= _LAST_YEAR:
        return False
    digits = [len(f"{distinct[at]:.0f}") for at in (len(distinct) // 50, -1)]
    are_rounded = (distinct % 10 == 0).mean() > 0.5
    if min(digits) >= _KEY_DIGITS and digits[0] == digits[1] and not are_rounded:
        return True
    # Half of the rows lie between the quartiles, where this many pairs would be equal by chance.
    low, high = distinct[[len(distinct) // 4, 3 * len(distinct) // 4]]
    expected_repeats = len(values) ** 2 / 8 / (high - low + 1)
    return bool(len(distinct) == len(values) and expected_repeats > _EXPECTED_REPEATS)
