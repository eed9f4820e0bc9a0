"""Look at the features once they are numbers: drop idle ones and keys, and flag placeholders."""

from dataclasses import dataclass, fields, replace

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.stats.column_ranges import ColumnRanges
from dclust.tables.feature_kinds import NumberFeature, PlaceholderFeature
from dclust.tables.features import Feature, by_column, starts
from dclust.tables.inference.naming import is_measure_name
from dclust.tables.inference.placeholders import placeholders_in
from dclust.tables.inference.reasons import CONSTANT, EMPTY, ROW_COUNTER
from dclust.tables.inference.roles import Roles
from dclust.tables.table import Table

LEAST_ROWS = 50
"""Fewer rows show no shape."""
_FEW_BLANKS = 0.1
_EXPECTED_REPEATS = 30
_KEY_DIGITS = 8
_FLAT = 2.4
"""Evenly spread values span 1.9 times their middle half, and bell-shaped ones 3 times."""
_LEAST_KEY = 1000
_LAST_YEAR = 2200
"""Smaller numbers that never repeat may be ranks or years."""


@dataclass(frozen=True)
class Review:
    """`ranges` and `sample` are of the features of `roles`."""

    table: Table
    roles: Roles
    ranges: ColumnRanges
    sample: Array

    def outcome(self, *, keep_constants: bool, is_automatic: bool) -> Roles:
        """Placeholders and ticked boxes are looked for only under automatic scaling."""
        roles = self.roles
        is_constant = constant_columns(self.table, roles, self.ranges)
        features = []
        reasons = {}
        keys = list(roles.keys)
        for feature, first in zip(roles.features, starts(roles.features), strict=True):
            here = slice(first, first + feature.width)
            may_vary_later = keep_constants and not feature.is_one_hot
            is_idle = bool(is_constant[here].all()) and not may_vary_later
            if is_automatic and self._is_a_box(feature, first):
                features.append(replace(feature, blank_is_no=True))
            elif why := self._why_idle(feature, here, is_idle):
                reasons[feature.name] = why
            elif self._is_a_key(feature, first):
                reasons[feature.name] = "a key, by its values"
                keys.append(feature.name)
            else:
                features.append(
                    self._with_placeholders(feature, first) if is_automatic else feature
                )
        left_out = {**roles.left_out, **reasons}
        return replace(roles, features=tuple(features), left_out=left_out, keys=keys)

    def _is_a_box(self, feature: Feature, column: int) -> bool:
        """Whether it has one text or a 1 in some rows, and nothing in the others."""
        if feature.width > 1 or self.table.rows < LEAST_ROWS:
            return False
        if self.roles.held or self.table.schema[feature.name].absent_from:
            return False  # its blanks are then more likely a gap in the load
        is_tick = self.ranges.least[column] == self.ranges.most[column] == 1
        return bool(is_tick and self.ranges.missing[column] > _FEW_BLANKS * self.table.rows)

    def _why_idle(self, feature: Feature, here: slice, is_constant: bool) -> str | None:
        name = feature.name
        if self._is_empty(feature, here):
            if name in self.roles.named:
                raise InputError(f"Column {name!r} is empty, so it cannot be a feature.")
            return EMPTY
        if name in self.roles.named:
            return None
        if is_constant and self.table.rows > 1:
            return CONSTANT
        return ROW_COUNTER if self.ranges.counts_rows[here].all() else None

    def _is_a_key(self, feature: Feature, column: int) -> bool:
        name = feature.name
        if name in self.roles.named or not self._is_open_to_doubt(feature):
            return False
        least, most = self.ranges.least[column], self.ranges.most[column]
        if least < 0 or least % 1 or most % 1 or most <= _LAST_YEAR or is_measure_name(name):
            return False
        return _look_like_keys(self._values(column))

    def _is_empty(self, feature: Feature, here: slice) -> bool:
        is_empty = self.ranges.missing[here] == self.table.rows
        return bool((is_empty & np.logical_not(feature.optional)).any())

    def _with_placeholders(self, feature: Feature, column: int) -> Feature:
        if not self._is_open_to_doubt(feature):
            return feature
        if placeholders := placeholders_in(self._values(column)):
            known = {each.name: getattr(feature, each.name) for each in fields(feature)}
            return PlaceholderFeature(**known, placeholders=tuple(placeholders))
        return feature

    def _is_open_to_doubt(self, feature: Feature) -> bool:
        is_settled = feature.name in self.roles.as_is or feature.name in self.roles.held
        return type(feature) is NumberFeature and not is_settled and self.table.rows >= LEAST_ROWS

    def _values(self, column: int) -> Array:
        values = self.sample[:, column].astype(np.float64)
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
    if distinct[0] < _LEAST_KEY:
        return False
    digits = [len(f"{distinct[at]:.0f}") for at in (len(distinct) // 50, -1)]
    are_rounded = (distinct % 10 == 0).mean() > 0.5
    least, low, high, most = np.quantile(distinct, [0.02, 0.25, 0.75, 0.98], method="lower")
    has_tails = most - least > _FLAT * (high - low)
    if digits[0] == digits[1] >= _KEY_DIGITS and not (are_rounded or has_tails):
        return True
    # Half of the rows lie between the quartiles, where this many pairs would be equal by chance.
    expected_repeats = len(values) ** 2 / 8 / (high - low + 1)
    return bool(len(distinct) == len(values) and expected_repeats > _EXPECTED_REPEATS)
