"""Points held by Dask: on this process's threads, or on the workers of a cluster."""

import uuid
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import accumulate
from operator import attrgetter, methodcaller
from typing import Any, Self, cast

import numpy as np
from dask.delayed import Delayed

from dclust.engine import placement, tasks
from dclust.engine.blocks import ArrayPiece, Block, Origin, Piece
from dclust.engine.dask_groups import DaskGroups
from dclust.engine.folds import Fold
from dclust.engine.groups import Groups
from dclust.engine.held import Held, Remake
from dclust.engine.memory import configured_limit
from dclust.engine.points import Points
from dclust.engine.summaries import S, T, merged
from dclust.engine.survey import Survey
from dclust.errors import NoRowsError
from dclust.kernels.buffers import Array
from dclust.kernels.packed_rows import PackedRows

_TASKS_PER_THREAD = 4
"""In one process tasks are cheap, and a few more of them even out the threads. Not so for
a fold, which has a large summary for each task."""

_HERE = "here"

BlockRecord = tuple[int, Survey]
"""A block's first position, and what it held when first read."""


class DaskPoints(Points):
    """Loads and surveys `pieces`, each a `Piece` or a Dask task that yields one.

    With `missing_allowed` the rows may hold NaN, and suit only passes that expect it.
    """

    def __init__(self, pieces: Sequence[Piece | Delayed], *, missing_allowed: bool = False) -> None:
        self._hold = partial(
            Held, run=uuid.uuid4().hex, limit=configured_limit(), missing_allowed=missing_allowed
        )
        if any(isinstance(piece, Delayed) for piece in pieces):  # these lie where Dask made them
            loads = [self._load(piece) for piece in pieces]
        else:
            loads = tasks.side_by_side([partial(self._load, piece) for piece in pieces])
        self._adopt(pieces, tasks.persist(loads, "Loading"))

    def _adopt(self, pieces: Sequence[Piece | Delayed], held: Sequence[Delayed]) -> None:
        seen = attrgetter("survey", "sighting")
        found = tasks.compute([tasks.task("survey", seen, each) for each in held])
        surveys = [survey for survey, _ in found]
        filled = [index for index, survey in enumerate(surveys) if survey.rows]
        if not filled:
            raise NoRowsError("The input has no rows.")
        self.filled = filled
        """The pieces that have rows."""
        self.sightings = [found[index][1] for index in filled]
        """What each of those saw in its rows."""
        self._spent: list[Any] = []
        self._labels: list[Delayed] = []
        self._pieces = [pieces[index] for index in filled]
        self._held = [held[index] for index in filled]
        surveys = [surveys[index] for index in filled]
        starts = accumulate((survey.rows for survey in surveys[:-1]), initial=0)
        self._records: list[BlockRecord] = list(zip(starts, surveys, strict=True))
        self._threads: dict[str, int] = {}
        self._groups = [[index] for index in range(len(filled))]
        super().__init__(merged(*surveys))
        self.survey.require_weight()

    @property
    def starts(self) -> Array:
        return np.array([start for start, _ in self._records])

    def per_block(self, function: Callable[[Block], Any]) -> DaskGroups:
        return cast(DaskGroups, super().per_block(function))

    def mapped(self, function: Callable[[Array], Any]) -> "DaskPoints":
        points = DaskPoints(self.per_block(partial(_piece, function)).parts)
        points._count = self._count
        return points

    def remade(
        self, pieces: Sequence[Piece], remakes: Sequence[Remake], *, missing_allowed: bool = False
    ) -> "DaskPoints":
        """The points of other `pieces`, one for each of these, made in the place of these rows.

        These points, which must be of files, are then spent.
        """
        points = copy(self)
        points._hold = partial(self._hold, missing_allowed=missing_allowed)
        earlier = dict(zip(self.filled, self._held, strict=True))
        self._held = []
        loads = []
        for index, (piece, remake) in enumerate(zip(pieces, remakes, strict=True)):
            if index in earlier:
                succeed = methodcaller("succeeded_by", piece, remake, missing_allowed)
                loads.append(tasks.task("load", succeed, earlier[index]))
            else:
                loads.append(points._load(piece))
        points._adopt(pieces, tasks.persist(loads, "Preparing", last_use_of=earlier.values()))
        points._count.passes += self.passes
        return points

    def labelled(self, labels: Groups) -> Self:
        assert isinstance(labels, DaskGroups)
        twin = copy(self)
        twin._held = list(self._held)
        twin._labels = list(labels.kept("Labelling").parts)
        return twin

    def each(self, functions: Sequence[Callable[[Block], S]], stage: str) -> S:
        """A pass with a function of its own for each piece. `filled` says which are called."""
        self._count.passes += 1
        self._follow_workers()
        own = [functions[index] for index in self.filled]
        calls = (self._call([own[block] for block in group], group) for group in self._groups)
        jobs = [tasks.task("blocks", run, *held) for run, held in calls]
        summary: S = tasks.merge_results(jobs, stage)
        return summary

    def _collect(self, function: Callable[[Block], T]) -> list[T]:
        return tasks.compute(self._task_per_block(function))

    def _per_block(self, function: Callable[[Block], Any]) -> DaskGroups:
        return DaskGroups(self._task_per_block(function))

    def _reduce(self, summarise: Callable[[Block], S]) -> S:
        self._follow_workers()
        groups = self._groups
        if isinstance(summarise, Fold) and not tasks.active_client():
            groups = placement.groups([_HERE] * len(self._held), {_HERE: tasks.local_threads()})
        calls = [self._call([summarise] * len(group), group) for group in groups]
        return tasks.run_and_merge(calls, self._spent)

    def _task_per_block(self, function: Callable[[Block], Any]) -> list[Delayed]:
        calls = (self._call([function], [block]) for block in range(len(self._held)))
        return [tasks.task("block", run, *held) for run, held in calls]

    def _call(
        self, functions: list[Callable[[Block], T]], group: list[int]
    ) -> tuple[Callable[..., T], list[Delayed]]:
        run = partial(_summarise, functions, [self._records[block] for block in group])
        return run, [kept[block] for kept in (self._held, self._labels) if kept for block in group]

    def _load(self, piece: Piece | Delayed) -> Delayed:
        if isinstance(piece, Delayed):
            return tasks.task("load", self._hold, piece)
        return tasks.task("load", partial(self._hold, piece))

    def _moved(self, block: int) -> Delayed:
        """Files are read anew. A computed block is sent, as a shuffle may not repeat itself."""
        piece = self._pieces[block]
        if isinstance(piece, Delayed):
            return tasks.task("move", _itself, self._held[block])
        return self._load(piece)

    def _follow_workers(self) -> None:
        """Spread the blocks evenly whenever the workers have changed, and deal them into tasks."""
        client = tasks.active_client()
        threads = (
            client.nthreads() if client else {_HERE: _TASKS_PER_THREAD * tasks.local_threads()}
        )
        if threads == self._threads or not threads:
            return
        homes: list[str | None] = [_HERE] * len(self._held)
        if client:
            holders = client.who_has(client.futures_of(self._held))
            homes = [next(iter(holders.get(held.key, ())), None) for held in self._held]
            plan, loads = placement.moves(homes, threads), []
            for block, worker in plan.items():
                with tasks.preferring(worker):
                    loads.append(self._moved(block))
                homes[block] = worker
            for block, held in zip(plan, tasks.persist(loads), strict=True):
                self._held[block] = held
        self._threads, self._groups = threads, placement.groups(homes, threads)


def _itself(held: Held) -> Held:
    return held


def _piece(function: Callable[[Array], Any], block: Block) -> ArrayPiece:
    rows = function(block.rows)
    dtype = block.rows.dtype if isinstance(rows, PackedRows) else rows.dtype
    return ArrayPiece(rows, block.weights, dtype.name, Origin.COMPUTED)


def _summarise(
    functions: list[Callable[[Block], Any]], records: list[BlockRecord], *inputs: Any
) -> Any:
    """`inputs` are the held blocks, and then their labels if they have any."""
    labels = inputs[len(records) :]
    total = None
    for index, (function, record) in enumerate(zip(functions, records, strict=True)):
        block = inputs[index].open(*record)
        if labels:
            block = replace(block, labels=labels[index])
        if total is None:
            total = function(block)
        elif isinstance(function, Fold):
            function.add(total, block)
        else:
            total = total.merge(function(block))
    return total
