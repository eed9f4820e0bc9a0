"""A pass in which every row pulls on every centre. Its sums are floats, good to about 1e-12."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets


def from_centers(centers: Array, rows: Array) -> Iterator[tuple[slice, Array]]:
    """Batches of rows, and their squared distances with a line for each centre, as NumPy likes."""
    step = max(32, 2**16 // max(centers.shape) // 32 * 32)
    for start in range(0, len(rows), step):
        batch = slice(start, start + step)
        yield batch, Targets(rows[batch]).squared_distances(centers)


@dataclass(frozen=True)
class Pulls(Totals):
    """For each centre, the total pull and the sum of rows times pulls; and the cost."""

    mass: Array
    sums: Array
    cost: float


@dataclass(frozen=True)
class Pull:
    """The pass over a block. `strength` turns squared distances, centres by rows, into pulls."""

    centers: Array
    strength: Callable[[Array], Array]

    def __call__(self, block: Block) -> Pulls:
        mass = np.zeros(len(self.centers))
        sums = np.zeros(self.centers.shape)
        cost = 0.0
        for batch, squared in from_centers(self.centers, block.rows):
            pulls = self.strength(squared)
            if block.weights is not None:
                pulls *= block.weights[batch]
            mass += pulls.sum(axis=1)
            sums += pulls @ (block.rows[batch] - self.centers[0])  # lest an offset eat digits
            cost += float(np.einsum("ij,ij", pulls, squared))
        return Pulls(mass, sums, cost)

    def moved(self, pulls: Pulls) -> Array:
        """Each centre at the mean of the rows that pull it. One that nothing pulls stays."""
        pulled = pulls.mass[:, None] > 0
        means = self.centers[0] + pulls.sums / np.where(pulled, pulls.mass[:, None], 1)
        return np.where(pulled, means, self.centers)
