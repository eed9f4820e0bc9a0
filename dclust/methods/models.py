"""What a method fits: a model that assigns rows to clusters, and what more some models can do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from dclust.engine.blocks import Block, Labels
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.methods.distances import Distance, Euclidean
from dclust.metrics.spread import Spread
from dclust.metrics.tally import Tally

NOISE = -1

KINDS: dict[str, type["Model"]] = {}
"""The models of the methods imported so far, by their name in the model file."""


@dataclass(frozen=True)
class Model(ABC):
    """Assigns rows to clusters.

    A subclass names its kind for the model file: `class Rings(Model, kind="rings")`.
    """

    kind_name: ClassVar[str]
    state_version: ClassVar[int] = 1
    """Raise it when an older release would misread the state, and go on reading the older ones."""

    def __init_subclass__(cls, kind: str = "") -> None:
        if not kind:
            return
        known = KINDS.get(kind, cls)
        if (known.__module__, known.__qualname__) != (cls.__module__, cls.__qualname__):
            raise TypeError(f"The kind {kind!r} is already that of {known.__qualname__}.")
        cls.kind_name = kind
        KINDS[kind] = cls

    @property
    @abstractmethod
    def k(self) -> int:
        """The number of clusters."""

    @abstractmethod
    def assign(self, rows: Array) -> Labels:
        """Each row's cluster, from 0, or `NOISE`. Any details become columns of the labels."""

    def described(self, details: Mapping[str, Array]) -> Mapping[str, Array]:
        """The details as the labels' file should have them, where they are held as codes."""
        return details

    def is_sound(self, columns: int) -> bool:
        """Whether a model from a file suits rows of this width. Kernels check no bounds."""
        return True

    def state(self) -> dict[str, Any]:
        """What is saved, by name: arrays, numbers, texts and other models."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], version: int) -> Self:
        """The model that gave this `state`, in a release with this `state_version`."""
        return cls(**state)


@dataclass(frozen=True)
class Measured:
    """Each row's centre, and its cost there under `distance`.

    A row that is `noise` has the nearest centre. `details` are further columns for the labels.
    """

    nearest: Array
    costs: Array
    distance: Distance = field(default_factory=Euclidean)
    noise: Array | None = None
    details: Mapping[str, Array] = field(default_factory=dict)

    @property
    def labels(self) -> Array:
        nearest = self.nearest.astype(np.int32, copy=False)
        return nearest if self.noise is None else np.where(self.noise, np.int32(NOISE), nearest)

    @property
    def distances(self) -> Array:
        return self.distance.lengths(self.costs)

    @property
    def squared(self) -> Array:
        return self.distance.squares(self.costs)

    def tally(self, values: Array, weights: Array | None, k: int) -> Tally:
        """The sizes of the clusters, and the total of `values`, noise left out."""
        if self.noise is None:
            return Tally.of(self.nearest, values, weights, k)
        inside = ~self.noise
        weights = None if weights is None else weights[inside]
        return Tally.of(self.nearest[inside], values[inside], weights, k)


@dataclass(frozen=True)
class CenteredModel(Model):
    """A model with a centre for each cluster. `methods/means.py` gives centres to any other."""

    centers: Array

    @property
    def k(self) -> int:
        return len(self.centers)

    @property
    def distance(self) -> Distance:
        """How far a row is from a centre."""
        return Euclidean()

    @property
    def labels_follow_centers(self) -> bool:
        """Whether other centres would give other labels. If not, they are only a description."""
        return True

    @abstractmethod
    def measure(self, rows: Array) -> Measured: ...

    def measure_block(self, block: Block) -> Measured:
        """For the very rows that were fitted, on which the fit may have left something of use."""
        return self.measure(block.rows)

    def labels(self, rows: Array) -> Array:
        """Those of `measure`, where they are quicker to find alone."""
        return self.measure(rows).labels

    def assign(self, rows: Array) -> Labels:
        measured = self.measure(rows)
        return Labels(measured.labels, measured.details)


@runtime_checkable
class HasMemberships(Protocol):
    """A row belongs to every cluster, to a degree."""

    def memberships(self, rows: Array) -> Array:
        """Rows by clusters. Each row adds up to 1."""


@runtime_checkable
class HasOverlaps(Protocol):
    """A row may be in several clusters."""

    def members(self, rows: Array) -> tuple[Array, Array]:
        """The index of a row and one of its clusters, for every such pair, in that order."""


@runtime_checkable
class HasHierarchy(Protocol):
    """The clusters are the leaves of a binary tree, in order."""

    @property
    def children(self) -> Array:
        """Node n has the children `children[n]` and the next. A leaf has 0."""


@dataclass(frozen=True)
class LabelSql:
    """How a query labels a row: first the `terms`, and then the rules, which see only those."""

    terms: Sequence[str]
    label: Callable[[Sequence[str], Sequence[int]], str]
    """From the names of the terms and the ids of the clusters, to the row's id."""
    is_noise: Callable[[Sequence[str]], str] | None = None
    """From the names of the terms, to the condition that the row is noise."""


@runtime_checkable
class HasSql(Protocol):
    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        """For prepared values of these names. None if this very model has no SQL."""


def spread_of(points: Points, model: CenteredModel) -> Spread:
    """Each cluster's weight and SSE."""
    return points.reduce(partial(_spread, model))


def _spread(model: CenteredModel, block: Block) -> Spread:
    measured = model.measure_block(block)
    return Spread.of(measured.labels, measured.squared, block.weights, model.k)
