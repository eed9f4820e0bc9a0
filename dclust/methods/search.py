"""Leave Lloyd's local optimum by moving the least useful centres to where the error is.

This follows breathing k-means (Fritzke 2020): add some centres, run Lloyd, take as
many away, run Lloyd again, and keep the outcome if it costs less.
"""

import os
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.neighbours import nearest_others, to_runner_up
from dclust.methods.assign import label
from dclust.methods.lloyd import StopRule, converge

_E = lambda n, d: float(os.environ.get(n, d))
_GAIN = 1e-4
"""A breath that saves less than this share of the SSE has failed."""


@dataclass(frozen=True)
class Solution:
    centers: Array
    sse: float


class Search:
    """A search of `sample` that may run `passes` passes over it."""

    def __init__(self, sample: LocalPoints, passes: int, patience: int, chance: Chance) -> None:
        self._sample, self._patience, self._chance = sample, patience, chance
        self._passes, self._last_pass = passes, sample.passes + passes

    def improve(self, centers: Array) -> Solution:
        best = self._settle(centers, _E("T0", 3e-4))
        depth = min(len(centers), max(int(_E("M", 5)), len(centers) // int(_E("MD", 12))))
        failures = 0
        for breath in count():
            if failures >= self._patience or self._passes_left < 8 or not best.sse:
                break
            progress.report("Searching", self._passes - self._passes_left, self._passes)
            inhaled = self._settle(
                self._grown(best.centers, depth, self._chance.of(breath)), _E("T1", 3e-3)
            )
            exhaled = self._settle(self._pruned(inhaled.centers, len(centers)), _E("T2", 3e-4))
            if exhaled.sse > best.sse * (1 - _GAIN):
                failures += 1
                depth = max(1, depth * 2 // 3)
            if exhaled.sse < best.sse:
                best = exhaled
        return self._settle(best.centers, _E("T3", 1e-5))

    @property
    def _passes_left(self) -> int:
        return self._last_pass - self._sample.passes

    def _settle(self, centers: Array, tol: float) -> Solution:
        most = max(1, min(100, self._passes_left // 2))
        step = converge(self._sample, centers, StopRule(most, tol))
        assert step.record.sse is not None
        return Solution(step.centers, step.record.sse)

    def _grown(self, centers: Array, extra: int, chance: Chance) -> Array:
        """Split the clusters with most error, each towards one of its rows, drawn by error."""
        labels, errors = self._by_row(partial(_errors, centers))
        totals = np.bincount(labels, errors, len(centers))
        shaken = totals * (1 + _E("SH", 0.5) * chance.of("shake").uniform(len(centers)))
        worst = np.argsort(-shaken, kind="stable")[: min(extra, np.count_nonzero(totals))]
        added = []
        for cluster in worst:
            members = np.flatnonzero(labels == cluster)
            row = self._sample.rows[members[chance.of(int(cluster)).choose(errors[members], 1)[0]]]
            added.append(centers[cluster] + _E("ST", 0.1) * (row - centers[cluster]))
        return np.vstack([centers, *added])

    def _pruned(self, centers: Array, k: int) -> Array:
        """Drop the centres whose rows would lose least, but never two that stand in for each other."""
        if len(centers) <= k:
            return centers
        others = nearest_others(centers)
        labels, losses = self._by_row(partial(_losses, centers, others))
        ranked = np.argsort(np.bincount(labels, losses, len(centers)), kind="stable").tolist()
        dropped: set[int] = set()
        needed: set[int] = set()
        for center in ranked:
            if len(dropped) < len(centers) - k and center not in needed:
                dropped.add(center)
                if len(needed) < k:
                    needed.add(int(others[center, 0]))
        return np.delete(centers, sorted(dropped), axis=0)

    def _by_row(self, function: "partial[tuple[Array, Array]]") -> tuple[Array, Array]:
        labels, values = zip(*self._sample.collect(function), strict=True)
        return np.concatenate(labels), np.concatenate(values)


def _errors(centers: Array, block: Block) -> tuple[Array, Array]:
    labels, squared = label(block, centers)
    return labels, block.weighted(squared)


def _losses(centers: Array, others: Array, block: Block) -> tuple[Array, Array]:
    labels, squared = label(block, centers)
    return labels, block.weighted(to_runner_up(block.rows, labels, centers, others) - squared)
