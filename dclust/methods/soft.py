"""A pass in which every row pulls on every centre. Its sums are floats, good to about 1e-12."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets


@dataclass(frozen=True)
class Pulls:
    """For each centre, the total pull and the sum of rows times pulls; and the cost."""

    mass: Array
    sums: Array
    cost: float

    def merge(self, other: "Pulls") -> "Pulls":
        return Pulls(self.mass + other.mass, self.sums + other.sums, self.cost + other.cost)


@dataclass(frozen=True)
class Pull:
    """`strength` turns squared distances, rows by centres, into pulls."""

    centers: Array
    strength: Callable[[Array], Array]

    def __call__(self, block: Block) -> Pulls:
        targets, sums, cost = Targets(self.centers), np.zeros(self.centers.shape), 0.0
        mass = np.zeros(len(sums))
        for batch in targets.batches(len(block.rows)):
            squared = targets.squared_distances(block.rows[batch])
            pulls = self.strength(squared)
            if block.weights is not None:
                pulls *= block.weights[batch, None]
            mass += pulls.sum(axis=0)
            sums += pulls.T @ (block.rows[batch] - self.centers[0])  # lest an offset eat digits
            cost += float(np.einsum("ij,ij", pulls, squared))
        return Pulls(mass, sums, cost)

    def moved(self, pulls: Pulls) -> Array:
        """A centre that nothing pulls stays."""
        pulled = pulls.mass[:, None] > 0
        means = self.centers[0] + pulls.sums / np.where(pulled, pulls.mass[:, None], 1)
        return np.where(pulled, means, self.centers)
