"""The sizes and the cost of a labelling."""

from dataclasses import dataclass
from fractions import Fraction

from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.kernels.totals import exact_total


@dataclass(frozen=True)
class Tally(Totals):
    """The rows in each cluster, whatever their weight, and the exact weighted SSE."""

    sizes: Array
    cost: Fraction

    @classmethod
    def of(cls, labels: Array, squared: Array, weights: Array | None, k: int) -> "Tally":
        return cls(count_labels(labels, k), exact_total(squared, weights))

    @property
    def sse(self) -> float:
        return float(self.cost)
