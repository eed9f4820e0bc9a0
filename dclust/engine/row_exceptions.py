"""A few rows with a value each, to be found again by their own numbers."""

from dataclasses import dataclass, replace

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.kdtree import Tree, nearest_rows


@dataclass(frozen=True)
class Exceptions:
    """A row is taken for the nearest of `rows` within `drift`. Only the first have `values`."""

    rows: Array
    values: Array
    drift: float
    tree: Tree | None

    @classmethod
    def of(cls, drift: float, *parts: tuple[Array, Array]) -> "Exceptions":
        rows, values = map(np.concatenate, zip(*parts, strict=True))
        return cls(rows, values, drift, Tree.of(rows) if len(rows) else None)

    def neighbours(self, rows: Array) -> Array:
        """The rows that could drift close enough to be taken for an exception."""
        return np.unique(rows[self._nearest(rows, 2 * self.drift) < len(self.rows)], axis=0)

    def told_from(self, *neighbours: Array) -> "Exceptions":
        """Knowing its `neighbours` too, which come last, so that an exception wins a tie."""
        if not self.tree:
            return self
        rows = np.concatenate([self.rows, *neighbours])
        return replace(self, rows=rows, tree=Tree.of(rows))

    def correct(self, rows: Array, values: Array) -> None:
        indices = self._nearest(rows, self.drift)
        found = indices < len(self.values)
        values[found] = self.values[indices[found]]

    def _nearest(self, rows: Array, reach: float) -> Array:
        """Places among `self.rows`; their number where none is within reach."""
        if not self.tree:
            return np.zeros(len(rows), np.int64)
        return nearest_rows(self.tree, rows, 1, reach**2)[1][:, 0]
