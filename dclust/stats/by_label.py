"""A total for each label: quick and rounded, or exact."""

from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.extent import Extent
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import bins_as_floats, bins_by_label, carried, span_of


@dataclass(frozen=True)
class LabelTotals:
    """A total for each label, of values that `limbs` bound."""

    limbs: Limbs
    sums: Sums

    @classmethod
    def of(cls, values: Array, labels: Array, k: int, limbs: Limbs) -> "LabelTotals":
        return cls(limbs, Sums.of(values.reshape(-1, 1), None, labels, k, limbs))

    def merge(self, other: "LabelTotals") -> "LabelTotals":
        return LabelTotals(self.limbs, self.sums.merge(other.sums))

    def values(self) -> Array:
        means, _ = self.sums.means(self.limbs)
        return np.nan_to_num(means[:, 0]) * self.sums.counts


def limbs_up_to(largest: float, rows: int) -> Limbs:
    """Limbs for values that were not surveyed: each is rounded to about 1e-20 of `largest`."""
    return Limbs.fitting(rows, Extent(largest, largest, 66), None)


@dataclass(frozen=True)
class ExactTotals:
    """A total for each label, of values with no known bound. Slower than `LabelTotals`.

    Of all the bins, it has those in `span`.
    """

    bins: Array
    span: range

    @classmethod
    def of(cls, values: Array, labels: Array, k: int) -> "ExactTotals":
        span = span_of(values)
        return cls(bins_by_label(values, labels, k, span), span)

    def merge(self, other: "ExactTotals") -> "ExactTotals":
        if not (self.span and other.span):
            return self if self.span else other
        span = range(min(self.span.start, other.span.start), max(self.span.stop, other.span.stop))
        bins = np.zeros((len(self.bins), len(span)), np.int64)
        for part in (self, other):
            bins[:, part.span.start - span.start : part.span.stop - span.start] += part.bins
        return ExactTotals(carried(bins), span)

    def values(self) -> Array:
        return bins_as_floats(self.bins, self.span)
