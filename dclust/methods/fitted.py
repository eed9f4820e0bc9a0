"""What a method is, and what it returns."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import FewerClustersWarning
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.assign import label
from dclust.methods.distances import EUCLIDEAN, Distance, distance_named
from dclust.metrics.spread import Spread
from dclust.metrics.tally import Tally

NOISE = -1


@dataclass(frozen=True)
class Placed:
    """Each row's cluster, and its squared distance to that cluster's centre.

    A row that is `noise` has the nearest centre's. `details` are further columns for the labels.
    """

    nearest: Array
    squared: Array
    noise: Array | None = None
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def labels(self) -> Array:
        nearest = self.nearest.astype(np.int32, copy=False)
        return nearest if self.noise is None else np.where(self.noise, np.int32(NOISE), nearest)

    def tally(self, weights: Array | None, k: int) -> Tally:
        """Of the rows that are not noise."""
        inside = slice(None) if self.noise is None else ~self.noise
        weights = None if weights is None else weights[inside]
        return Tally.of(self.nearest[inside], self.squared[inside], weights, k)


@dataclass(frozen=True)
class Model(ABC):
    """A model, with a centre to stand for each cluster. Its fields are all that is saved."""

    centers: Array

    @property
    def labels_follow_centers(self) -> bool:
        """Whether other centres would give other labels. If not, they are only a description."""
        return True

    @abstractmethod
    def place(self, rows: Array) -> Placed: ...

    def place_block(self, block: Block) -> Placed:
        """For the very rows that were fitted, on which the fit may have left something of use."""
        return self.place(block.rows)

    def is_sound(self) -> bool:
        """Whether the shapes of a model from a file agree. Kernels do not check their bounds."""
        return True


@dataclass(frozen=True)
class Centroids(Model):
    """Gives each row to its nearest centre, by the distance that `metric` and `p` name."""

    metric: str = field(default=EUCLIDEAN, kw_only=True)
    p: float | None = field(default=None, kw_only=True)

    @property
    def distance(self) -> Distance:
        return distance_named(self.metric, self.p)

    def assign(self, rows: Array) -> tuple[Array, Array]:
        """Each row's label, and its squared distance to that centre."""
        distance = self.distance
        labels, squared = distance.nearest(distance.embed(rows), distance.embed(self.centers))
        return labels.view(np.int32), squared

    def place(self, rows: Array) -> Placed:
        return Placed(*self.assign(rows))

    def place_block(self, block: Block) -> Placed:
        if self.metric != EUCLIDEAN:
            return self.place(block.rows)
        labels, squared = label(block, self.centers)
        return Placed(labels.view(np.int32), squared)


def spread_of(points: Points, model: Model) -> Spread:
    """Each cluster's weight and SSE."""
    return points.reduce(partial(_spread, model))


def _spread(model: Model, block: Block) -> Spread:
    placed = model.place_block(block)
    return Spread.of(placed.labels, placed.squared, block.weights, len(model.centers))


@dataclass(frozen=True)
class Iteration:
    """One line of a fit's history.

    `sse` is the cost after the move, or None where the stop rule had no use for it.
    `shift` is the longest move of a centre, and `restarted` counts empty clusters.
    """

    iteration: int
    sse: float | None
    shift: float | None
    restarted: int


@dataclass(frozen=True)
class FitResult:
    """`findings` are figures of the method's own, for the summary. `asked` is the k wanted.

    `points` are the rows again, if the fit has left notes on them for `place_block`.
    `attributes` are for the estimator alone, being too large for a summary.
    """

    model: Model
    iterations: int
    history: tuple[Iteration, ...] = ()
    findings: Mapping[str, Any] = field(default_factory=dict)
    asked: int = 0
    points: Points | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)

    def warn_if_short(self) -> None:
        if (found := len(self.model.centers)) < self.asked:
            warnings.warn(
                f"Found {found:,} of the {self.asked:,} clusters asked for: "
                "the data has no more distinct rows with any weight.",
                FewerClustersWarning,
                stacklevel=3,
            )


class Method(Protocol):
    """A frozen dataclass of settings, named as its estimator's parameters are.

    One with `n_clusters` also has `choose_k(points, wanted, chance) -> Choice`.
    """

    def fit(self, points: Points, random: RandomStream) -> FitResult: ...
