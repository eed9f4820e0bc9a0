"""Restart k-means on a few rows, for optima that no small move leads to.

With a handful of clusters in data that has none apart, as in most tables of customers, the optima
have few centres in common. Moving a centre or two then leads back to where it started.
"""

from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened
from dclust.methods.centroid.assign import tally_at
from dclust.methods.centroid.lloyd import StopRule
from dclust.methods.centroid.moves import Solution, merged, settled
from dclust.methods.seeding.coreset import sample_of
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.stats.row_sample import few_rows

_ROWS = 2000
_STOP = StopRule(20, 3e-3)
_POLISHING = StopRule(30, 2e-4)
_TRIES = 3
_SPARE_CENTERS = 4
_SAME_COST = 1e-3
_ENOUGH_AGREEING = 2
"""If this many restarts at the outset all end in the known optimum, no more are tried."""
_DIFFUSE = 0.5
"""But all are, if that optimum leaves this share of the variance: it then parts no real groups."""


def scouted(points: Points, known: Array, restarts: int, random: RandomStream) -> Solution | None:
    """The cheapest on `points` of the optima that are not the `known` one, if any is met."""
    k = len(known)
    few = sample_of(points, few_rows(_ROWS, known.shape[1]), k, random.of("few"))
    costs_met = [settled(few, known, _STOP).sse]
    is_diffuse = costs_met[0] > _DIFFUSE * settled(few, known[:1], _STOP).sse
    found: list[Solution] = []
    for turn in range(restarts):
        if turn == _ENOUGH_AGREEING and not found and not is_diffuse:
            break
        solution = restarted(few, k, random.of(turn), overshoot=turn % 3 != 1)
        is_new = all(abs(solution.sse - cost) > _SAME_COST * cost for cost in costs_met)
        if is_new and len(solution.centers) == k:
            costs_met.append(solution.sse)
            found.append(
                Solution(solution.centers, coarsened(tally_at(points, solution.centers).sse))
            )
    return min(found, key=lambda solution: solution.sse, default=None)


def best_of_restarts(few: LocalPoints, k: int, random: RandomStream) -> Solution:
    """Nearly as good as a search. One restart alone ends in a poor optimum too often."""
    tries = (restarted(few, k, random.of(turn), overshoot=turn != 1) for turn in range(_TRIES))
    return settled(few, min(tries, key=lambda solution: solution.sse).centers, _POLISHING)


def restarted(few: LocalPoints, k: int, random: RandomStream, *, overshoot: bool) -> Solution:
    """A rough fit from new seeds. To `overshoot` is to fit too many centres, and join some."""
    count = k + _SPARE_CENTERS if overshoot else k
    solution = settled(few, kmeans_plus_plus(few.rows, few.masses, count, random), _STOP)
    if len(solution.centers) > k:
        return settled(few, merged(few, solution, k), _STOP)
    return solution
