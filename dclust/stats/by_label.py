"""A total for each label: quick and rounded, or exact."""

from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.extent import Extent
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import bins_as_floats, bins_by_label, carried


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
    """A total for each label, of values with no known bound. Slower than `LabelTotals`."""

    bins: Array

    @classmethod
    def of(cls, values: Array, labels: Array, k: int) -> "ExactTotals":
        return cls(bins_by_label(values, labels, k))

    def merge(self, other: "ExactTotals") -> "ExactTotals":
        return ExactTotals(carried(self.bins + other.bins))

    def values(self) -> Array:
        return bins_as_floats(self.bins)
