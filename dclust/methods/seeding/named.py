"""First centres, by the names that `init` takes besides k-means||."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated, Any

import numpy as np

from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.maxmin import farthest_first
from dclust.methods.centroid.search import sample_size
from dclust.methods.checks import PARALLEL, NameOrCenters
from dclust.methods.hierarchical.linkage import MOST_ROWS, cut, linked
from dclust.methods.seeding.coreset import sample_of
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.stats.column_ranges import ColumnRanges
from dclust.stats.row_sample import draw

_WARD_ROWS = 2000


def _plus_plus(points: Points, k: int, random: RandomStream) -> Array:
    size = max(20 * k, sample_size(k, points.survey.columns) // 5)
    sample = sample_of(points, size, 1, random.of("sample"))
    return kmeans_plus_plus(sample.rows, sample.masses, k, random)


def _random(points: Points, k: int, random: RandomStream) -> Array:
    for size in (k, 4 * k, 16 * k, 64 * k):  # more, while the rows drawn repeat each other
        drawn = draw(points, size, random)
        rows = drawn.distinct_rows()
        if len(rows) >= k or len(drawn.rows) < size:
            break
    return rows[:k]


def _uniform(points: Points, k: int, random: RandomStream) -> Array:
    ranges = ColumnRanges.of(points)
    shares = random.uniform(k * points.survey.columns).reshape(k, -1)
    return ranges.least + shares * (ranges.most - ranges.least)


def _farthest(points: Points, k: int, random: RandomStream) -> Array:
    return np.array([row for row, _ in islice(farthest_first(points, random), k)])


def _hierarchical(points: Points, k: int, random: RandomStream) -> Array:
    if 4 * k > MOST_ROWS:
        raise InputError(f"init='hierarchical' takes up to {MOST_ROWS // 4:,} clusters.")
    sample = sample_of(points, max(_WARD_ROWS, 4 * k), 1, random.of("sample"))
    weighted = sample.masses > 0
    rows = sample.rows[weighted]
    weights = sample.masses[weighted]
    merges = linked(rows, weights, "ward")
    of_equal_rows = (merges[:, 2] == 0).sum()
    labels = cut(merges, np.arange(len(merges)) < max(len(rows) - k, of_equal_rows))
    sums = np.zeros((labels.max() + 1, rows.shape[1]))
    np.add.at(sums, labels, rows * weights[:, None])
    return sums / np.bincount(labels, weights)[:, None]


SEEDINGS: dict[str, Callable[[Points, int, RandomStream], Array]] = {
    "k-means++": _plus_plus,
    "random": _random,
    "uniform": _uniform,
    "farthest": _farthest,
    "hierarchical": _hierarchical,
}
"""Each may give fewer than k, if it saw fewer distinct rows."""

SPARSE_SEEDINGS = (PARALLEL, "k-means++", "random")

Init = Annotated[Any, NameOrCenters((PARALLEL, *SEEDINGS))]
"""The setting `init`: a name, or the centres."""
