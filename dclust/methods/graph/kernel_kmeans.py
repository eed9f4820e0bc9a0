"""Kernel k-means, as k-means on Nyström features (Williams and Seeger 2001)."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, cast

import numpy as np

from dclust.bounds import OneOf, Positive, Whole
from dclust.engine.blocks import Block, Labels
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.layout import project
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, ClusterCount, Method
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.findings import Estimate
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.methods.seeding.coreset import plain_sample
from dclust.stats.row_sample import draw

_UNUSED = {
    "rbf": ("degree", "coef0"),
    "poly": (),
    "linear": ("gamma", "degree", "coef0", "n_landmarks", "rank"),
}
"""The settings that each kernel has no use for."""
_LEAST_RANK = 16


@dataclass(frozen=True)
class KernelCentroids(Model, kind="kernel"):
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
        out = np.empty((len(rows), self.axes.shape[1]))
        targets = Targets(self.landmarks)
        for batch in targets.batches(len(rows)):
            out[batch] = project(self._kernel_values(rows[batch], targets), self.axes)
        return out

    @property
    def k(self) -> int:
        return len(self.means)

    def assign(self, rows: Array) -> Labels:
        return Centroids(self.means).assign(self.features(rows))

    def is_sound(self, columns: int) -> bool:
        count, rank = self.axes.shape
        return self.landmarks.shape == (count, columns) and self.means.shape == (self.k, rank)

    def _kernel_values(self, rows: Array, landmarks: Targets) -> Array:
        if self.kernel == "rbf":
            return np.exp((landmarks.squared_distances(rows) * -self.gamma).clip(-200))
        with np.errstate(over="ignore"):
            values = (self.gamma * project(rows, self.landmarks.T) + self.coef0) ** self.degree
        if not np.abs(values).max() < 1e90:
            raise InputError("The polynomial kernel overflows. Scale the rows, or lower degree.")
        return values


@dataclass(frozen=True)
class KernelMethod(Method):
    """The fields are the parameters of `dclust.KernelKMeans`."""

    k_setting = "n_clusters"

    n_clusters: ClusterCount = None
    kernel: Annotated[str, OneOf(_UNUSED)] = "rbf"
    gamma: Annotated[float | None, Positive()] = None
    degree: Annotated[int, Whole(1, 20)] = 3
    coef0: Annotated[float, Positive(or_zero=True)] = 1.0
    n_landmarks: Annotated[int, Whole(1, 5000)] = 200
    rank: Annotated[int | None, Whole(1)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _UNUSED[self.kernel]:
            if getattr(self, name) != getattr(KernelMethod, name):
                raise InputError(f"The {self.kernel} kernel has no use for {name}. Leave it out.")

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        if self.kernel == "linear":
            return super().choose_k(points, wanted, random)
        sample = plain_sample(points, 20_000, 8, random.of("rows"))
        model = self._map(sample, _LEAST_RANK, random)
        return super().choose_k(sample.mapped(model.features), wanted, random)

    def fit(self, points: Points, random: RandomStream) -> FitResult[Model]:
        k = int(self.n_clusters or DEFAULT_K)
        kmeans = KMeansMethod(k)
        if self.kernel == "linear":  # whose features are the rows
            return kmeans.fit(points, random)
        checks.enough_rows(points.survey.rows, k)
        model = self._map(points, k, random)
        features = points.mapped(model.features)
        found = kmeans.fit(features, random)
        return replace(
            cast(FitResult[Model], found),
            model=replace(model, means=found.model.centers),
            findings=[Estimate("gamma", model.gamma, shown=True)],
            labels=features.per_block(partial(_labels, found.model)).kept("Labelling"),
        )

    def _map(self, points: Points, k: int, random: RandomStream) -> KernelCentroids:
        """The features, cut to the principal axes that they have on a sample."""
        landmarks = draw(points, self.n_landmarks, random.of("landmarks")).distinct_rows()
        sample = plain_sample(points, 5000, 1, random.of("axes"))
        gamma = float(self.gamma or self._default_gamma(sample))
        model = KernelCentroids(
            kernel=self.kernel,
            gamma=gamma,
            degree=int(self.degree),
            coef0=float(self.coef0),
            landmarks=landmarks,
            axes=np.eye(len(landmarks)),
            means=np.empty((0, 0)),
        )
        values, vectors = np.linalg.eigh(model.features(landmarks))
        sound = values >= 1e-10 * values[-1]
        model = replace(model, axes=vectors[:, sound] / np.sqrt(values[sound].clip(1e-300)))
        features = model.features(sample.rows)
        features -= np.average(features, axis=0, weights=sample.weights)
        _, rising = np.linalg.eigh((features.T * sample.masses) @ features)
        rank = self.rank or max(_LEAST_RANK, 2 * k)
        principal = rising[:, ::-1][:, :rank]
        return replace(model, axes=model.axes @ principal)

    def _default_gamma(self, sample: LocalPoints) -> float:
        """One over the rows' mean squared length: from their mean for rbf, else from the origin."""
        rows = sample.rows.astype(np.float64)  # float32 cannot hold every square
        if self.kernel == "rbf":
            rows -= np.average(rows, axis=0, weights=sample.weights)
        size = np.average((rows**2).sum(axis=1), weights=sample.weights)
        return float(1 / (size or 1))


def _labels(model: Centroids, block: Block) -> Labels:
    return Labels(model.measure_block(block).labels)
