"""A weighted sample whose cost, for any centres, is close to that of all rows."""

from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints, fetched
from dclust.engine.points import Points
from dclust.kernels.chance import Chance
from dclust.methods.seeding.cover import Cells, Cover
from dclust.stats.picks import Picks, draw, priorities


@dataclass(frozen=True)
class _Draw:
    cells: Cells
    size: int
    chance: Chance

    def __call__(self, block: Block) -> Picks:
        mass, sse = self.cells.mass, self.cells.sse
        labels, squared = self.cells.cover.nearest(block)
        even = np.divide(1 / np.count_nonzero(mass), mass, np.zeros(len(mass)), where=mass > 0)
        shares = (self.size * (0.5 / mass.sum() + 0.15 * even)).take(labels)
        if sse:
            shares += squared / sse * (0.35 * self.size)
        odds = np.minimum(block.weighted(shares), 1, out=shares)
        picks = Picks.lowest(block, priorities(block, self.chance, odds), 4 * self.size, below=1)
        return replace(picks, weights=picks.weights / odds[picks.positions - block.start])


def coreset(points: Points, cells: Cells, size: int, chance: Chance) -> Picks:
    """About `size` rows in random order, each weighted by the inverse of its odds.

    Half the odds go by weight. The rest go by distance from the nearest centre of `cells`,
    and evenly to each cell, so that a few far rows are drawn whether or not a centre
    lies among them (sensitivity sampling; Feldman and Langberg 2011).
    """
    return points.reduce(_Draw(cells, size, chance))


def sample_of(points: Points, size: int, k: int, chance: Chance) -> LocalPoints:
    """A coreset for a caller with no cells at hand, or all rows if they are no more than that."""
    if points.survey.rows <= size:
        return fetched(points, k)
    cells = Cover(draw(points, 16, chance.of("cells")).distinct_rows()).weighed(points)
    picks = coreset(points, cells, size, chance)
    return LocalPoints(picks.rows, picks.weights, k)


def plain_sample(points: Points, size: int, k: int, chance: Chance) -> LocalPoints:
    """About `size` rows drawn by weight alone, where far rows deserve no more than their share."""
    if points.survey.rows <= size:
        return fetched(points, k)
    picks = draw(points, size + 1, chance)
    if len(picks.rows) <= size:
        return LocalPoints(picks.rows, picks.weights, k)
    return LocalPoints(picks.rows[:-1], np.maximum(picks.weights[:-1], 1 / picks.keys[-1]), k)
