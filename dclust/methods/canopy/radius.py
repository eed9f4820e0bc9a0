"""Choose Canopy's T2 on a sample. No formula suits all data, so a ladder of values is tried."""

import math
from collections.abc import Iterator

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.neighbours import nearest_others, to_runner_up
from dclust.kernels.totals import exact_total
from dclust.methods.canopy.independent_set import take_in_order
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.lloyd import StopRule, converge
from dclust.methods.distances import Distance
from dclust.methods.seeding.cover import Cells, Cover

_RUNG = 0.93
_TINY = 0.1


def sizeable(cells: Cells) -> Array:
    """Which canopies are not tiny, with under a tenth of a typical one's weight.

    Typical is the median over rows. The mean over canopies would sink as more rows
    bring more outliers, each with a canopy of its own.
    """
    rising = np.sort(cells.mass)
    running = np.cumsum(rising)
    typical = min(rising[np.searchsorted(running, running[-1] / 2)], running[-1] / 8)
    return cells.mass >= _TINY * typical


def best_radius(sample: LocalPoints, widest: float, most: int, distance: Distance) -> float:
    """The T2 whose canopies, refined by Lloyd, are best set apart.

    That is judged by Euclidean distances between the rows as `distance` has embedded them.
    """
    sample = sample.mapped(distance.embed)
    most_seeds = min(len(sample.rows) / 8, 2 * math.sqrt(len(sample.rows)))
    best_score = -math.inf
    chosen = widest
    for t2, centers in _ladder(sample.rows, widest, most, distance):
        kept = sizeable(Cover(centers).weighed(sample))
        seeds = centers[kept]
        score = -1.0
        if len(seeds) > 1:
            # Without the rows of tiny canopies, one of which could drag a centre away.
            inside = kept[Centroids(centers).nearest(sample.rows)[0]]
            bulk = LocalPoints(sample.rows, inside * sample.masses)
            score = _separation(sample, converge(bulk, seeds, StopRule(30, 1e-3)).centers)
        if score > best_score:
            best_score = score
            chosen = t2
        if len(seeds) > most_seeds:
            break
    return chosen


def radius_for(rows: Array, count: int, widest: float, distance: Distance) -> float:
    """The largest T2 on the ladder that gives `count` canopies, or as near as the rows allow."""
    for t2, centers in _ladder(distance.embed(rows), widest, len(rows), distance):  # noqa: B007
        if len(centers) >= count:
            break
    return t2


def _ladder(
    rows: Array, widest: float, most: int, distance: Distance
) -> Iterator[tuple[float, Array]]:
    """Falling values of T2, and their centres. Values that would change nothing are skipped."""
    t2 = min(widest, _RUNG * _farthest(rows, rows[:1], distance) or 1.0)
    centers = take_in_order(rows, t2, most, distance)
    while True:
        yield t2, centers
        t2 = _RUNG * _farthest(rows, centers, distance)
        if not t2:
            return
        centers = take_in_order(rows, t2, most, distance)
        if len(centers) > most:
            return


def _farthest(rows: Array, centers: Array, distance: Distance) -> float:
    _, costs = distance.nearest(rows, centers)
    return float(distance.lengths(costs.max()))


def _separation(sample: LocalPoints, centers: Array) -> float:
    """The silhouette, with distances to centres in place of distances to rows."""
    if len(centers) < 2:
        return -1.0
    labels, own = Centroids(centers).nearest(sample.rows)
    other = to_runner_up(sample.rows, labels, centers, nearest_others(centers))
    return float(exact_total(1 - np.sqrt(own / np.maximum(other, 5e-324)), sample.weights))
