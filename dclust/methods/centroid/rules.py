"""Lloyd's rules under other distances."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import exact_total
from dclust.methods.centroid.assign import CenterSums
from dclust.methods.centroid.lloyd import Assigned, Errors, Means
from dclust.methods.distances import Distance


class Directions(Means):
    """Spherical k-means (Dhillon and Modha 2001), on rows that `distance` has embedded."""

    def __init__(self, distance: Distance) -> None:
        super().__init__()
        self._distance = distance

    def assign(self, points: Points, centers: Array) -> Assigned:
        plain = super().assign(points, centers)

        def moved() -> Array:
            units = self._distance.centred(plain.moved())
            return np.where(np.isnan(units[:, 0])[:, None], centers, units)  # rows may cancel out

        return Assigned((plain.cost or Fraction(0)) / 2, plain.occupied, moved)


@dataclass(frozen=True)
class Divergence:
    """The mean is the best centre under any Bregman divergence (Banerjee et al. 2005)."""

    distance: Distance

    def assign(self, points: Points, centers: Array) -> Assigned:
        limbs = points.survey.limbs
        totals = points.reduce(partial(self._totals, centers, limbs))
        return Assigned(totals.cost, totals.sums.occupied(), lambda: totals.sums.means(limbs)[0])

    def errors(self, points: Points, centers: Array) -> Errors:
        return partial(self._errors, centers)

    def _errors(self, centers: Array, block: Block) -> Array:
        return self.distance.nearest(block.rows, centers)[1]

    def _totals(self, centers: Array, limbs: Limbs, block: Block) -> CenterSums:
        labels, costs = self.distance.nearest(block.rows, centers)
        sums = Sums.of(block.rows, block.weights, labels, len(centers), limbs)
        return CenterSums(sums, exact_total(costs, block.weights))
