"""A weighted sample whose cost, for any centres, is close to that of all rows."""

from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.chance import Chance
from dclust.methods.cover import Cells
from dclust.stats.picks import Picks, priorities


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
