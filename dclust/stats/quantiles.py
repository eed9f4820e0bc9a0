"""Exact quantiles of every column, usually in one pass (Floyd and Rivest 1975).

A sample brackets each quantile. A pass counts what lies below the bracket, and keeps what lies
inside. If that is too much, it keeps a sample for a narrower bracket; if the bracket missed, the
next is the side that it missed on.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.columns import sift
from dclust.kernels.layout import in_columns, runs_in_cache
from dclust.kernels.random_stream import RandomStream

View = Callable[[Array], Array]
"""From rows to new ones, which lie as those of `in_columns` do."""

_KEPT_VALUES = 2**22
_LEAST_KEPT = 500
_DEVIATIONS = 4.5
"""Of a rank in a sample. A bracket this wide misses once in 150,000 times."""


def quantiles(
    points: Points,
    levels: Sequence[float],
    view: View = in_columns,
    columns: Array | None = None,
    sample: Array | None = None,
) -> Array:
    """Levels by columns, as `numpy.nanquantile` gives, of the rows or of a `view` of them.

    Weights play no part. Every column must have a value. `columns` picks some. A `sample` of the
    rows saves a pass, and changes no result.
    """
    columns = np.arange(points.survey.columns) if columns is None else columns
    searches = [
        _Search(column, level, inside=points.survey.rows)
        for column in columns.tolist()
        for level in levels
    ]
    if sample is not None:
        _narrow_all(searches, view(sample))

    while unsettled := [search for search in searches if not search.is_settled]:
        room = max(_LEAST_KEPT, _KEPT_VALUES // len(unsettled))
        brackets = np.array([(each.low, each.high, room / each.inside) for each in unsettled])
        searched = np.array([search.column for search in unsettled])
        draws = RandomStream(points.passes)
        sifted = points.reduce(partial(_sift, view, searched, brackets, draws))
        for index, search in enumerate(unsettled):
            search.learn(sifted.counts[index].tolist(), sifted.kept_of(index))
    found = np.array([search.quantile() for search in searches])
    return found.reshape(len(columns), len(levels)).T + 0.0  # -0.0 becomes 0.0


def _narrow_all(searches: Sequence["_Search"], sample: Array) -> None:
    sample.sort(axis=0)
    for search in searches:
        values = sample[:, search.column]
        search.narrow(values[~np.isnan(values)], search.level)


@dataclass
class _Search:
    """For one quantile, which lies between the values at two ranks."""

    column: int
    level: float
    inside: float
    """About how many values lie between `low` and `high`."""
    low: float = -math.inf
    high: float = math.inf
    position: float | None = None
    """Among the values, once those are counted."""
    values: dict[int, float] = field(default_factory=dict)
    """By rank."""

    @property
    def is_settled(self) -> bool:
        return self.position is not None and not self._open_ranks()

    def quantile(self) -> float:
        assert self.position is not None
        below = self.values[math.floor(self.position)]
        above = self.values[math.ceil(self.position)]
        return below + (above - below) * (self.position % 1)

    def narrow(self, ascending: Array, level: float) -> None:
        """From a sample of the values inside, among which the quantile has this `level`."""
        count = len(ascending)
        margin = _DEVIATIONS * math.sqrt(count * level * (1 - level)) + _DEVIATIONS
        first = math.floor(count * level - margin)
        last = math.ceil(count * level + margin)
        if first >= 0:
            self.low = float(ascending[first])
        if last < count:
            self.high = float(ascending[last])
        self.inside *= (min(last, count) - max(first, -1)) / (count + 1)

    def learn(self, counts: Sequence[int], kept: Array) -> None:
        """From what `sift` found in all rows."""
        below, to_low, under_high, to_high, present = counts
        self.position = (present - 1) * self.level
        inside = under_high - to_low
        for rank in self._open_ranks():
            if below <= rank < to_low:
                self.values[rank] = self.low
            elif under_high <= rank < to_high:
                self.values[rank] = self.high
            elif to_low <= rank < under_high and len(kept) == inside:
                self.values[rank] = float(np.partition(kept, rank - to_low)[rank - to_low])
        if self.is_settled:
            return

        rank = self._open_ranks()[0]
        if rank < below:
            self.low, self.high = -math.inf, self.low
            self.inside = below
        elif rank >= to_high:
            self.low, self.high = self.high, math.inf
            self.inside = present - to_high
        else:
            self.inside = inside
            self.narrow(np.sort(kept), (rank - to_low) / inside)

    def _open_ranks(self) -> list[int]:
        assert self.position is not None
        ranks = math.floor(self.position), math.ceil(self.position)
        return [rank for rank in ranks if rank not in self.values]


@dataclass(frozen=True)
class _Sifted(Totals):
    """`kept` has a part for each block: values in order of their search, and where each begins."""

    counts: Array
    kept: list[tuple[Array, Array]]

    def kept_of(self, search: int) -> Array:
        parts = [values[starts[search] : starts[search + 1]] for values, starts in self.kept]
        return np.concatenate(parts)


def _sift(
    view: View, columns: Array, brackets: Array, random: RandomStream, block: Block
) -> _Sifted:
    counts = []
    kept = []
    for run in runs_in_cache(block.rows):
        rows = view(block.rows[run])
        draws = random.uniform(len(rows), block.start + run.start)
        run_counts, run_kept = sift(rows, columns, brackets, draws)
        counts.append(run_counts)
        kept.append(run_kept)
    by_run = np.array(counts)
    totals = by_run.sum(axis=0)
    searches = np.arange(len(columns), dtype=np.min_scalar_type(len(columns)))  # sorted by radix
    owners = np.tile(searches, len(by_run)).repeat(by_run[:, :, -1].ravel())
    values = np.concatenate(kept)[np.argsort(owners, kind="stable")]
    return _Sifted(totals[:, :-1], [(values, np.cumsum([0, *totals[:, -1]]))])
