"""The rows to cluster, as an algorithm sees them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.groups import Groups
from dclust.engine.summaries import S, T
from dclust.engine.survey import Survey
from dclust.kernels.buffers import Array


@dataclass
class _PassCount:
    """Shared by points that were made from one another."""

    passes: int = 1


class Points(ABC):
    """Weighted rows in blocks. This is all that an algorithm can do with them, wherever they are.

    A pass is a picklable function of a `Block`. It must not change the rows, and may run twice. It
    never sees an empty block.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._count = _PassCount()

    @property
    def passes(self) -> int:
        """Reads of all rows so far, the survey included."""
        return self._count.passes

    @property
    @abstractmethod
    def starts(self) -> Array:
        """The position of each block's first row."""

    def reduce(self, summarise: Callable[[Block], S]) -> S:
        """Summarise each block where it lies, and merge the summaries."""
        self._count.passes += 1
        return self._reduce(summarise)

    def collect(self, function: Callable[[Block], T]) -> list[T]:
        """Each block's result, in row order. For results that the caller has room for."""
        self._count.passes += 1
        return self._collect(function)

    def per_block(self, function: Callable[[Block], Any]) -> Groups:
        """Each block's result, which stays where the block is."""
        self._count.passes += 1
        return self._per_block(function)

    def at(self, positions: Array) -> tuple[Array, Array]:
        """The rows at some rising positions, and their weights. No other row is read."""
        rows, weights = zip(*self._collect(partial(_at, positions)), strict=True)
        return np.concatenate(rows), np.concatenate(weights)

    @abstractmethod
    def mapped(self, function: Callable[[Array], Any]) -> "Points":
        """New points, with the same weights and blocks, whose rows are `function` of these.

        It may give `PackedRows`.
        """

    @abstractmethod
    def labelled(self, labels: Groups) -> Self:
        """The same blocks, each with its own `Labels` from `labels`."""

    @abstractmethod
    def _reduce(self, summarise: Callable[[Block], S]) -> S: ...

    @abstractmethod
    def _collect(self, function: Callable[[Block], T]) -> list[T]: ...

    @abstractmethod
    def _per_block(self, function: Callable[[Block], Any]) -> Groups: ...


def _at(positions: Array, block: Block) -> tuple[Array, Array]:
    first, last = np.searchsorted(positions, [block.start, block.start + len(block.rows)])
    chosen = positions[first:last] - block.start
    return block.rows[chosen], block.weights_at(chosen)
