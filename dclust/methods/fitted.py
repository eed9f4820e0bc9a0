"""What a method is, and what it returns."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from dclust.engine.points import Points
from dclust.errors import FewerClustersWarning
from dclust.kernels.assignment import nearest
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.panel import pack


@dataclass(frozen=True)
class Centroids:
    """A model that gives each row to its nearest centre. Its fields are all that is saved."""

    centers: Array

    def assign(self, rows: Array) -> tuple[Array, Array]:
        """Each row's label, and its squared distance to that centre."""
        labels, squared = nearest(rows, pack(self.centers, rows.dtype))
        return labels.view(np.int32), squared


@dataclass(frozen=True)
class Iteration:
    """One line of a fit's history.

    `sse` is the cost after the move, or None where the stop rule had no use for it.
    `shift` is the longest move of a centre, and `restarted` counts empty clusters.
    """

    iteration: int
    sse: float | None
    shift: float
    restarted: int


@dataclass(frozen=True)
class Fit:
    """`findings` are figures of the method's own, for the summary. `asked` is the k wanted."""

    model: Centroids
    iterations: int
    history: tuple[Iteration, ...] = ()
    findings: Mapping[str, Any] = field(default_factory=dict)
    asked: int = 0

    def warn_if_short(self) -> None:
        if (found := len(self.model.centers)) < self.asked:
            warnings.warn(
                f"Found {found:,} of the {self.asked:,} clusters asked for: "
                "the data has no more distinct rows with any weight.",
                FewerClustersWarning,
                stacklevel=3,
            )


class Method(Protocol):
    """A frozen dataclass of settings, named as its estimator's parameters are."""

    def fit(self, points: Points, chance: Chance) -> Fit: ...
