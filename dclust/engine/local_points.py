"""Points in this process: the samples and candidates that a pass brought back."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from itertools import pairwise
from operator import attrgetter
from typing import Any, Self

import numpy as np

from dclust.engine.blocks import Block, Memo
from dclust.engine.groups import Groups, LocalGroups
from dclust.engine.memory import configured_limit
from dclust.engine.points import Points
from dclust.engine.summaries import S, T, merged
from dclust.engine.survey import Survey
from dclust.engine.tasks import local_threads
from dclust.kernels.buffers import Array, frozen
from dclust.kernels.packed_rows import unpacked

_FEW_VALUES = 2**22
_WORK_PER_THREAD = 4_000_000
"""Multiply-adds below which waking a thread costs more than it saves."""
_WORK_PER_SPARSE_VALUE = 4


class LocalPoints(Points):
    """A search runs thousands of passes, each shorter than one round trip through Dask.

    `k` is about how many centres a pass will carry; it sets the number of blocks, each with a
    thread, unless their `starts` are given. Rows that are not `derived` are the user's own.
    """

    def __init__(
        self,
        rows: Array,
        weights: Array | None = None,
        k: int = 1,
        *,
        starts: Sequence[int] = (),
        derived: bool = True,
    ) -> None:
        self.rows = unpacked(rows)
        self.weights = None if weights is None else frozen(weights, np.float64)
        super().__init__(Survey.of(self.rows, self.weights, derived=derived))
        starts = starts or _starts_for(self.survey, k)
        self._blocks = [
            Block(
                self.rows[start:stop],
                None if self.weights is None else self.weights[start:stop],
                start,
                Memo(configured_limit()),
            )
            for start, stop in pairwise([*starts, len(self.rows)])
        ]
        self._pool = ThreadPoolExecutor(len(starts), "dclust") if len(starts) > 1 else None

    @property
    def masses(self) -> Array:
        """The weights, or ones."""
        return np.ones(len(self.rows)) if self.weights is None else self.weights

    @property
    def starts(self) -> Array:
        return np.array([block.start for block in self._blocks])

    def labelled(self, labels: Groups) -> Self:
        assert isinstance(labels, LocalGroups)
        pairs = zip(self._blocks, labels.values, strict=True)
        twin = copy(self)
        twin._blocks = [replace(block, labels=own) for block, own in pairs]
        return twin

    def mapped(self, function: Callable[[Array], Any]) -> "LocalPoints":
        return LocalPoints(function(self.rows), self.weights, starts=self.starts.tolist())

    def _per_block(self, function: Callable[[Block], Any]) -> LocalGroups:
        return LocalGroups(self._collect(function))

    def _reduce(self, summarise: Callable[[Block], S]) -> S:
        return merged(*self._collect(summarise))

    def _collect(self, function: Callable[[Block], T]) -> list[T]:
        if self._pool is None:
            return [function(self._blocks[0])]
        others = [self._pool.submit(function, block) for block in self._blocks[1:]]
        return [function(self._blocks[0]), *(other.result() for other in others)]


def _starts_for(survey: Survey, k: int) -> list[int]:
    rows = survey.rows
    per_value = _WORK_PER_SPARSE_VALUE if survey.is_sparse else 1
    work = (k + 16) * (per_value * survey.values_held + 4 * rows)
    if work < 2 * _WORK_PER_THREAD:
        return [0]
    threads = max(1, min(local_threads(), work // _WORK_PER_THREAD, rows))
    return [rows * part // threads for part in range(threads)]


def nearby(points: Points, k: int) -> Points:
    """A copy in this process if the rows are few, so that many passes over them are quick."""
    return points if points.survey.values_held > _FEW_VALUES else fetched(points, k)


def fetched(points: Points, k: int = 1) -> LocalPoints:
    """All rows in this process. For points that the caller knows to be few."""
    if isinstance(points, LocalPoints):
        return points
    rows, weights = zip(*points.collect(attrgetter("rows", "weights")), strict=True)
    joined = np.concatenate(weights) if points.survey.weights else None
    return LocalPoints(np.concatenate(rows), joined, k)
