"""Exact quantiles of every column, by radix selection: each pass settles a few more bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.columns import count_digits, values_of

View = Callable[[Array], Array]


@dataclass(frozen=True)
class _Counts:
    counts: Array

    def merge(self, other: "_Counts") -> "_Counts":
        return _Counts(self.counts + other.counts)


def quantiles(points: Points, levels: Sequence[float], view: View | None = None) -> Array:
    """Levels by columns, as `numpy.nanquantile` gives, of the rows or of a `view` of them.

    Weights play no part. Every column must have a value.
    """
    columns, known = points.survey.columns, 0
    needed = 64 if view else 11 + points.survey.values.digits
    prefixes = np.zeros((columns, 2 * len(levels)), np.uint64)
    while known < needed:
        bits = min(12 if prefixes.size <= 128 else 9, 64 - known)
        counts = points.reduce(partial(_count, view, prefixes, known, bits)).counts
        counted_as = (prefixes[:, :, None] == prefixes[:, None, :]).argmax(axis=2)
        running = np.take_along_axis(counts, counted_as[:, :, None], axis=1).cumsum(axis=2)
        if not known:
            places = (running[:, :1, -1] - 1) * np.array(levels)
            ranks = np.hstack([np.floor(places), np.ceil(places)]).astype(np.int64)
        passed = running <= ranks[:, :, None]
        ranks -= (running * passed).max(axis=2)
        prefixes = prefixes << np.uint64(bits) | passed.sum(axis=2).astype(np.uint64)
        known += bits
    below, above = np.hsplit(values_of(prefixes, known), 2)
    return (below + (above - below) * (places % 1)).T + 0.0


def _count(view: View | None, prefixes: Array, known: int, bits: int, block: Block) -> _Counts:
    return _Counts(count_digits(view(block.rows) if view else block.rows, prefixes, known, bits))
