"""Simple rules that stand in for a model: conditions on its features, in input units."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.sql.dialects import PLAIN, STANDARD
from dclust.tables.features import Feature, locate_column


@dataclass(frozen=True)
class Condition:
    """One of the features' numbers is above a threshold, or is not."""

    column: int
    threshold: float
    is_above: bool
    is_incomplete: bool = False
    """Whether any value of the column was missing at the fit."""
    takes_missing: bool = False

    def holds(self, raw: Array) -> Array:
        values = raw[:, self.column]
        holds = values > self.threshold if self.is_above else values <= self.threshold
        return holds | np.isnan(values) if self.takes_missing else holds

    def words(self, features: Sequence[Feature]) -> str:
        feature, index = locate_column(features, self.column)
        words = feature.test_in_words(index, self.threshold, self.is_above)
        if not self.is_incomplete or feature.is_one_hot:
            return words
        aside = feature.missing_in_words(index, self.threshold, self.is_above, self.takes_missing)
        return f"{words} ({aside})" if aside else words

    def sql(self, features: Sequence[Feature]) -> str:
        """In standard SQL, and as short as the fitted rows allow."""
        feature, index = locate_column(features, self.column)
        # To an engine, NaN is no null, and is above every number.
        may_meet_nan = (
            self.is_incomplete and feature.is_amount and (self.is_above or self.takes_missing)
        )
        dialect = STANDARD if may_meet_nan else PLAIN
        operand = feature.operand(dialect, index)
        test = feature.test_in_sql(dialect, operand, index, self.threshold, self.is_above)
        return (
            f"({test} OR {operand} IS NULL)" if self.takes_missing and self.is_incomplete else test
        )


Conditions = tuple[Condition, ...]
"""They must all hold."""


@dataclass(frozen=True)
class LabelRule:
    """Conditions for a `label`, which is the index of a cluster, or -1 for noise."""

    conditions: Conditions
    label: int

    def holds(self, raw: Array) -> Array:
        holds = np.ones(len(raw), bool)
        for condition in self.conditions:
            holds &= condition.holds(raw)
        return holds

    def state(self) -> dict[str, Any]:
        return {"label": self.label, "conditions": list(map(asdict, self.conditions))}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        conditions = tuple(Condition(**each) for each in state["conditions"])
        return cls(conditions, int(state["label"]))


@dataclass(frozen=True)
class RuleBook:
    """Two accounts of a model.

    `segments` has a rule for each cluster that had rows. Those may overlap, and leave rows out.
    Of the `cases`, the first that holds gives the label, and the last always holds. They match the
    model on the share `agreement` of the fitted rows.
    """

    segments: tuple[LabelRule, ...]
    cases: tuple[LabelRule, ...]
    agreement: float

    def state(self) -> dict[str, Any]:
        return {
            "segments": [rule.state() for rule in self.segments],
            "cases": [rule.state() for rule in self.cases],
            "agreement": self.agreement,
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls(
            segments=tuple(map(LabelRule.from_state, state["segments"])),
            cases=tuple(map(LabelRule.from_state, state["cases"])),
            agreement=float(state["agreement"]),
        )

    def is_sound(self, k: int, width: int) -> bool:
        has_labels = all(-1 <= rule.label < k for rule in (*self.segments, *self.cases))
        has_columns = all(
            each.column in range(width) and math.isfinite(each.threshold)
            for each in self._conditions()
        )
        return has_labels and has_columns and bool(self.cases)

    def _conditions(self) -> Iterator[Condition]:
        for rule in (*self.segments, *self.cases):
            yield from rule.conditions


@dataclass(frozen=True, kw_only=True)
class StatedRule:
    """A segment's rule as the summary has it.

    `precision` is the share of the rows that it picks that are in the segment, and `coverage` the
    share of the segment that it picks.
    """

    text: str
    sql: str
    precision: float
    coverage: float


def first_that_holds(cases: Sequence[LabelRule], raw: Array) -> Array:
    """Each row's label."""
    labels = np.empty(len(raw), np.int32)
    for case in reversed(cases):
        labels[case.holds(raw)] = case.label
    return labels
