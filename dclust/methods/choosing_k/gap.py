"""The gap statistic (Tibshirani, Walther and Hastie 2001): how much better than noise rows fit."""

import math

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.moves import settled
from dclust.methods.choosing_k.ladder import STOP, Ladder
from dclust.methods.seeding.coreset import sample_of

_REFERENCES = 4
_LEAST_STEPS = 3


class Gap:
    """Compares `size` of a sample's rows with as many uniform ones."""

    def __init__(self, sample: LocalPoints, size: int, random: RandomStream) -> None:
        self._rows = smoothed(sample_of(sample, size, 8, random.of("few")), random.of("steps"))
        self._references = [
            Ladder(points, random.of("reference", number))
            for number, points in enumerate(_references(self._rows, random.of("uniform")))
        ]
        self._reference_costs: dict[int, list[float]] = {}

    def at(self, centers: Array) -> tuple[float | None, float | None]:
        """The gap and its error, s_k, unless a cost is 0. No new k may be under an earlier one."""
        k = len(centers)
        if k not in self._reference_costs:
            self._reference_costs[k] = [each.climb(k, breaths=0).sse for each in self._references]
        costs = self._reference_costs[k]
        sse = settled(self._rows, centers, STOP).sse
        if not sse or not all(costs):
            return None, None
        logs = np.log(costs) - math.log(sse)
        return float(logs.mean()), float(logs.std() * math.sqrt(1 + 1 / len(logs)))


def _references(sample: LocalPoints, random: RandomStream) -> list[LocalPoints]:
    """Rows of the same weights, uniform in the sample's box along its principal axes."""
    rows = sample.rows - np.average(sample.rows, axis=0, weights=sample.weights)
    step = math.ceil(len(rows) * rows.shape[1] ** 2 / 2**31)  # to bound the work on wide rows
    axes = np.linalg.svd((rows * np.sqrt(sample.masses)[:, None])[::step], full_matrices=False)[2]
    widths = np.ptp(rows @ axes.T, axis=0)
    boxes = (random.of(n).uniform(len(rows) * len(widths)) for n in range(_REFERENCES))
    return [LocalPoints(box.reshape(len(rows), -1) * widths, sample.weights, 8) for box in boxes]


def smoothed(sample: LocalPoints, random: RandomStream) -> LocalPoints:
    """The rows that have weight, with counts and ratings spread evenly over their steps.

    Else every whole number would pass for a perfect cluster. Flags are left as they are.
    """
    weighted = sample.masses > 0
    rows = sample.rows[weighted]
    weights = None if sample.weights is None else sample.masses[weighted]
    differences = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.where(differences > 0, differences, np.inf).min(axis=0, initial=np.inf)
    steps[np.count_nonzero(differences, axis=0) < _LEAST_STEPS] = 0
    noise = (random.uniform(rows.size).reshape(rows.shape) - 0.5) * steps
    return LocalPoints(rows + noise, weights, 32)
