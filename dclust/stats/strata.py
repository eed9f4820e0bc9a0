"""A few rows of each label: those with the lowest keys. Random keys give a stratified sample."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import few_by_label


@dataclass(frozen=True)
class Strata:
    """At most `quota` rows of each of `k` labels. `columns` has an array for each thing kept."""

    k: int
    quota: int
    keys: Array
    positions: Array
    labels: Array
    columns: Mapping[str, Array]

    @classmethod
    def of(
        cls, keys: Array, positions: Array, labels: Array, k: int, quota: int,
        take: Callable[[Array], Mapping[str, Array]],
    ) -> "Strata":  # fmt: skip
        """`take` gives the columns at some indices. A row with an infinite key is passed over."""
        chosen = few_by_label(keys, positions, labels, k, quota)
        return cls(k, quota, keys[chosen], positions[chosen], labels[chosen], take(chosen))

    @classmethod
    def of_block(cls, block: Block, keys: Array, labels: Array, k: int, quota: int) -> "Strata":
        """With the columns `rows` and `weights`. A row labelled -1 must have an infinite key."""

        def take(chosen: Array) -> dict[str, Array]:
            weights = np.ones(len(chosen)) if block.weights is None else block.weights[chosen]
            return {"rows": block.rows[chosen], "weights": weights}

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
            np.concatenate([self.keys, other.keys]),
            np.concatenate([self.positions, other.positions]),
            np.concatenate([self.labels, other.labels]),
            self.k, self.quota, take,
        )  # fmt: skip

    def in_order(self) -> "Strata":
        """By label and then key, which no split of the rows can change."""
        return self.at(np.lexsort((self.positions, self.keys, self.labels)))

    def at(self, chosen: Array) -> "Strata":
        columns = {name: values[chosen] for name, values in self.columns.items()}
        return Strata(
            self.k, self.quota, self.keys[chosen], self.positions[chosen], self.labels[chosen],
            columns,
        )  # fmt: skip


def quota_for(sizes: Array, budget: int) -> int:
    """The most rows of each label that keep a sample within `budget`."""
    rising = np.sort(sizes)
    before, left = np.cumsum(rising) - rising, np.arange(len(rising), 0, -1)
    return int(min(rising[-1], ((budget - before) // left).max()))


def ranks_within(labels: Array) -> Array:
    """Each row's place among those of its label, for labels in rising order."""
    return np.arange(len(labels)) - np.searchsorted(labels, labels)
