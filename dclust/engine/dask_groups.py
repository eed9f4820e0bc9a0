"""`Groups` as Dask tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.groups import Address, Groups
from dclust.engine.shuffle import regrouped
from dclust.engine.summaries import S


@dataclass(frozen=True)
class DaskGroups(Groups):
    parts: Sequence[Delayed]
    is_kept: bool = False

    def map(self, function: Callable[..., Any], *others: "DaskGroups") -> "DaskGroups":
        inputs = zip(self.parts, *(other.parts for other in others), strict=True)
        return DaskGroups([tasks.task("map", function, *values) for values in inputs])

    def send(self, address: Address, count: int) -> "DaskGroups":
        return DaskGroups(regrouped(self.map(address).parts, count))

    def kept(self, stage: str) -> "DaskGroups":
        if self.is_kept:
            return self
        return DaskGroups(tasks.persist(self.parts, stage), is_kept=True)

    def reduce(self, summarise: Callable[..., S], stage: str, *others: "DaskGroups") -> S:
        summary: S = tasks.merge_results(self.map(summarise, *others).parts, stage)
        return summary
