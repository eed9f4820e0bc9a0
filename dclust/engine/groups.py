"""Values that stay where they were made: one for each block, or for each group of a shuffle."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.shuffle import regrouped
from dclust.engine.summaries import S


@dataclass(frozen=True)
class Groups:
    """Nothing runs until `kept` or `reduce`."""

    parts: Sequence[Delayed]

    def map(self, function: Callable[..., Any], *others: "Groups") -> "Groups":
        """`function` of each value, and of the matching ones of `others`."""
        inputs = zip(self.parts, *(other.parts for other in others), strict=True)
        return Groups([tasks.task("map", function, *values) for values in inputs])

    def send(self, address: Callable[[Any], Mapping[int, Any]], count: int) -> "Groups":
        """`address` makes parcels for `count` new groups, each of which gets a list of its own."""
        return Groups(regrouped(self.map(address).parts, count))

    def kept(self, stage: str) -> "Groups":
        return Groups(tasks.persist(self.parts, stage))

    def reduce(self, summarise: Callable[..., S], stage: str, *others: "Groups") -> S:
        summary: S = tasks.merge_results(self.map(summarise, *others).parts, stage)
        return summary
