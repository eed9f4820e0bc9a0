"""Several fits of the same rows that share their passes, though each is written as if alone."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextvars import copy_context
from dataclasses import dataclass, replace
from queue import SimpleQueue
from typing import Any

from dclust.engine.blocks import Block
from dclust.engine.groups import Groups
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.engine.summaries import S, T
from dclust.kernels.buffers import Array

_MOST_AT_ONCE = 10
"""Each holds a sample on the driver."""


def together(points: Points, fits: Sequence[Callable[[Points], T]]) -> list[T]:
    """Each fit runs on a thread. Once all have asked for a pass, one pass answers them all."""
    if len(fits) == 1 or isinstance(points, LocalPoints):
        return [fit(points) for fit in fits]
    if len(fits) > _MOST_AT_ONCE:
        batches = (fits[at : at + _MOST_AT_ONCE] for at in range(0, len(fits), _MOST_AT_ONCE))
        return [result for batch in batches for result in together(points, batch)]
    lanes = [_Lane(points, fit) for fit in fits]
    live = dict(enumerate(lanes))
    try:
        while asked := {n: ask for n, lane in live.items() if (ask := lane.asks.get())}:
            live = {n: live[n] for n in asked}
            for n, summary in points.reduce(_Shared(asked)).summaries.items():
                live[n].answers.put(summary)
    finally:
        for lane in lanes:
            lane.answers.put(None)
    return [lane.outcome.result() for lane in lanes]


class _Lane(Points):
    """None in `asks` says that the fit has ended, and in `answers` that it must."""

    def __init__(self, points: Points, fit: Callable[[Points], Any]) -> None:
        super().__init__(points.survey)
        self._points, self.outcome = points, Future[Any]()
        self.asks: SimpleQueue[Any] = SimpleQueue()
        self.answers: SimpleQueue[Any] = SimpleQueue()
        threading.Thread(target=copy_context().run, args=(self._run, fit), daemon=True).start()

    @property
    def starts(self) -> Array:
        return self._points.starts

    def labelled(self, labels: Groups) -> Points:  # type: ignore[override]
        """The other fits have no use for these labels, so passes over them are not shared."""
        return self._points.labelled(labels)

    def mapped(self, function: Callable[[Array], Any]) -> Points:
        return self._points.mapped(function)

    def _run(self, fit: Callable[[Points], Any]) -> None:
        try:
            self.outcome.set_result(fit(self))
        except BaseException as error:
            self.outcome.set_exception(error)
        self.asks.put(None)

    def _reduce(self, summarise: Callable[[Block], S]) -> S:
        self.asks.put(summarise)
        summary: S | None = self.answers.get()
        if summary is None:
            raise CancelledError
        return summary

    def _per_block(self, function: Callable[[Block], Any]) -> Groups:
        return self._points.per_block(function)

    def _collect(self, function: Callable[[Block], T]) -> list[T]:
        return self._points.collect(function)


@dataclass(frozen=True)
class _Summaries:
    summaries: Mapping[int, Any]

    def merge(self, other: "_Summaries") -> "_Summaries":
        return _Summaries({n: own.merge(other.summaries[n]) for n, own in self.summaries.items()})


@dataclass(frozen=True)
class _Shared:
    passes: Mapping[int, Callable[[Block], Any]]

    def __call__(self, block: Block) -> _Summaries:
        known = block.memo.take("lanes") or {}
        memos = {n: known.get(n) or block.memo.another() for n in self.passes}
        found = {n: run(replace(block, memo=memos[n])) for n, run in self.passes.items()}
        block.memo.put("lanes", memos, 0)
        return _Summaries(found)
