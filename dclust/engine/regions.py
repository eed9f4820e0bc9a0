"""Cut space into boxes of about equal load, and find the boxes that each row is in or near."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array

_WORTHWHILE = 0.9
"""For the larger side's share of the rows, plus half the share that both sides get."""


@dataclass(frozen=True)
class Regions:
    """Boxes `first` to `first + count`. Unless it is one, `column` is cut at `value`."""

    first: int
    count: int = 1
    column: int = 0
    value: float = 0.0
    sides: tuple["Regions", ...] = ()

    @classmethod
    def of(cls, sample: Array, most: float, halo: float, first: int = 0) -> "Regions":
        """Cut until a box and its halo have `most` sampled rows, or a cut gains too little."""
        if len(sample) <= max(1, most):
            return cls(first)
        # Equal rows at the median stay together, so a cut clear of them on either side is tried.
        middle = np.quantile(sample, 0.5, axis=0, method="higher").astype(np.float64)
        cuts = (middle + halo * np.array([0, 1.01, -1.01])[:, None])[:, None]
        lower, upper = (sample < cuts + halo).mean(axis=1), (sample >= cuts - halo).mean(axis=1)
        loads = np.maximum(lower, upper) + (lower + upper - 1) / 2
        way, column = np.unravel_index(loads.argmin(), loads.shape)
        if loads[way, column] >= _WORTHWHILE:
            return cls(first)
        value, along = float(cuts[way, 0, column]), sample[:, column].astype(np.float64)
        left = cls.of(sample[along < value + halo], most, halo, first)
        right = cls.of(sample[along >= value - halo], most, halo, first + left.count)
        return cls(first, left.count + right.count, int(column), value, (left, right))

    def route(self, rows: Array, halo: float) -> Iterator[tuple[int, Array, Array]]:
        """Each box, the rows within `halo` of it in every column, and how far out each one is.

        That is below 0 for a row that is inside, as it is of exactly one box.
        """
        return self._route(rows, np.arange(len(rows)), np.full(len(rows), -1.0), halo)

    def _route(
        self, rows: Array, at: Array, out: Array, halo: float
    ) -> Iterator[tuple[int, Array, Array]]:
        if not self.sides:
            yield self.first, at, out
            return
        past = rows[at, self.column].astype(np.float64) - self.value
        for side, beyond in zip(self.sides, (past, np.where(past == 0, -1, -past)), strict=True):
            if (near := beyond <= halo).any():
                yield from side._route(rows, at[near], np.maximum(out, beyond)[near], halo)
