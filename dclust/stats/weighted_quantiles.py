"""Exact weighted quantiles by group, by radix selection: each pass settles a few more bits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.columns import values_of, weigh_digits

Grouped = Callable[[Block], tuple[Array, Array]]


@dataclass(frozen=True)
class _Counts(Totals):
    counts: Array


def weighted_quantile(
    points: Points, view: Grouped, shape: tuple[int, int], level: Fraction, digits: int = 53
) -> tuple[Array, Array]:
    """For each group and column of `shape`, the least values that reach and that pass `level`.

    `view` gives a block's values, of at most `digits` binary digits, and their groups. Weights
    are rounded so that their total has about 62 bits. A group with no weight gets NaN.
    """
    weigh = partial(_weigh, view, points.survey.weight_unit)
    prefixes = np.zeros((math.prod(shape), 2), np.uint64)
    known = 0
    while known < 11 + digits:
        bits = min(_bits_per_pass(prefixes.size), 64 - known)
        counts = points.reduce(partial(weigh, prefixes, known, bits)).counts
        counted_as = (prefixes[:, :, None] == prefixes[:, None, :]).argmax(axis=2)
        running = np.take_along_axis(counts, counted_as[:, :, None], axis=1).cumsum(axis=2)
        if not known:
            totals = running[:, :1, -1]
            shares = [level * total for total in totals[:, 0].tolist()]
            ranks = np.array([[math.ceil(share) - 1, math.floor(share)] for share in shares])
        passed = running <= ranks[:, :, None]
        ranks -= (running * passed).max(axis=2)
        prefixes = prefixes << np.uint64(bits) | passed.sum(axis=2).astype(np.uint64)
        known += bits
    values = np.where(totals > 0, values_of(prefixes, known), np.nan) + 0.0
    return values[:, 0].reshape(shape), values[:, 1].reshape(shape)


def _bits_per_pass(prefixes: int) -> int:
    """Fewer for many prefixes, since each takes a count for every value of those bits."""
    if prefixes <= 128:
        return 12
    return 9 if prefixes <= 2**15 else 6


def _weigh(
    view: Grouped, unit: float, prefixes: Array, known: int, bits: int, block: Block
) -> _Counts:
    values, groups = view(block)
    return _Counts(weigh_digits(values, groups, block.whole_weights(unit), prefixes, known, bits))
