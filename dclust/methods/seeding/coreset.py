"""A weighted sample whose cost, for any centres, is close to that of all rows."""

from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints, fetched
from dclust.engine.points import Points
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened
from dclust.methods.seeding.cover import Cells, Cover
from dclust.stats.row_sample import RowSample, draw, priorities


@dataclass(frozen=True)
class _Draw:
    cells: Cells
    size: int
    random: RandomStream

    def __call__(self, block: Block) -> RowSample:
        mass = self.cells.mass
        sse = self.cells.sse
        labels, squared = self.cells.cover.nearest(block)
        even = np.divide(1 / np.count_nonzero(mass), mass, np.zeros(len(mass)), where=mass > 0)
        shares = (self.size * (0.5 / mass.sum() + 0.15 * even)).take(labels)
        if sse:
            shares += squared / sse * (0.35 * self.size)
        odds = np.minimum(block.weighted(shares), 1, out=shares)
        keys = priorities(block, self.random, odds)
        drawn = RowSample.lowest(block, keys, 4 * self.size, below=1)
        return replace(
            drawn, weights=drawn.weights / coarsened(odds[drawn.positions - block.start])
        )


def coreset(points: Points, cells: Cells, size: int, random: RandomStream) -> RowSample:
    """About `size` rows in random order, each weighted by the inverse of its odds.

    Half the odds go by weight. The rest go by distance from the nearest centre of `cells`,
    and evenly to each cell, so that a few far rows are drawn whether or not a centre
    lies among them (sensitivity sampling; Feldman and Langberg 2011).
    """
    return points.reduce(_Draw(cells, size, random))


def sample_of(points: Points, size: int, k: int, random: RandomStream) -> LocalPoints:
    """A coreset for a caller with no cells at hand, or all rows if they are no more than that."""
    if points.survey.rows <= size:
        return fetched(points, k)
    cells = Cover(draw(points, 16, random.of("cells")).distinct_rows()).weighed(points)
    drawn = coreset(points, cells, size, random)
    return LocalPoints(drawn.rows, drawn.weights, k)


def plain_sample(points: Points, size: int, k: int, random: RandomStream) -> LocalPoints:
    """About `size` rows drawn by weight alone, where far rows deserve no more than their share."""
    if points.survey.rows <= size:
        return fetched(points, k)
    drawn = draw(points, size + 1, random)
    if len(drawn.rows) <= size:
        return LocalPoints(drawn.rows, drawn.weights, k)
    # The key of the one row too many gives the least weight (priority sampling).
    weights = np.maximum(drawn.weights[:-1], 1 / drawn.keys[-1])
    return LocalPoints(drawn.rows[:-1], weights, k)
