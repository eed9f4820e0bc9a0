"""Models whose clusters have any shape. A centre, the mean, only stands for its cluster."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_CLUSTERS
from dclust.methods.centroid.assign import cell_means
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.fitted import Centroids, Model, Placed
from dclust.methods.seeding.coreset import sample_of
from dclust.metrics.dispersion import cluster_means

UNSET = np.empty((0, 0))
"""For `centers`, until `with_means` gives them."""


class Marks(NamedTuple):
    """The notes that a fit leaves on a block: int32 labels, and any more that the model reads."""

    labels: Array
    core: Array | None = None

    def kinds(self) -> Array:
        """0 for noise, 1 for a row in a cluster, and 2 if it is core."""
        return (self.labels >= 0).astype(np.int32) + (0 if self.core is None else self.core)


@dataclass(frozen=True)
class Shapes(Model):
    @property
    def labels_follow_centers(self) -> bool:
        return False

    @abstractmethod
    def mark(self, rows: Array) -> Marks: ...

    def details(self, marks: Marks) -> dict[str, Any]:
        return {}

    def place(self, rows: Array) -> Placed:
        return self._placed(rows, self.mark(rows))

    def place_block(self, block: Block) -> Placed:
        return self._placed(block.rows, block.notes or self.mark(block.rows))

    def noted(self, points: DaskPoints) -> DaskPoints:
        """The points with their marks, so that no later pass works those out again."""
        return points.noted(points.per_block(partial(_mark, self)))

    def with_means(self, noted: Points, k: int) -> Self:
        return replace(self, centers=np.nan_to_num(cluster_means(noted, noted_labels, k)[0]))

    def _placed(self, rows: Array, marks: Marks) -> Placed:
        noise, nearest = marks.labels < 0, marks.labels.clip(0)
        if not len(self.centers):
            return Placed(nearest, np.zeros(len(rows)), noise, self.details(marks))
        nearest[noise] = Centroids(self.centers).assign(rows[noise])[0]
        return Placed(
            nearest, to_own_center(rows, self.centers, nearest), noise, self.details(marks)
        )


@dataclass(frozen=True)
class Exemplars(Shapes):
    """A row takes the label of the nearest of `sites`."""

    sites: Array
    labels: Array

    def mark(self, rows: Array) -> Marks:
        return Marks(self.labels.astype(np.int32).take(Centroids(self.sites).assign(rows)[0]))

    def is_sound(self) -> bool:
        return are_labelled(self.sites, self.labels, self.centers)


def are_labelled(sites: Array, labels: Array, centers: Array) -> bool:
    inside = len(labels) and labels.min() >= 0 and labels.max() < len(centers)
    return bool(inside) and sites.shape == (len(labels), centers.shape[1])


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
    """A weight that is lost in a sum with the largest counts as 0: its products would underflow."""
    return mass > np.finfo(np.float64).eps * mass.max()


def require_few(clusters: int, remedy: str) -> None:
    if clusters > MOST_CLUSTERS:
        raise InputError(f"There are over {MOST_CLUSTERS:,} clusters. {remedy}")


def noted_labels(block: Block) -> Array:
    return block.notes.labels


def _mark(model: Shapes, block: Block) -> Marks:
    return model.mark(block.rows)
