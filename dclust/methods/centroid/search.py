"""Leave Lloyd's local optimum by moving the least useful centres to where the error is.

This follows breathing k-means (Fritzke 2020): add some centres, run Lloyd, take as
many away, run Lloyd again, and keep the outcome if it costs less.
"""

import math
from itertools import count

from dclust.engine import progress
from dclust.engine.local_points import LocalPoints, nearby
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.lloyd import StopRule
from dclust.methods.centroid.moves import Solution, grown, pruned, settled
from dclust.methods.centroid.scouting import scouted
from dclust.methods.seeding.coreset import coreset
from dclust.methods.seeding.cover import Cells
from dclust.stats.row_sample import rows_that_fit

_GAIN = 1e-4
"""A breath that saves less than this share of the SSE has failed."""

# Lloyd's `tol` with the extra centres, without them, and for the final answer.
_ROUGH = 3e-3
_SETTLED = 3e-4
_POLISHED = 1e-5

_WORK = 3e11
"""An effort of 1 buys this many multiply-adds, counted as if no row were ever skipped."""
_FEWEST_PASSES = 30
_MOST_PASSES = 2000

_MOST_SCOUTED = 12
"""With more clusters than this, a restart seldom gets them all right at once."""
_RESTARTS = 9
_WORTH_SETTLING = 1.03
"""Centres from a few rows cost about this many times what they will once they have seen all."""


def sample_size(k: int, columns: int) -> int:
    return min(max(100_000, 500 * k), max(100 * k, rows_that_fit(columns)))


def stand_in(points: Points, cells: Cells, k: int, random: RandomStream) -> Points:
    """What to search: a weighted sample, or all rows if they are no more than that."""
    size = sample_size(k, points.survey.columns)
    if points.survey.rows <= size:
        return nearby(points, k)
    drawn = coreset(points, cells, size, random)
    return LocalPoints(drawn.rows, drawn.weights, k)


def search(points: Points, centers: Array, effort: float, random: RandomStream) -> Array:
    """Centres that cost less than these, as far as `effort` finds any.

    The budget is in counted work, never in seconds, so that every machine stops alike.
    """
    k, columns = centers.shape
    work = points.survey.rows * (k + 64) * (columns + 4)
    budget = int(effort * min(max(_WORK / work, _FEWEST_PASSES), _MOST_PASSES))
    last_pass = points.passes + budget

    def settle(start: Array, tol: float) -> Solution:
        left = last_pass - points.passes
        progress.report("Searching", budget - left, budget)
        most = max(1, min(100, left // 2))
        return settled(points, start, StopRule(most, tol))

    best = settle(centers, _SETTLED)
    if k <= _MOST_SCOUTED and best.sse:
        restarts = min(math.ceil(effort * _RESTARTS), budget // 8)
        rival = scouted(points, best.centers, restarts, random.of("scouts"))
        if rival and rival.sse < _WORTH_SETTLING * best.sse:
            rival = settle(rival.centers, _SETTLED)
            if rival.sse < best.sse and len(rival.centers) == k:
                best = rival

    depth = max(5, k // 12)
    failures = 0
    patience = math.ceil(effort * min(12, 2 + k // 4))
    for breath in count():
        if failures >= patience or last_pass - points.passes < 12 or not best.sse:
            break
        inhaled = settle(grown(points, best, depth, random.of(breath)), _ROUGH)
        if lacking := k + depth - len(inhaled.centers):  # a cluster splits only once at a time
            inhaled = settle(grown(points, inhaled, lacking, random.of(breath, "more")), _ROUGH)
        exhaled = settle(pruned(points, inhaled, k), _SETTLED)
        if exhaled.sse > best.sse * (1 - _GAIN):
            failures += 1
            depth = max(1, depth * 2 // 3)
        if exhaled.sse < best.sse and len(exhaled.centers) == k:
            best = exhaled
    return settle(best.centers, _POLISHED).centers
