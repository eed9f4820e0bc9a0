"""Kernel k-means, as k-means on Nyström features (Williams and Seeger 2001)."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.layout import project
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.centroid.kmeans import DEFAULT_K, KMeansMethod
from dclust.methods.choosing_k.by_kmeans import Choice, KRange, choose_k
from dclust.methods.fitted import Centroids, FitResult
from dclust.methods.seeding.coreset import plain_sample
from dclust.methods.shapes import UNSET, Marks, Shapes
from dclust.stats.row_sample import draw

_UNUSED = {
    "rbf": ("degree", "coef0"),
    "poly": (),
    "linear": ("gamma", "degree", "coef0", "n_landmarks", "rank"),
}
"""By kernel."""
_LEAST_RANK = 16


@dataclass(frozen=True)
class KernelCentroids(Shapes):
    """A row's features are its kernel values at `landmarks`, times `axes`.

    It goes to the nearest of `means`, the centres among the features.
    """

    kernel: str
    gamma: float
    degree: int
    coef0: float
    landmarks: Array
    axes: Array
    means: Array

    def features(self, rows: Array) -> Array:
        out, targets = np.empty((len(rows), self.axes.shape[1])), Targets(self.landmarks)
        for batch in targets.batches(len(rows)):
            if self.kernel == "rbf":
                values = np.exp((targets.squared_distances(rows[batch]) * -self.gamma).clip(-200))
            else:
                with np.errstate(over="ignore"):
                    values = (
                        self.gamma * project(rows[batch], self.landmarks.T) + self.coef0
                    ) ** self.degree
                if not np.abs(values).max() < 1e90:
                    raise InputError(
                        "The polynomial kernel overflows. Scale the rows, or lower degree."
                    )
            out[batch] = project(values, self.axes)
        return out

    def mark(self, rows: Array) -> Marks:
        return Marks(Centroids(self.means).assign(self.features(rows))[0])

    def is_sound(self) -> bool:
        (k, columns), (count, rank) = self.centers.shape, self.axes.shape
        return (self.landmarks.shape, self.means.shape) == ((count, columns), (k, rank))


@dataclass(frozen=True)
class KernelMethod:
    """The fields are the parameters of `dclust.KernelKMeans`."""

    n_clusters: int | None = None
    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int = 200
    rank: int | None = None

    def __post_init__(self) -> None:
        checks.cluster_count(self.n_clusters)
        checks.one_of("kernel", self.kernel, _UNUSED)
        if self.gamma is not None:
            checks.number("gamma", self.gamma)
        if self.rank is not None:
            checks.whole("rank", self.rank, 1)
        checks.whole("degree", self.degree, 1, 20)
        checks.number("coef0", self.coef0, zero_allowed=True)
        checks.whole("n_landmarks", self.n_landmarks, 1, 5000)
        for name in _UNUSED[self.kernel]:
            if getattr(self, name) != getattr(KernelMethod, name):
                raise InputError(f"The {self.kernel} kernel has no use for {name}. Leave it out.")

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        if self.kernel == "linear":
            return choose_k(points, wanted, random)
        sample = plain_sample(points, 20_000, 8, random.of("rows"))
        return choose_k(
            sample.mapped(self._map(sample, _LEAST_RANK, random).features), wanted, random
        )

    def fit(self, points: DaskPoints, random: RandomStream) -> FitResult:
        kmeans = KMeansMethod(k := int(self.n_clusters or DEFAULT_K))
        if self.kernel == "linear":  # whose features are the rows
            return kmeans.fit(points, random)
        checks.enough_rows(points.survey.rows, k)
        model = self._map(points, k, random)
        features = points.mapped(model.features)
        found = kmeans.fit(features, random)
        noted = points.noted(features.per_block(partial(_marks, found.model.centers)))
        model = replace(model, means=found.model.centers).with_means(
            noted, len(found.model.centers)
        )
        return replace(found, model=model, findings={"gamma": model.gamma}, points=noted)

    def _map(self, points: Points, k: int, random: RandomStream) -> KernelCentroids:
        """The features, cut to the principal axes that they have on a sample."""
        landmarks = draw(points, self.n_landmarks, random.of("landmarks")).distinct_rows()
        sample = plain_sample(points, 5000, 1, random.of("axes"))
        rows = sample.rows.astype(np.float64)  # float32 cannot hold every square
        middle = np.average(rows, axis=0, weights=sample.weights) * (self.kernel == "rbf")
        size = np.average(((rows - middle) ** 2).sum(axis=1), weights=sample.weights)
        gamma = float(self.gamma or 1 / (size or 1))
        plain = np.eye(len(landmarks))
        model = KernelCentroids(
            UNSET, self.kernel, gamma, int(self.degree), float(self.coef0), landmarks, plain, UNSET
        )
        values, vectors = np.linalg.eigh(model.features(landmarks))
        sound = values >= 1e-10 * values[-1]
        model = replace(model, axes=vectors[:, sound] / np.sqrt(values[sound].clip(1e-300)))
        features = model.features(sample.rows)
        features -= np.average(features, axis=0, weights=sample.weights)
        principal = np.linalg.eigh((features.T * sample.masses) @ features)[1][:, ::-1]
        return replace(
            model, axes=model.axes @ principal[:, : self.rank or max(_LEAST_RANK, 2 * k)]
        )


def _marks(means: Array, block: Block) -> Marks:
    return Marks(Centroids(means).place_block(block).labels)
