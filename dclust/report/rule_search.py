"""Search labelled rows for a short rule for one label, or for a small tree that gives all.

scikit-learn has such a tree, but takes far longer to import than this takes to run.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.cuts import Cuts
from dclust.results.rules import Condition, Conditions, LabelRule

MOST_CONDITIONS = 4
_WORTH_A_CONDITION = 0.01
_WORTH_A_DIGIT = 0.003
_WORTH_A_NEGATION = 0.005
"""Gains in the F-score; or for a tree, as a share of the best gain."""
_REVISIONS = 2
_FLOAT32_ROUNDING = 2e-7


class RuleSearch:
    """`fills` has, for each column, what stands in its rows for a missing value.

    A column that `is_level` says whether a row has one level of a category.
    """

    def __init__(self, cuts: Cuts, fills: Array, is_level: Array) -> None:
        self._cuts = cuts
        self._rows = cuts.columns.T
        self._fills = fills
        self._is_level = is_level

    def rule(self, label: int) -> LabelRule:
        """Add the best condition until none is worth it. Then choose each anew, given the rest."""
        conditions: Conditions = ()
        for _ in range(_REVISIONS):
            before = conditions
            while len(conditions) < MOST_CONDITIONS and (best := self._best(conditions, label)):
                conditions = (*conditions, best)
            if conditions == before or len(conditions) < 2:
                break
            for old in tuple(conditions):
                conditions = self._revised(conditions, old, label)
        return LabelRule(_ranges_together(conditions), label)

    def cases(self, leaves: int) -> tuple[LabelRule, ...]:
        """A tree of so many `leaves`, grown best first, as rules of which the first match wins."""
        root = self._node(np.ones(len(self._rows), bool))
        tips = [root]
        cases = tuple(root.cases())
        # A cut that gives both sides one label makes no leaf, but may lead to cuts that do.
        for _ in range(2 * leaves):
            node = max(tips, key=lambda tip: tip.gain)
            if node.test is None:
                break
            passes = node.test.holds(self._rows)
            node.sides = self._node(node.inside & passes), self._node(node.inside & ~passes)
            tips.remove(node)
            tips += node.sides
            grown = _without_needless(list(root.cases()))
            if len(grown) > leaves:
                break
            cases = grown
        return cases

    def _best(self, others: Conditions, label: int) -> Condition | None:
        inside = LabelRule(others, label).holds(self._rows)
        if np.count_nonzero(inside) < 2:
            return None
        scores = self._cuts.f_scores(inside, label)
        tops = scores.max(axis=2)
        tops[0, self._is_level] -= _WORTH_A_NEGATION
        side, column = map(int, np.unravel_index(tops.argmax(), tops.shape))
        curve = scores[side, column]
        needed = _WORTH_A_CONDITION if others else 0
        gain = curve.max() - self._cuts.f_score(inside, label)
        if gain <= needed:
            return None
        slack = min(_WORTH_A_DIGIT, gain / 2)
        threshold = _round_threshold(self._cuts.values(column, inside), curve, slack)
        is_above = bool(side)
        takes_missing = bool(self._fills[column] > threshold) == is_above
        return Condition(column, threshold, is_above, takes_missing=takes_missing)

    def _revised(self, conditions: Conditions, old: Condition, label: int) -> Conditions:
        at = conditions.index(old)
        best = self._best((*conditions[:at], *conditions[at + 1 :]), label)
        if best is None:
            return (*conditions[:at], *conditions[at + 1 :])
        return (*conditions[:at], best, *conditions[at + 1 :])

    def _node(self, inside: Array) -> "_Node":
        totals = self._cuts.totals(inside)
        node = _Node(inside, label=int(totals.argmax()))
        if np.count_nonzero(totals) < 2:
            return node
        gains = self._cuts.gini_gains(inside)
        column = int(gains.max(axis=1).argmax())
        gain = float(gains[column].max())
        if gain <= 0:
            return node
        values = self._cuts.values(column, inside)
        threshold = _round_threshold(values, gains[column], _WORTH_A_DIGIT * gain)
        # A missing value fails every test, and so goes the way that the model's filled one does.
        test = Condition(column, threshold, is_above=bool(self._fills[column] <= threshold))
        return replace(node, test=test, gain=gain)


@dataclass(eq=False)
class _Node:
    """Once it is cut, its `sides` are the rows that pass the `test`, and the others."""

    inside: Array
    label: int
    test: Condition | None = None
    gain: float = 0
    sides: tuple["_Node", ...] = ()

    def cases(self) -> Iterator[LabelRule]:
        """No case need rule out the rows that an earlier one has taken."""
        if not self.sides or self.test is None:
            yield LabelRule((), self.label)
            return
        passing, others = (list(side.cases()) for side in self.sides)
        if len({case.label for case in (*passing, *others)}) > 1:
            for case in passing:
                yield LabelRule(_with(self.test, case.conditions), case.label)
        yield from others


def _without_needless(cases: Sequence[LabelRule]) -> tuple[LabelRule, ...]:
    """A case is needless if the next one takes all its rows, and gives them the same label."""
    kept = [cases[-1]]
    for case in reversed(cases[:-1]):
        following = kept[-1]
        if case.label != following.label or not set(following.conditions) <= set(case.conditions):
            kept.append(case)
    return tuple(reversed(kept))


def _ranges_together(conditions: Conditions) -> Conditions:
    """The two ends of a range side by side, the lower first."""
    columns = [each.column for each in conditions]
    return tuple(sorted(conditions, key=lambda c: (columns.index(c.column), not c.is_above)))


def _with(test: Condition, later: Conditions) -> Conditions:
    """A later test of the same column, in the same direction, is the tighter one."""
    is_implied = any((each.column, each.is_above) == (test.column, test.is_above) for each in later)
    return later if is_implied else (test, *later)


def _round_threshold(values: Array, scores: Array, slack: float) -> float:
    """The shortest number that cuts the rising `values` within `slack` of the best score."""
    best = int(scores.argmax())
    low, high = values[best : best + 2].tolist()
    middle = low / 2 + high / 2
    candidates = [0.0]
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for digits in range(-top, min(15 - top, 300)):
        nearest = round(middle, digits)
        beyond = round(nearest + math.copysign(10.0**-digits, middle - nearest), digits)
        candidates += [nearest, beyond]
    for candidate in candidates:
        at = int(np.searchsorted(values, candidate, "right")) - 1
        if not (0 <= at < len(scores) and scores[at] >= scores[best] - slack):
            continue
        # A float32 of 0.3 is above 0.3 to one engine, and equal to it to another.
        apart = np.abs(values[at : at + 2] - candidate)
        if not ((apart > 0) & (apart < _FLOAT32_ROUNDING * abs(candidate))).any():
            return candidate + 0.0
    return float(low if high - low < 2 * _FLOAT32_ROUNDING * abs(middle) else middle)
