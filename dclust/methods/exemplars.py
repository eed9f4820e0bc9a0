"""Cluster a few rows or micro-clusters, the sites, and give every row the label of its nearest."""

from dataclasses import dataclass

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Labels
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.centroid.assign import cell_means
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.models import Model
from dclust.methods.seeding.coreset import sample_of


@dataclass(frozen=True)
class Exemplars(Model, kind="exemplars"):
    """A row takes the label of the nearest of `sites`."""

    sites: Array
    labels: Array

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1

    def assign(self, rows: Array) -> Labels:
        nearest, _ = Centroids(self.sites).nearest(rows)
        return Labels(self.labels.astype(np.int32).take(nearest))

    def is_sound(self, columns: int) -> bool:
        return checks.are_labelled(self.sites, self.labels, columns)


def micro_clusters(points: Points, count: int, random: RandomStream) -> tuple[Array, Array, Array]:
    """Up to `count` sites, by k-means on a sample; and the mean and weight of all rows of each."""
    progress.report("Summarising", 0)
    sample = sample_of(points, 30 * count, count, random.of("sample"))
    quick = KMeansMethod(
        min(count, len(sample.rows)), effort=0, max_iter=10, tol=1e-2, init_rounds=2
    )
    with progress.listening(None):
        sites = quick.fit(sample, random).model.centers
    means, mass, _ = cell_means(points, sites)
    kept = has_weight(mass)
    return sites[kept], means[kept], mass[kept]


def has_weight(mass: Array) -> Array:
    """Which weights count: not one lost in a sum with the largest, whose products underflow."""
    return mass > np.finfo(np.float64).eps * mass.max()
