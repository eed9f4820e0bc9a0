"""The two moves of a search: add centres where the error is, and drop the least useful."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.neighbours import nearest_others, to_runner_up
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened
from dclust.methods.centroid.assign import cell_means, label
from dclust.methods.centroid.lloyd import StopRule, converge
from dclust.stats.by_label import LabelTotals, limbs_up_to
from dclust.stats.row_sample import priorities
from dclust.stats.strata import Strata


@dataclass(frozen=True)
class Solution:
    centers: Array
    sse: float


@dataclass(frozen=True)
class _Errors(Totals):
    totals: LabelTotals
    drawn: Strata


def settled(points: Points, centers: Array, stop: StopRule) -> Solution:
    """Where Lloyd's iteration takes these centres."""
    step = converge(points, centers, stop)
    return Solution(step.centers, coarsened(step.record.sse or 0.0))


def grown(
    points: Points, now: Solution, extra: int, random: RandomStream, step: float = 0.5
) -> Array:
    """Split up to `extra` clusters of much error, each by a `step` towards a row of its own.

    Rows are drawn by error. A long step reaches a far group; a short one halves the cluster.
    """
    errors = points.reduce(partial(_errors, now, points.survey.rows, random.of("rows")))
    # Shaken, so that a search that has failed once tries other clusters.
    odds = errors.totals.values() * (1 + 2 * random.of("clusters").uniform(len(now.centers)))
    worst = np.argsort(-odds, kind="stable")[: min(extra, np.count_nonzero(odds))]
    targets = now.centers.astype(errors.drawn.columns["rows"].dtype)
    targets[errors.drawn.labels] = errors.drawn.columns["rows"]
    return np.vstack([now.centers, (1 - step) * now.centers[worst] + step * targets[worst]])


def pruned(points: Points, now: Solution, k: int) -> Array:
    """The `k` most useful centres."""
    return np.delete(now.centers, least_useful(points, now, len(now.centers) - k), axis=0)


def merged(points: Points, now: Solution, k: int) -> Array:
    """`k` centres, by joining the pair that costs least (Ward's rule) again and again."""
    means, mass, _ = cell_means(points, now.centers)
    centers = means[mass > 0]
    mass = mass[mass > 0]
    while len(centers) > k:
        costs = Targets(centers).squared_distances(centers) / np.add.outer(1 / mass, 1 / mass)
        np.fill_diagonal(costs, np.inf)
        kept, gone = divmod(int(coarsened(costs).argmin()), len(centers))
        mass[kept] += mass[gone]
        centers[[kept]] += (centers[[gone]] - centers[[kept]]) * (mass[gone] / mass[kept])
        centers = np.delete(centers, gone, axis=0)
        mass = np.delete(mass, gone)
    return centers


def least_useful(points: Points, now: Solution, count: int) -> list[int]:
    """The centres whose rows would lose least without them, but not their stand-ins too."""
    if count <= 0:
        return []
    others = nearest_others(now.centers)
    losses = points.reduce(partial(_losses, now, others, points.survey.rows)).values()
    ranked = np.argsort(coarsened(losses), kind="stable")
    return dispensable(ranked, others[ranked, 0], count)


def dispensable(ranked: Array, stand_ins: Array, count: int) -> list[int]:
    """The first `count` of some centres, passing over the stand-ins of those before."""
    dropped: list[int] = []
    needed: set[int] = set()
    for center, stand_in in zip(ranked.tolist(), stand_ins.tolist(), strict=True):
        if len(dropped) < count and center not in needed:
            dropped.append(center)
            if len(needed) < len(ranked) - count:
                needed.add(stand_in)
    return dropped


def _errors(now: Solution, rows: int, random: RandomStream, block: Block) -> _Errors:
    labels, squared = label(block, now.centers)
    errors = block.weighted(squared)
    k = len(now.centers)
    return _Errors(
        LabelTotals.of(errors, labels, k, limbs_up_to(now.sse, rows)),
        Strata.of_block(block, priorities(block, random, errors), labels, k, quota=1),
    )


def _losses(now: Solution, others: Array, rows: int, block: Block) -> LabelTotals:
    labels, squared = label(block, now.centers)
    losses = block.weighted(to_runner_up(block.rows, labels, now.centers, others) - squared)
    ample = 1e6 * now.sse or np.finfo(float).tiny  # no centre with such a loss is worth dropping
    limbs = limbs_up_to(ample, rows)
    return LabelTotals.of(np.minimum(losses, ample), labels, len(now.centers), limbs)
