"""A total for each label, and the best row of each."""

from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import lowest_by_label
from dclust.kernels.extent import Extent
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import bins_as_floats, bins_by_label, carried


@dataclass(frozen=True)
class LabelTotals:
    limbs: Limbs
    sums: Sums

    @classmethod
    def of(cls, values: Array, labels: Array, k: int, limbs: Limbs) -> "LabelTotals":
        return cls(limbs, Sums.of(values.reshape(-1, 1), None, labels, k, limbs))

    def merge(self, other: "LabelTotals") -> "LabelTotals":
        return LabelTotals(self.limbs, self.sums.merge(other.sums))

    def values(self) -> Array:
        return np.nan_to_num(self.sums.means(self.limbs)[0][:, 0]) * self.sums.counts


def limbs_up_to(largest: float, rows: int) -> Limbs:
    """For values that were not surveyed: each is rounded to about 1e-20 of `largest`."""
    return Limbs.fitting(rows, Extent(largest, largest, 66), None)


@dataclass(frozen=True)
class ExactTotals:
    """Slower than `LabelTotals`, but for values of which no bound is known."""

    bins: Array

    @classmethod
    def of(cls, values: Array, labels: Array, k: int) -> "ExactTotals":
        return cls(bins_by_label(values, labels, k))

    def merge(self, other: "ExactTotals") -> "ExactTotals":
        return ExactTotals(carried(self.bins + other.bins))

    def values(self) -> Array:
        return bins_as_floats(self.bins)


@dataclass(frozen=True)
class LabelPicks:
    """For each label, the row with the lowest key. A label with none has an infinite key."""

    keys: Array
    positions: Array
    rows: Array

    @classmethod
    def of(cls, block: Block, keys: Array, labels: Array, k: int) -> "LabelPicks":
        lowest, where = lowest_by_label(keys, labels, k)
        return cls(lowest, block.start + where, block.rows[where])

    def merge(self, other: "LabelPicks") -> "LabelPicks":
        tied = (self.keys == other.keys) & (self.positions < other.positions)
        mine = (self.keys < other.keys) | tied
        return LabelPicks(
            np.where(mine, self.keys, other.keys),
            np.where(mine, self.positions, other.positions),
            np.where(mine[:, None], self.rows, other.rows),
        )
