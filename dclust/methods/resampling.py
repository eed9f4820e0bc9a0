"""How well clusters come back when the rows are drawn anew and fitted again (Hennig 2007)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream

_LEAST_DRAWN = 20
"""Of each cluster that has so many rows."""

Refit = Callable[[LocalPoints, RandomStream], Array]
"""Fits a resample, and gives its labels."""


@dataclass(frozen=True)
class Resampling:
    """So many resamples, of at most so many rows."""

    turns: int
    rows: int


@dataclass(frozen=True)
class LabelledSample:
    """Rows drawn from each cluster, with the noise as cluster k.

    Each `stands_for` some rows of the table, and has its own `weights` besides.
    """

    rows: Array
    labels: Array
    k: int
    stands_for: Array
    weights: Array

    def stability(self, refit: Refit, budget: Resampling, random: RandomStream) -> Array:
        """For each cluster, its mean Jaccard overlap with its best match in a resample's fit.

        It is NaN for a cluster with no rows, and for all if no resample could be fitted.
        """
        sizes = np.bincount(self.labels, self.stands_for, self.k + 1).round()
        share = min(1.0, budget.rows / sizes.sum())
        quotas = np.maximum((share * sizes).round(), sizes.clip(0, _LEAST_DRAWN)).astype(int)
        overlaps = []
        for turn in range(budget.turns):
            progress.report("Resampling", turn, budget.turns)
            chosen = self._drawn(quotas, random.of("rows", turn))
            own = self.labels[chosen]
            stands_for = (sizes / quotas.clip(1))[own]
            weights = stands_for * self.weights[chosen]
            if not weights.any():
                continue
            resample = LocalPoints(self.rows[chosen], None if (weights == 1).all() else weights)
            try:
                with progress.listening(None):
                    other = refit(resample, random.of("fit", turn))
            except InputError:  # such as too few distinct rows
                continue
            overlaps.append(best_overlaps(own, other, self.k + 1, stands_for)[:-1])
        if not overlaps:
            return np.full(self.k, np.nan)
        return np.where(sizes[:-1] > 0, np.mean(overlaps, axis=0), np.nan)

    def _drawn(self, quotas: Array, random: RandomStream) -> Array:
        """With replacement, and from each cluster apart, so that a small one is never missed."""
        return np.concatenate(
            [
                random.of(label).choose(self.labels == label, quota)
                for label, quota in enumerate(quotas.tolist())
                if quota
            ]
        )


def best_overlaps(own: Array, other: Array, k: int, weights: Array | None = None) -> Array:
    """For each of the k labels of `own`, its best Jaccard overlap with one of `other`.

    The noise of `other` is no match for anything.
    """
    slots = max(1, int(other.max()) + 1) + 1
    cells = own.astype(np.int64) * slots + other + 1
    shared = np.bincount(cells, weights, k * slots).reshape(k, slots)
    either = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return (shared / np.where(either > 0, either, 1))[:, 1:].max(axis=1)
