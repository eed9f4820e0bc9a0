"""Which rows of each cluster the profile is made from: those with the lowest random keys."""

from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.metrics.spread import Spread
from dclust.results.model import TableModel
from dclust.stats.row_sample import ample_share
from dclust.stats.strata import Strata, ranks_within
from dclust.tables.features import held_width

_SAMPLE_VALUES = 2**19
_LEAST_SAMPLED = 2000
_MOST_VALUES = 2**21
_MOST_SAMPLED = 50_000
_ENOUGH = 500
_TYPICAL_ROWS = 3


@dataclass(frozen=True)
class Sampling:
    """A cluster gives at most `quota` rows. Beyond its first few hundred, none is over `cap`."""

    quota: int = 1
    sizes: Array | None = None
    """Of the clusters and then of the noise, if they are known beforehand."""
    cap: float = 1.0
    typical: int = _TYPICAL_ROWS
    """How many of the rows nearest to each centre are kept as examples."""

    @classmethod
    def for_profile(cls, model: TableModel, rows: int, spread: Spread | None) -> "Sampling":
        """The `spread` of these very rows makes their sample quicker to draw."""
        k = len(model.cluster_ids)
        width = held_width(model.preparation.features)
        if_wide = min(_LEAST_SAMPLED, _MOST_VALUES // width)
        budget = min(_MOST_SAMPLED, max(if_wide, _SAMPLE_VALUES // width))
        least = max(1, min(25, 4 * budget // k))  # many clusters get a larger sample
        quota = rows if rows <= budget else max(least, budget // k)
        typical = _TYPICAL_ROWS if _TYPICAL_ROWS * k <= budget else 1
        if spread is None:  # or every piece would have to give a full quota
            return cls(quota, cap=min(1.0, 2 * budget / rows), typical=typical)
        return cls(quota, sizes=np.roll(spread.counts, -1), typical=typical)

    def bars(self, strata: Array, count: int) -> Array:
        """For each of a piece's `strata`, a key above which a row is all but sure to be left."""
        if self.sizes is not None:
            return ample_share(self.quota, self.sizes)
        return ample_share(min(self.quota, _ENOUGH), count_labels(strata, count)).clip(self.cap)

    def trimmed(self, sample: Strata) -> Strata:
        """Without the rows that only some splits of the table would give."""
        if self.cap == 1:
            return sample
        sample = sample.in_order()
        is_sure = (sample.keys <= self.cap) | (ranks_within(sample.labels) < _ENOUGH)
        return sample.at(np.flatnonzero(is_sure))
