"""A stream's past as a few weighted points, on which a better set of centres can be tried."""

from dataclasses import dataclass

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.neighbours import nearest_others
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened
from dclust.methods.centroid.assign import cell_means
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.minibatch import moved_towards
from dclust.methods.seeding.cover import Cover
from dclust.methods.seeding.kmeans_parallel import draw_by_error

_FORGOTTEN = 1e-12


@dataclass(frozen=True)
class Sketch:
    """Weighted points that stand for past rows. `scatter` is about those rows' SSE around them."""

    points: Array
    weights: Array
    scatter: float

    def faded(self, factor: float) -> "Sketch":
        return Sketch(self.points, self.weights * factor, self.scatter * factor)

    def absorbed(self, batch: Points, size: int, random: RandomStream) -> "Sketch":
        """Add points where the batch is far from all, then merge down to `size`."""
        count = max(size // 8, size - len(self.points))
        drawn = draw_by_error(batch, Cover(self.points), count, random)
        # Among many columns a single row is far from all the others too, and would attract
        # none. A small step towards it cuts a cell in two instead.
        parents = self.points[Centroids(self.points).nearest(drawn)[0]]
        points = np.vstack([self.points, drawn, parents + 0.1 * (drawn - parents)])
        weights = np.pad(self.weights, (0, len(points) - len(self.points)))
        means, mass, _ = cell_means(batch, points)
        newly_filled = (weights == 0) & (mass > 0)
        points = np.where(newly_filled[:, None], means, points)
        means, mass, sse = cell_means(batch, points)
        points = moved_towards(points, weights, means, mass)
        weights = weights + mass
        kept = weights > _FORGOTTEN * weights.max()
        sketch = Sketch(points[kept], weights[kept], self.scatter + sse)
        while len(sketch.points) > size:
            sketch = sketch._merged(len(sketch.points) - size)
        return sketch

    def _merged(self, most: int) -> "Sketch":
        """Merge up to `most` separate pairs of neighbours, cheapest by Ward's cost first."""
        points = self.points.copy()
        weights = self.weights.copy()
        partners = nearest_others(points, 1)[:, 0]
        shares = weights / (weights + weights[partners])
        costs = shares * weights[partners] * row_by_row(points, points[partners])
        touched = np.zeros(len(points), bool)
        kept = np.ones(len(points), bool)
        for point in np.argsort(coarsened(costs), kind="stable")[:most]:
            partner = partners[point]
            if not touched[point] and not touched[partner]:
                touched[[point, partner]] = True
                kept[point] = False
        gone = np.flatnonzero(~kept)
        heirs = partners[gone]
        points[heirs] += shares[gone, None] * (points[gone] - points[heirs])
        weights[heirs] += weights[gone]
        return Sketch(points[kept], weights[kept], self.scatter + float(costs[~kept].sum()))
