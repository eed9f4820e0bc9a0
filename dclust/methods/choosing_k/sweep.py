"""Score k-means at one k after another on a sample, each fit growing out of the one before."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.assign import cell_means, label
from dclust.methods.centroid.lloyd import StopRule, converge
from dclust.methods.centroid.moves import Solution, grown, pruned
from dclust.metrics.dispersion import calinski_harabasz
from dclust.metrics.silhouettes import silhouette_of

_REFERENCES = 4
_STOP = StopRule(30, 1e-3)
_SILHOUETTE_ROWS = 2000
_LEAST_STEPS = 3
_TINY = 0.05
"""Of an even share of the weight."""


@dataclass(frozen=True)
class Trial:
    """`sse` is scaled to all rows. `tiny` counts the clusters that have almost no weight.

    `gap` is that of Tibshirani, Walther and Hastie (2001), and `gap_error` their s_k.
    """

    k: int
    sse: float
    silhouette: float | None
    calinski_harabasz: float | None
    gap: float | None
    gap_error: float | None
    smallest_share: float
    tiny: int


class Ladder:
    """k-means on some points at ever larger k."""

    def __init__(self, points: LocalPoints, random: RandomStream) -> None:
        self.points, self._chance = points, random
        self.now = self._settled(points.rows[:1].astype(np.float64))

    def climb(self, k: int, breaths: int) -> Solution:
        """A solution with k centres, or with one for each distinct row if those are fewer."""
        while self.now.sse and (have := len(self.now.centers)) < k:
            self.now = self._grown(k - have, 0.05, have)
            if len(self.now.centers) == have:
                break
        for breath in range(breaths if len(self.now.centers) == k > 1 and self.now.sse else 0):
            inhaled = self._grown(2 + k // 8, 0.5, k, breath)
            exhaled = self._settled(pruned(self.points, inhaled, k))
            if exhaled.sse < self.now.sse and len(exhaled.centers) == k:
                self.now = exhaled
        return self.now

    def _grown(self, extra: int, step: float, *purpose: int) -> Solution:
        return self._settled(grown(self.points, self.now, extra, self._chance.of(*purpose), step))

    def _settled(self, centers: Array) -> Solution:
        step = converge(self.points, centers, _STOP)
        return Solution(step.centers, step.record.sse or 0.0)


class Sweep:
    """`sample` stands for a table of `rows` rows. Call `trial` with k rising."""

    def __init__(self, sample: LocalPoints, rows: float, random: RandomStream) -> None:
        self._rows, self._chance = rows, random
        self.ladder = Ladder(sample, random.of("data"))
        self._references = [
            Ladder(points, random.of("reference", number))
            for number, points in enumerate(_references(sample, random.of("uniform")))
        ]

    def trial(self, k: int) -> Trial | None:
        """None if the rows are too few for k clusters."""
        sample, found = self.ladder.points, self.ladder.climb(k, breaths=1)
        if len(found.centers) < k:
            return None
        means, mass, sse = cell_means(sample, found.centers)
        shares = mass / mass.sum()
        silhouette = index = gap = error = None
        if k > 1:
            budget, labeller = max(_SILHOUETTE_ROWS, 8 * k), partial(_labels, found.centers)
            scored = silhouette_of(
                sample, labeller, k, self._chance, budget, folds=0, repeats=False
            )
            silhouette = scored.score if scored else None
            index = calinski_harabasz(np.nan_to_num(means), mass, sse, self._rows) if sse else None
        costs = [ladder.climb(k, breaths=0).sse for ladder in self._references]
        if sse and all(costs):
            logs = np.log(costs) - math.log(sse)
            gap = float(logs.mean())
            error = float(logs.std() * math.sqrt(1 + 1 / len(logs)))
        tiny = int((shares < _TINY / k).sum())
        return Trial(k, sse, silhouette, index, gap, error, float(shares.min()), tiny)


def _labels(centers: Array, block: Block) -> Array:
    return label(block, centers)[0].view(np.int32)


def _references(sample: LocalPoints, random: RandomStream) -> list[LocalPoints]:
    """Rows of the same weights, uniform in the sample's box along its principal axes."""
    rows = sample.rows - np.average(sample.rows, axis=0, weights=sample.weights)
    step = -(-len(rows) * rows.shape[1] ** 2 // 2**31)  # to bound the work on wide rows
    axes = np.linalg.svd((rows * np.sqrt(sample.masses)[:, None])[::step], full_matrices=False)[2]
    widths = np.ptp(rows @ axes.T, axis=0)
    boxes = (random.of(n).uniform(len(rows) * len(widths)) for n in range(_REFERENCES))
    return [LocalPoints(box.reshape(len(rows), -1) * widths, sample.weights, 8) for box in boxes]


def smoothed(sample: LocalPoints, random: RandomStream) -> LocalPoints:
    """The rows that have weight, with counts and ratings spread evenly over their steps.

    Else every whole number would pass for a perfect cluster. Flags are left as they are.
    """
    rows, weights = sample.rows[sample.masses > 0], sample.masses[sample.masses > 0]
    differences = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.where(differences > 0, differences, np.inf).min(axis=0, initial=np.inf)
    steps[np.count_nonzero(differences, axis=0) < _LEAST_STEPS] = 0
    noise = (random.uniform(rows.size).reshape(rows.shape) - 0.5) * steps
    return LocalPoints(rows + noise, None if sample.weights is None else weights, 32)
