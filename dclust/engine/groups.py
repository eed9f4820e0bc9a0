"""Values that stay where they were made: one for each block, or for each group of a shuffle."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from dclust.engine.summaries import S, merged
from dclust.kernels.buffers import Array

Address = Callable[[Any], Mapping[int, Any]]
"""From one value to its parcels, by the number of the group that each is for."""


class Groups(ABC):
    """On Dask, nothing runs until `kept` or `reduce`."""

    @abstractmethod
    def map(self, function: Callable[..., Any], *others: Self) -> Self:
        """`function` of each value, and of the matching ones of `others`."""

    @abstractmethod
    def send(self, address: Address, count: int) -> Self:
        """`count` new groups, each with the list of its parcels, in the order of their senders."""

    @abstractmethod
    def kept(self, stage: str) -> Self:
        """Computed and held, to be used more than once. Progress is reported as `stage`."""

    @abstractmethod
    def reduce(self, summarise: Callable[..., S], stage: str, *others: Self) -> S:
        """The merged summaries of each value, with the matching ones of `others`."""


@dataclass(frozen=True)
class LocalGroups(Groups):
    """Values in this process, worked out at once."""

    values: Sequence[Any]

    def map(self, function: Callable[..., Any], *others: "LocalGroups") -> "LocalGroups":
        inputs = zip(self.values, *(other.values for other in others), strict=True)
        return LocalGroups([function(*values) for values in inputs])

    def send(self, address: Address, count: int) -> "LocalGroups":
        received: list[list[Any]] = [[] for _ in range(count)]
        for value in self.values:
            for group, parcel in address(value).items():
                received[group].append(parcel)
        return LocalGroups(received)

    def kept(self, stage: str) -> "LocalGroups":
        return self

    def reduce(self, summarise: Callable[..., S], stage: str, *others: "LocalGroups") -> S:
        summary: S = merged(*self.map(summarise, *others).values)
        return summary


def by_group(groups: Array) -> Iterator[tuple[int, Array]]:
    """Each group that occurs, with the indices of its rows."""
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    for group, members in enumerate(np.split(order, np.cumsum(np.bincount(groups))[:-1])):
        if len(members):
            yield group, members
