"""The silhouette (Rousseeuw 1987), with Euclidean distances between rows.

Past `EXACT_ROWS` it comes from a sample stratified by cluster. A sampled row is both scored and
measured against, so the error is found by a jackknife that deletes rows from both roles.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import distance_sums
from dclust.kernels.random_stream import RandomStream
from dclust.metrics.dispersion import Labeller
from dclust.metrics.spread import Spread
from dclust.stats.row_sample import priorities
from dclust.stats.strata import Strata, quota_for, ranks_within

EXACT_ROWS = 20_000
LEAST_QUOTA = 4
_FOLDS = 16
_BATCH = 128


@dataclass(frozen=True)
class Silhouette:
    """The silhouette, overall and of each cluster. An empty cluster scores NaN.

    `rows` were used; `standard_error` is 0 if they were all.
    """

    score: float
    standard_error: float
    by_cluster: Array
    rows: int


def silhouette_of(
    points: Points,
    labeller: Labeller,
    k: int,
    random: RandomStream,
    budget: int = EXACT_ROWS,
    folds: int = _FOLDS,
) -> Silhouette | None:
    """The silhouette, or None with under two clusters or too many for a sample to stand for."""
    census = points.reduce(partial(_census, labeller, k))
    sizes = census.counts[1:]
    mass = census.mass()
    quota = quota_for(sizes, budget)
    if np.count_nonzero(sizes) < 2 or quota < min(LEAST_QUOTA, sizes.max()):
        return None
    sample = points.reduce(partial(_draw, labeller, k, quota, random)).in_order()
    rows, weights = sample.columns["rows"], sample.columns["weights"]
    return from_sample(
        rows, sample.labels, weights, sizes, mass, points.survey.whole_weights, folds
    )


def from_sample(
    rows: Array,
    labels: Array,
    weights: Array,
    sizes: Array,
    mass: Array,
    repeats: bool,
    folds: int = _FOLDS,
) -> Silhouette:
    """The silhouette of clusters with these `sizes` and `mass`, from a sample whose `labels` rise.

    With `repeats`, a weight stands for that many equal rows.
    """
    k = len(sizes)
    drawn = np.bincount(labels, minlength=k)
    sampled = (drawn < sizes) & (drawn > 2)
    folds = min(folds, int(drawn[sampled].min())) if sampled.any() else 0
    # Replicate r lacks fold r. The last "fold", of clusters taken whole, is never deleted.
    fold = np.where(sampled[labels], ranks_within(labels) % max(folds, 1), folds)
    cells = labels * (folds + 1) + fold
    kept = _without_each(np.bincount(cells, weights, k * (folds + 1)).reshape(k, -1))
    scorer = _Scorer(
        rows=rows,
        weights=weights,
        labels=labels,
        cells=cells,
        kept=kept,
        others=mass[labels] - weights,
        rest=mass[labels] - (1 if repeats else weights),
    )
    scores = np.concatenate(LocalPoints(rows, k=len(rows)).collect(scorer))
    deleted = np.append(np.arange(folds), -1)  # by each replicate, and none by the whole sample
    counted = weights[:, None] * (fold[:, None] != deleted)
    totals = np.zeros(kept.shape)
    np.add.at(totals, labels, scores * counted)
    with np.errstate(invalid="ignore"):
        by_cluster = totals / kept
    present = mass * (drawn > 0)
    *replicates, score = np.nansum(by_cluster * present[:, None], axis=0) / present.sum()
    error = 0.0
    if folds:
        unseen = 1 - drawn[sampled].sum() / sizes[sampled].sum()
        error = math.sqrt(unseen * (folds - 1) * np.var(replicates))
    return Silhouette(
        score=float(score), standard_error=error, by_cluster=by_cluster[:, -1], rows=len(rows)
    )


def _without_each(by_fold: Array) -> Array:
    """From sums by (cluster, fold), those by (cluster, replicate)."""
    total = by_fold.sum(axis=1, keepdims=True)
    return np.concatenate([total - by_fold[:, :-1], total], axis=1)


@dataclass(frozen=True)
class _Scorer:
    """Scores the sampled rows: rows by replicates.

    Of a row's cluster, `others` is the weight of the other rows, and `rest` counts the row's own
    repeats too, which lie at a distance of 0.
    """

    rows: Array
    weights: Array
    labels: Array
    cells: Array
    kept: Array
    others: Array
    rest: Array

    def __call__(self, block: Block) -> Array:
        stop = block.start + len(block.rows)
        batches = (slice(at, min(at + _BATCH, stop)) for at in range(block.start, stop, _BATCH))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.concatenate([self._score(batch) for batch in batches])

    def _score(self, batch: slice) -> Array:
        own = self.labels[batch]
        index = np.arange(len(own))
        kept = self.kept
        sums = distance_sums(self.rows, self.cells, self.weights, kept.size, self.rows[batch])
        sums = _without_each(sums.reshape(*kept.shape, -1))
        peers = kept[own] - self.weights[batch, None]
        rest = self.rest[batch, None]
        inside = np.where(peers > 0, sums[own, :, index] / peers, 0)
        inside *= self.others[batch, None] / rest
        means = np.where(kept[:, :, None] > 0, sums / kept[:, :, None], np.inf)
        means[own, :, index] = np.inf
        beyond = means.min(axis=0).T
        return np.nan_to_num((beyond - inside) / np.maximum(inside, beyond)) * (rest > 0)


def _counted(labeller: Labeller, block: Block) -> Array:
    labels = labeller(block)
    return labels if block.weights is None else np.where(block.weights > 0, labels, np.int32(-1))


def _census(labeller: Labeller, k: int, block: Block) -> Spread:
    return Spread.of(_counted(labeller, block), np.zeros(len(block.rows)), block.weights, k)


def _draw(labeller: Labeller, k: int, quota: int, random: RandomStream, block: Block) -> Strata:
    labels = _counted(labeller, block)
    keys = np.where(labels < 0, np.inf, priorities(block, random, None))
    return Strata.of_block(block, keys, labels, k, quota)
