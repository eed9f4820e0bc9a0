"""Centres for a model that has none: the mean of each cluster, which only stands for it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from dclust.engine.blocks import Block, Labels
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.models import NOISE, CenteredModel, Measured, Model
from dclust.methods.result import FitResult
from dclust.metrics.dispersion import cluster_means

AnyPoints = TypeVar("AnyPoints", bound=Points)


@dataclass(frozen=True)
class WithMeans(CenteredModel):
    """`inner` assigns the rows. The centres give them a distance, and describe the clusters."""

    inner: Model

    @property
    def labels_follow_centers(self) -> bool:
        return False

    def assign(self, rows: Array) -> Labels:
        return _assign(self.inner, rows)

    def measure(self, rows: Array) -> Measured:
        return self._measured(rows, self.assign(rows))

    def measure_block(self, block: Block) -> Measured:
        return self._measured(block.rows, block.labels or self.assign(block.rows))

    def described(self, details: Mapping[str, Array]) -> Mapping[str, Array]:
        return self.inner.described(details)

    def is_sound(self, columns: int) -> bool:
        return self.inner.is_sound(columns) and self.inner.k == self.k

    def _measured(self, rows: Array, labels: Labels) -> Measured:
        noise = labels.values < 0
        nearest = labels.values.clip(0)
        squared = np.zeros(len(rows))
        if self.k:
            nearest[noise] = Centroids(self.centers).nearest(rows[noise])[0]
            squared = to_own_center(rows, self.centers, nearest)
        return Measured(nearest, squared, noise=noise, details=labels.details)


def with_centers(result: FitResult[Model], points: AnyPoints) -> tuple[CenteredModel, AnyPoints]:
    """The model of a fit, with centres; and the points, with any labels that it has worked out."""
    model = result.model
    if isinstance(model, CenteredModel):
        return model, points.labelled(result.labels) if result.labels else points
    labelled = points.labelled(result.labels or points.per_block(partial(_assign_block, model)))
    means, _ = cluster_means(labelled, known_labels, model.k)
    return WithMeans(np.nan_to_num(means), model), labelled


def own_model(model: CenteredModel) -> Model:
    """The model as its method made it."""
    return model.inner if isinstance(model, WithMeans) else model


def known_labels(block: Block) -> Array:
    return block.known_labels.values


def _assign_block(model: Model, block: Block) -> Labels:
    return _assign(model, block.rows)


def _assign(model: Model, rows: Array) -> Labels:
    """Checked, since the kernels that take these labels would write out of bounds."""
    labels = model.assign(rows)
    values = labels.values
    is_one_each = values.shape == (len(rows),) and values.dtype.kind in "iub"
    if not is_one_each or ((values < NOISE) | (values >= model.k)).any():
        raise ValueError(
            f"{type(model).__name__}.assign must give each row a whole number, from -1 to k - 1."
        )
    return Labels(values.astype(np.int32, copy=False), labels.details)
