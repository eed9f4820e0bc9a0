"""k-means|| (Bahmani, Moseley, Vattani, Kumar and Vassilvitskii 2012)."""

from functools import partial
from itertools import count

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.lloyd import StopRule, converge
from dclust.methods.seeding.cover import Cells, Cover
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.stats.row_sample import RowSample, draw, priorities

_SURPRISE = 1.25
"""Up to this many times the cost foretold, far rows are few enough for a coreset to draw them."""


def oversample(
    points: Points,
    k: int,
    per_round: int,
    rounds: int,
    random: RandomStream,
    start: Cover | None = None,
) -> Cells:
    """Candidates, drawn in rounds by weight times squared distance to those before.

    The paper tosses a coin for each row and gets `per_round` on average. Taking exactly
    that many by priority needs no total cost first, and wastes no round on one outlier.
    Rounds go on until there are `k` candidates, or every row is one.
    """
    cover = start or Cover(draw(points, 1, random.of("first")).distinct_rows())
    for done in count():
        if done >= rounds and len(cover.centers) >= k:
            break
        progress.report("Seeding", done, max(rounds, done + 1) + 1)
        drawn = draw_by_error(points, cover, per_round, random.of(done))
        if not len(drawn):
            break
        cover = cover.extended(drawn)
    return cover.weighed(points)


def oversample_briefly(
    points: Points, k: int, per_round: int, rounds: int, sampled: int, random: RandomStream
) -> Cells:
    """As `oversample`, with the rounds on `sampled` rows, and one pass to check the outcome.

    If all rows cost much more than the sample foretold, it has missed some far ones. The rounds
    are then done again on all rows.
    """
    count = points.survey.rows
    strata = np.arange(sampled) + random.of("positions").uniform(sampled)
    rows, weights = points.at(np.unique((strata * count / sampled).astype(np.int64)))
    if not weights.any():
        return oversample(points, k, per_round, rounds, random)
    sample = LocalPoints(rows, weights if points.survey.weights else None, k)
    foretold = oversample(sample, k, per_round, rounds, random.of("sample"))
    cells = foretold.cover.weighed(points)
    is_as_foretold = cells.sse <= _SURPRISE * foretold.sse * count / len(rows)
    if is_as_foretold and len(cells.cover.centers) >= k:
        return cells
    return oversample(points, k, per_round, rounds, random, start=cells.cover)


def draw_by_error(points: Points, cover: Cover, count: int, random: RandomStream) -> Array:
    """Up to `count` distinct rows, none of them a centre of `cover`."""
    return points.reduce(partial(_draw_by_error, cover, count, random)).distinct_rows()


def recluster(cells: Cells, k: int, random: RandomStream) -> Array:
    """Reduce weighted candidates to `k` centres."""
    candidates = cells.cover.centers
    seeds = kmeans_plus_plus(candidates, cells.mass, k, random)
    return converge(LocalPoints(candidates, cells.mass, k), seeds, StopRule(30, 1e-4)).centers


def _draw_by_error(cover: Cover, count: int, random: RandomStream, block: Block) -> RowSample:
    errors = block.weighted(cover.nearest(block)[1])
    return RowSample.lowest(block, priorities(block, random, errors), count)
