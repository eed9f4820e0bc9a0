"""The loops behind distances other than the Euclidean, and the swap test of k-medoids."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel

SUM, LARGEST, POWERS, PRODUCT = range(4)


@kernel
def _fold(rows: Array, columns: Array, how: int, p: float, units: Array, out: Array) -> None:
    for row in range(len(rows)):
        totals = out[row]
        for column in range(len(columns)):
            x, values = np.float64(rows[row, column]), columns[column]
            if how == SUM:
                for i in range(len(totals)):
                    totals[i] += abs(x - values[i])
            elif how == LARGEST:
                for i in range(len(totals)):
                    apart = abs(x - values[i])
                    totals[i] = apart if apart > totals[i] else totals[i]
            elif how == POWERS:
                for i in range(len(totals)):
                    totals[i] += (abs(x - values[i]) / units[row, i]) ** p
            else:
                for i in range(len(totals)):
                    totals[i] += x * values[i]


def fold(rows: Array, targets: Array, how: int, p: float = 1, units: Array | None = None) -> Array:
    """Rows by targets, in column order. POWERS are of the differences over `units`."""
    out, units = np.zeros((len(rows), len(targets))), np.empty((0, 0)) if units is None else units
    _fold(frozen(rows), frozen(targets.T, np.float64), how, float(p), frozen(units), out)
    return out


@kernel
def _first_swap(
    distances: Array, weights: Array, labels: Array, first: Array, second: Array, least: float,
    changes: Array,
) -> tuple[int, int]:  # fmt: skip
    for candidate in range(len(distances)):
        shared = 0.0
        for medoid in range(len(changes)):
            changes[medoid] = 0.0
        for row in range(len(weights)):
            apart = distances[candidate, row]
            shared += weights[row] * min(apart - first[row], 0.0)
            changes[labels[row]] += weights[row] * max(min(apart, second[row]) - first[row], 0.0)
        best = 0
        for medoid in range(len(changes)):
            best = medoid if changes[medoid] < changes[best] else best
        if shared + changes[best] < -least:
            return candidate, best
    return -1, -1


def first_swap(
    distances: Array, weights: Array, labels: Array, first: Array, second: Array, k: int,
    least: float,
) -> tuple[int, int]:  # fmt: skip
    """The first candidate that saves over `least` in place of some medoid, and that medoid.

    `distances` is candidates by rows; `first` and `second` are to each row's two nearest medoids.
    One look at the rows prices all k swaps (Schubert and Rousseeuw 2021). (-1, -1) if none does.
    """
    return _first_swap(frozen(distances), weights, labels, first, second, least, np.empty(k))
