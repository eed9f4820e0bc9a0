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
"""A cluster is tiny with under this part of an even share of the weight."""


@dataclass(frozen=True)
class Trial:
    """The scores of k-means at one k.

    `sse` is scaled to all rows. `tiny` counts the clusters that have almost no weight.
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
        self.points = points
        self._random = random
        self.now = self._settled(points.rows[:1].astype(np.float64))

    def climb(self, k: int, breaths: int) -> Solution:
        """A solution with k centres, or with one for each distinct row if those are fewer."""
        while self.now.sse and len(self.now.centers) < k:
            have = len(self.now.centers)
            self.now = self._grown(k - have, self._random.of(have), step=0.05)
            if len(self.now.centers) == have:
                break
        if k == 1 or len(self.now.centers) != k or not self.now.sse:
            return self.now
        for breath in range(breaths):
            inhaled = self._grown(2 + k // 8, self._random.of(k, breath), step=0.5)
            exhaled = self._settled(pruned(self.points, inhaled, k))
            if exhaled.sse < self.now.sse and len(exhaled.centers) == k:
                self.now = exhaled
        return self.now

    def _grown(self, extra: int, random: RandomStream, step: float) -> Solution:
        return self._settled(grown(self.points, self.now, extra, random, step))

    def _settled(self, centers: Array) -> Solution:
        step = converge(self.points, centers, _STOP)
        return Solution(step.centers, step.record.sse or 0.0)


class Sweep:
    """Trials on a `sample` that stands for a table of `rows` rows. Call `trial` with k rising."""

    def __init__(self, sample: LocalPoints, rows: float, random: RandomStream) -> None:
        self._rows = rows
        self._random = random
        self.ladder = Ladder(sample, random.of("data"))
        self._references = [
            Ladder(points, random.of("reference", number))
            for number, points in enumerate(_references(sample, random.of("uniform")))
        ]

    def trial(self, k: int) -> Trial | None:
        """The scores at k, or None if the rows are too few for k clusters."""
        sample = self.ladder.points
        found = self.ladder.climb(k, breaths=1)
        if len(found.centers) < k:
            return None
        means, mass, sse = cell_means(sample, found.centers)
        shares = mass / mass.sum()
        silhouette = self._silhouette(found.centers) if k > 1 else None
        index = None
        if k > 1 and sse:
            index = calinski_harabasz(np.nan_to_num(means), mass, sse, self._rows)
        gap, gap_error = self._gap(k, sse)
        return Trial(
            k=k,
            sse=sse,
            silhouette=silhouette,
            calinski_harabasz=index,
            gap=gap,
            gap_error=gap_error,
            smallest_share=float(shares.min()),
            tiny=int((shares < _TINY / k).sum()),
        )

    def _silhouette(self, centers: Array) -> float | None:
        k = len(centers)
        labeller = partial(_labels, centers)
        budget = max(_SILHOUETTE_ROWS, 8 * k)
        scored = silhouette_of(
            self.ladder.points, labeller, k, self._random, budget, folds=0, repeats=False
        )
        return scored.score if scored else None

    def _gap(self, k: int, sse: float) -> tuple[float | None, float | None]:
        """The gap statistic and its error, unless a cost is 0."""
        costs = [ladder.climb(k, breaths=0).sse for ladder in self._references]
        if not sse or not all(costs):
            return None, None
        logs = np.log(costs) - math.log(sse)
        return float(logs.mean()), float(logs.std() * math.sqrt(1 + 1 / len(logs)))


def _labels(centers: Array, block: Block) -> Array:
    return label(block, centers)[0].view(np.int32)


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
