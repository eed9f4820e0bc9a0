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
from dclust.methods.seeding.coreset import coreset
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
    points: Points, k: int, per_round: int, rounds: int, size: int, random: RandomStream
) -> tuple[Cells, LocalPoints] | None:
    """As `oversample`, with the rounds on a sample; and a coreset of about `size` rows.

    Only the coreset takes a pass. None if it costs much more than the sample foretold, which
    has then missed some far rows.
    """
    count = points.survey.rows
    strata = np.arange(size // 2) + random.of("positions").uniform(size // 2)
    rows, weights = points.at(np.unique((strata * count / len(strata)).astype(np.int64)))
    if not weights.any():
        return None
    sample = LocalPoints(rows, weights if points.survey.weights else None, k)
    few = oversample(sample, k, per_round, rounds, random.of("sample"))
    if len(few.cover.centers) < k or not few.sse:
        return None
    foretold = Cells(few.cover, few.mass * (count / len(rows)), few.sse * (count / len(rows)))
    drawn = coreset(points, foretold, size, random.of("coreset"))
    stand_in = LocalPoints(drawn.rows, drawn.weights, k)
    cells = few.cover.weighed(stand_in)
    return (cells, stand_in) if cells.sse <= _SURPRISE * foretold.sse else None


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
