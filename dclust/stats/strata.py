"""A few rows of each label: those with the lowest keys. Random keys give a stratified sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import few_by_label


@dataclass(frozen=True)
class Strata:
    """At most `quota` rows of each of `k` labels. `columns` has an array for each thing kept.

    Each label may have a quota of its own. If that is 0, its rows must have infinite keys.
    """

    k: int
    quota: int | Array
    keys: Array
    positions: Array
    labels: Array
    columns: Mapping[str, Array]

    @classmethod
    def of(
        cls,
        keys: Array,
        positions: Array,
        labels: Array,
        k: int,
        quota: int | Array,
        take: Callable[[Array], Mapping[str, Array]],
    ) -> "Strata":
        """The rows of each label with the lowest keys. One with an infinite key is passed over.

        `take` gives the columns at some indices.
        """
        chosen = few_by_label(keys, positions, labels, k, quota)
        return cls(
            k=k,
            quota=quota,
            keys=keys[chosen],
            positions=positions[chosen],
            labels=labels[chosen],
            columns=take(chosen),
        )

    @classmethod
    def of_block(
        cls, block: Block, keys: Array, labels: Array, k: int, quota: int | Array
    ) -> "Strata":
        """With the columns `rows` and `weights`. A row labelled -1 must have an infinite key."""

        def take(chosen: Array) -> dict[str, Array]:
            return {"rows": block.rows[chosen], "weights": block.weights_at(chosen)}

        positions = np.arange(block.start, block.start + len(keys))
        return cls.of(keys, positions, np.maximum(labels, 0), k, quota, take)

    def merge(self, other: "Strata") -> "Strata":
        def take(chosen: Array) -> dict[str, Array]:
            mine, theirs = np.split(chosen, [np.searchsorted(chosen, len(self.keys))])
            return {
                name: np.concatenate([values[mine], other.columns[name][theirs - len(self.keys)]])
                for name, values in self.columns.items()
            }

        return Strata.of(
            keys=np.concatenate([self.keys, other.keys]),
            positions=np.concatenate([self.positions, other.positions]),
            labels=np.concatenate([self.labels, other.labels]),
            k=self.k,
            quota=self.quota,
            take=take,
        )

    def in_order(self) -> "Strata":
        """By label and then key, which no split of the rows can change."""
        return self.at(np.lexsort((self.positions, self.keys, self.labels)))

    def at(self, chosen: Array) -> "Strata":
        return replace(
            self,
            keys=self.keys[chosen],
            positions=self.positions[chosen],
            labels=self.labels[chosen],
            columns={name: values[chosen] for name, values in self.columns.items()},
        )


def quota_for(sizes: Array, budget: int) -> int:
    """The most rows of each label that keep a sample within `budget`."""
    rising = np.sort(sizes)
    before = np.cumsum(rising) - rising
    left = np.arange(len(rising), 0, -1)
    return int(min(rising[-1], ((budget - before) // left).max()))


def ranks_within(labels: Array) -> Array:
    """Each row's rank among those of its label, for labels in rising order."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
