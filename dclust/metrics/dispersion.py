"""Scores that compare the spread inside clusters with the distances between their means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.engine.survey import Survey
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets, to_own_center
from dclust.kernels.sparse_sums import sums_by_label
from dclust.kernels.sums import Limbs
from dclust.metrics.spread import Spread

Labeller = Callable[[Block], Array]
"""Gives each row an int32 from 0 to k - 1, or -1 to leave it out."""


@dataclass(frozen=True)
class Separation:
    """How tight the clusters are, and how far apart.

    `sse` is around the clusters' means, and `mean_distortion` is that for a unit of weight.
    The two indices need two clusters or more, and are None otherwise.
    """

    sse: float
    mean_distortion: float
    calinski_harabasz: float | None
    davies_bouldin: float | None


def cluster_means(points: Points, labeller: Labeller, k: int) -> tuple[Array, Array]:
    """Each cluster's mean (NaN if it has no weight), and its weight."""
    limbs = points.survey.limbs
    means, mass = points.reduce(partial(_sums, labeller, k, limbs)).means(limbs)
    return means[1:], mass[1:]


def separation_of(points: Points, labeller: Labeller, k: int) -> Separation:
    means, mass = cluster_means(points, labeller, k)
    spreads = points.reduce(partial(_spreads, labeller, np.nan_to_num(means)))
    sse = float(spreads.squared.sums().sum())
    filled = mass > 0
    means, mass = means[filled], mass[filled]
    distortion = sse / float(mass.sum() or 1)
    if len(mass) < 2:
        return Separation(sse, distortion, calinski_harabasz=None, davies_bouldin=None)
    rows = mass.sum() if points.survey.whole_weights else spreads.squared.counts[1:].sum()
    return Separation(
        sse=sse,
        mean_distortion=distortion,
        calinski_harabasz=calinski_harabasz(means, mass, sse, float(rows)),
        davies_bouldin=_davies_bouldin(means, spreads.plain.sums()[filled] / mass),
    )


def calinski_harabasz(means: Array, mass: Array, sse: float, rows: float) -> float:
    as_one = np.zeros(len(means), np.uint32)
    limbs = Survey.of(means, mass, derived=True).limbs
    overall, _ = sums_by_label(means, mass, as_one, 1, limbs).means(limbs)
    between = float((mass * to_own_center(means, overall, as_one)).sum())
    return between / sse * (rows - len(mass)) / (len(mass) - 1) if sse else 1.0


def _davies_bouldin(means: Array, widths: Array) -> float:
    targets = Targets(means)
    worst = []
    for batch in targets.batches(len(means)):
        apart = np.sqrt(targets.squared_distances(means[batch]))
        apart[apart == 0] = np.inf  # a cluster is not compared with itself, or with a twin
        worst.append(((widths[batch, None] + widths) / apart).max(axis=1))
    return float(np.concatenate(worst).mean())


@dataclass(frozen=True)
class _Spreads(Totals):
    squared: Spread
    plain: Spread


def _sums(labeller: Labeller, k: int, limbs: Limbs, block: Block) -> Any:
    return sums_by_label(block.rows, block.weights, labeller(block) + 1, k + 1, limbs)


def _spreads(labeller: Labeller, means: Array, block: Block) -> _Spreads:
    labels = labeller(block)
    squared = to_own_center(block.rows, means, labels.clip(0))
    return _Spreads(
        squared=Spread.of(labels, squared, block.weights, len(means)),
        plain=Spread.of(labels, np.sqrt(squared), block.weights, len(means)),
    )
