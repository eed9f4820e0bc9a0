"""Categories and flags among the columns, as the choice of k must see them.

Each combination of their levels is a cell of equal values, with nothing between it and the next.
Every score takes such cells for perfect clusters, even if the levels were dealt out at random.
"""

from dataclasses import dataclass

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.choosing_k.ranges import HANDY
from dclust.methods.resampling import best_overlaps

_FEW_VALUES = 3
_NOTABLE = 0.05
"""Columns with a smaller share of the variance between them shape no cluster."""
_NUMBERS_LEAD = 0.3
_CELLS_PER_CLUSTER = 3
_SAME_CLUSTERS = 0.8
"""As a mean Jaccard overlap."""


@dataclass(frozen=True)
class Levels:
    sample: LocalPoints
    cells: int
    numbers: LocalPoints | None
    """The other columns, if there are enough of them to have clusters of their own."""

    @classmethod
    def of(cls, sample: LocalPoints) -> "Levels | None":
        rows = sample.rows
        changes = np.count_nonzero(np.diff(np.sort(rows, axis=0), axis=0), axis=0)
        is_level = changes < _FEW_VALUES
        centered = rows - np.average(rows, axis=0, weights=sample.masses)
        variances = np.average(centered * centered, axis=0, weights=sample.masses)
        if variances[is_level].sum() <= _NOTABLE * variances.sum():
            return None
        numbers = None
        if (~is_level).sum() > 1 and variances[~is_level].sum() > _NUMBERS_LEAD * variances.sum():
            numbers = LocalPoints(rows[:, ~is_level], sample.weights, HANDY[-1])
        return cls(sample, cells=count_distinct(rows[:, is_level]), numbers=numbers)

    def are_mere_cells(self, k: int) -> bool:
        """Whether so many clusters may be nothing but cells. A handful of those will do."""
        return k > HANDY[-1] and self.cells < _CELLS_PER_CLUSTER * k

    def agree(self, of_numbers: Array, of_all: Array) -> bool:
        """Whether these centres of the numbers part the rows as those of all columns do."""
        assert self.numbers is not None
        own = Centroids(of_numbers).nearest(self.numbers.rows)[0]
        other = Centroids(of_all).nearest(self.sample.rows)[0]
        return bool(best_overlaps(own, other, len(of_all)).mean() > _SAME_CLUSTERS)


def count_distinct(rows: Array) -> int:
    rows = np.ascontiguousarray(rows + 0.0)  # -0.0 becomes 0.0
    return len(np.unique(rows.view(f"V{rows[0].nbytes}")))
