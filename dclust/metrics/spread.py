"""How far the rows of each cluster lie from its centre."""

from dataclasses import dataclass

import numpy as np

from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.stats.by_label import ExactTotals


@dataclass(frozen=True)
class Spread(Totals):
    """Totals by label. The first of each is that of noise, which the methods leave out."""

    counts: Array
    weights: ExactTotals | None
    totals: ExactTotals

    @classmethod
    def of(cls, labels: Array, values: Array, weights: Array | None, k: int) -> "Spread":
        """Total `values`, distances or their squares, by int32 `labels` with -1 for noise."""
        slots = (labels + 1).view(np.uint32)
        mass = None if weights is None else ExactTotals.of(weights, slots, k + 1)
        weighted = values if weights is None else values * weights
        return cls(count_labels(slots, k + 1), mass, ExactTotals.of(weighted, slots, k + 1))

    def mass(self) -> Array:
        return (self.weights.values() if self.weights else self.counts.astype(np.float64))[1:]

    def sums(self) -> Array:
        return self.totals.values()[1:]


def radii(sse: Array, mass: Array) -> Array:
    """Root mean squared distances. A cluster of equal rows has none, so it borrows everyone's."""
    overall = sse.sum() / mass.sum() if sse.any() else 1.0
    return np.sqrt(np.divide(sse, mass, np.full(len(sse), overall), where=sse > 0))
