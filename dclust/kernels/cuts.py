"""Score every way to cut some labelled rows in two at a value of one column."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine

_TOTAL_WEIGHT = 2**25
"""Whole weights of about this total keep every sum of squares exact, in any order."""


@subroutine
def _gather(order: Array, inside: Array, members: Array) -> int:
    """Put the rows that are inside into `members`, in this order. Returns their number."""
    count = 0
    for row in order:
        members[count] = row
        count += inside[row]
    return count


@kernel
def _purities(
    columns: Array,
    orders: Array,
    inside: Array,
    labels: Array,
    weights: Array,
    totals: Array,
    members: Array,
    below: Array,
    out: Array,
) -> None:
    for column in range(len(columns)):
        count = _gather(orders[column], inside, members)
        low_weight = low_squares = high_weight = high_squares = 0.0
        for label in range(len(totals)):
            below[label] = 0
            high_weight += totals[label]
            high_squares += totals[label] ** 2
        uncut = high_squares / high_weight
        for at in range(count - 1):
            row = members[at]
            label, weight = labels[row], weights[row]
            low_squares += weight * (2 * below[label] + weight)
            high_squares -= weight * (2 * (totals[label] - below[label]) - weight)
            below[label] += weight
            low_weight += weight
            high_weight -= weight
            out[column, at] = -np.inf
            if columns[column, row] < columns[column, members[at + 1]]:
                out[column, at] = low_squares / low_weight + high_squares / high_weight - uncut


@kernel
def _f_scores(
    columns: Array,
    orders: Array,
    inside: Array,
    hits: Array,
    weights: Array,
    totals: tuple[float, float, float],
    members: Array,
    out: Array,
) -> None:
    hits_inside, weight_inside, all_hits = totals
    for column in range(len(columns)):
        count = _gather(orders[column], inside, members)
        low_hits = low_weight = 0.0
        for at in range(count - 1):
            row = members[at]
            low_hits += hits[row]
            low_weight += weights[row]
            low = high = -np.inf
            if columns[column, row] < columns[column, members[at + 1]]:
                low = 2 * low_hits / (low_weight + all_hits)
                high = 2 * (hits_inside - low_hits) / (weight_inside - low_weight + all_hits)
            out[0, column, at] = low
            out[1, column, at] = high


class Cuts:
    """Rows with `labels` below `count`, and with no missing value.

    A score is that of the cut after one of the rows `inside`, in the column's order. It is minus
    infinity where the next row has the same value.
    """

    def __init__(self, rows: Array, labels: Array, weights: Array, count: int) -> None:
        self.columns = frozen(rows.T, np.float64)
        self.labels = frozen(labels, np.uint32)
        self.weights = frozen(np.ceil(weights * (_TOTAL_WEIGHT / weights.sum())))
        self._count = count
        self._orders = frozen(np.argsort(self.columns, axis=1), np.uint32)
        self._members = np.empty(len(rows) + 1, np.uint32)

    def totals(self, inside: Array) -> Array:
        """The weight of each label."""
        return np.bincount(self.labels, self.weights * inside, self._count)

    def values(self, column: int, inside: Array) -> Array:
        """In rising order."""
        order = self._orders[column]
        return self.columns[column, order[inside[order]]]

    def gini_gains(self, inside: Array) -> Array:
        """Columns by cuts: the fall in Gini impurity, times the weight."""
        out = np.empty((len(self.columns), np.count_nonzero(inside) - 1))
        totals = self.totals(inside)
        arrays = self.columns, self._orders, frozen(inside), self.labels, self.weights
        _purities(*arrays, totals, self._members, np.empty(self._count), out)
        return out

    def f_score(self, inside: Array, label: int) -> float:
        """The harmonic mean of the precision and the coverage of `inside`, for one label."""
        hits = self.weights * (self.labels == label)
        return float(2 * hits[inside].sum() / (self.weights[inside].sum() + hits.sum()))

    def f_scores(self, inside: Array, label: int) -> Array:
        """The `f_score` of the rows below each cut, and of those above: 2 by columns by cuts."""
        out = np.empty((2, len(self.columns), np.count_nonzero(inside) - 1))
        hits = self.weights * (self.labels == label)
        totals = (hits * inside).sum(), (self.weights * inside).sum(), hits.sum()
        arrays = self.columns, self._orders, frozen(inside), hits, self.weights
        _f_scores(*arrays, totals, self._members, out)
        return out
