"""Bring rows to the driver: those with the lowest keys. A key is usually random."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import is_sparse, row_keys
from dclust.limits import MOST_COLUMNS


@dataclass(frozen=True)
class RowSample:
    """At most `limit` rows, by rising key and then position."""

    limit: int
    keys: Array
    positions: Array
    rows: Array
    weights: Array

    @classmethod
    def lowest(cls, block: Block, keys: Array, limit: int, below: float = math.inf) -> "RowSample":
        """The `limit` rows of the block whose keys are lowest, of those under `below`."""
        # The limit-th lowest key of a part bounds that of the whole, and is quicker to find.
        part = keys[:: max(1, math.isqrt(len(keys) // limit))]
        cut = np.partition(part, limit - 1)[limit - 1] if len(part) >= limit else below
        chosen = np.flatnonzero(keys <= cut if cut < below else keys < below)
        chosen = chosen[np.argsort(keys[chosen], kind="stable")[:limit]]
        return cls(
            limit=limit,
            keys=keys[chosen],
            positions=block.start + chosen,
            rows=block.rows[chosen],
            weights=block.weights_at(chosen),
        )

    def merge(self, other: "RowSample") -> "RowSample":
        return RowSample.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence["RowSample"]) -> "RowSample":
        keys = np.concatenate([part.keys for part in parts])
        positions = np.concatenate([part.positions for part in parts])
        order = np.argsort(keys, kind="stable")
        if (np.diff(keys[order]) == 0).any():
            order = np.lexsort((positions, keys))
        limit = parts[0].limit
        order = order[:limit]
        rows = _picked([part.rows for part in parts], order)
        weights = np.concatenate([part.weights for part in parts])[order]
        return cls(limit, keys=keys[order], positions=positions[order], rows=rows, weights=weights)

    def distinct_rows(self) -> Array:
        """The rows as float64, each value once, where it first occurs."""
        rows = self.rows.astype(np.float64)
        if not is_sparse(rows):
            rows += 0.0  # -0.0 becomes 0.0
        firsts: dict[bytes, int] = {}
        for at, key in enumerate(row_keys(rows)):
            firsts.setdefault(key, at)
        return rows[list(firsts.values())]


def _picked(parts: Sequence[Array], order: Array) -> Array:
    """These of the parts' rows. Each part gives its first ones, and none is copied twice."""
    if is_sparse(*parts):
        return np.concatenate(parts)[order]
    ends = np.cumsum([len(part) for part in parts])
    ranks = np.full(ends[-1], len(order))
    ranks[order] = np.arange(len(order))
    rows = np.empty((len(order), parts[0].shape[1]), parts[0].dtype)
    for part, own in zip(parts, np.split(ranks, ends[:-1]), strict=True):
        taken = own[own < len(order)]
        rows[taken] = part[: len(taken)]
    return rows


def priorities(block: Block, random: RandomStream, odds: Array | None) -> Array:
    """Keys whose lowest few are a sample in proportion to `odds` (Duffield et al. 2007).

    A row whose odds are 0 gets an infinite key, and is never picked.
    """
    keys = random.uniform(len(block.rows), block.start)
    if odds is not None:
        with np.errstate(divide="ignore", over="ignore"):
            keys /= odds
    return keys


def rows_that_fit(columns: int) -> int:
    """How many rows the driver should take at once. Sparse ones get the same samples as dense."""
    return min(2**20, 2**23 // min(columns, MOST_COLUMNS))


def few_rows(most: int, columns: int) -> int:
    """For an estimate that is made many times: `most`, but fewer if the rows are wide."""
    return min(most, max(most // 4, 64 * most // columns), rows_that_fit(columns) // 2)


def draw(points: Points, count: int, random: RandomStream) -> RowSample:
    """`count` rows by weight, without replacement; fewer if no more have any weight."""
    return points.reduce(partial(_draw, count, random))


def first_in_order(points: Points, count: int, order: RandomStream) -> RowSample:
    """The first `count` rows in a random order that takes no heed of weight."""
    return points.reduce(partial(_first_in_order, count, order))


def first_with_weight(points: Points, count: int, order: RandomStream) -> RowSample:
    """As `first_in_order`, but passing over the rows of weight 0."""
    return points.reduce(partial(_first_with_weight, count, order))


def keys_if_weighted(block: Block, order: RandomStream) -> Array:
    """The keys of that order: as if all rows weighed the same, but infinite for a weight of 0."""
    return priorities(block, order, None if block.weights is None else block.weights > 0)


def _first_with_weight(count: int, order: RandomStream, block: Block) -> RowSample:
    return RowSample.lowest(block, keys_if_weighted(block, order), count)


def _first_in_order(count: int, order: RandomStream, block: Block) -> RowSample:
    return RowSample.lowest(block, priorities(block, order, None), count)


def _draw(count: int, random: RandomStream, block: Block) -> RowSample:
    return RowSample.lowest(block, priorities(block, random, block.weights), count)


def ample_share(wanted: int, rows: Any) -> Any:
    """A bar under which at least `wanted` random keys of so many `rows` are all but sure to lie."""
    return (wanted + 8 * wanted**0.5 + 30) / np.maximum(rows, 1)
