"""What can be done to centres while rows keep their shortlists: iterate, split and drop."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets, row_by_row
from dclust.kernels.integer_screen import IntegerScreen
from dclust.kernels.nearest import nearest_labels
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import SparseRows, heaviest
from dclust.methods.centroid.lloyd import StopRule
from dclust.methods.centroid.moves import dispensable
from dclust.methods.centroid.shortlists import Shortlists, Standing, draw_by_cluster
from dclust.methods.distances import Distance
from dclust.methods.result import Iteration

PASSES_PER_STAGE = 4
_GOOD_SPLIT = 0.99
_LEAST_VALUES = 4096
_NEEDED = 3
"""A centre is needed if its loss is so many times that of the last which would have to go."""
_STEP = 0.02
"""A child starts this far from its parent towards a row, and so cuts the cluster in two. Among
many columns, one that started at the row would attract no other."""


@dataclass(frozen=True)
class ShortlistMoves:
    """Each leads to a new `Standing` on `points`, which `distance` has embedded."""

    points: Points
    distance: Distance

    def converged(self, now: Standing, stop: StopRule) -> tuple[Standing, tuple[Iteration, ...]]:
        history = []
        for iteration in range(1, stop.max_iter + 1):
            before = now
            now = self._step(before)
            shift = float(np.sqrt(row_by_row(now.centers, before.centers).max()))
            history.append(Iteration(iteration, sse=now.sse, shift=shift, restarted=0))
            if before.sse - now.sse <= stop.tol * now.sse:
                break
        return now, tuple(history)

    def _step(self, now: Standing) -> Standing:
        """Lloyd's iteration, on the shortlists."""
        return Standing.of(self.points, now.shortlists, self.means(now), before=now)

    def settled(
        self, lists: Shortlists, centers: Array, passes: int, before: Standing | None = None
    ) -> Standing:
        """After so many passes from `centers`."""
        now = Standing.of(self.points, lists, centers, before)
        for _ in range(passes - 1):
            now = self._step(now)
        return now

    def means(self, now: Standing) -> Array:
        """A centre with no rows stays where it is."""
        means = self.distance.centred(now.sums.means(self.points.survey.limbs)[0])
        vacant = np.isnan(means[:, 0])
        if vacant.any():
            means[vacant] = now.centers[vacant]
        return means

    def filled(self, now: Standing, size: int, passes: int, random: RandomStream) -> Standing:
        """With `size` centres that all have rows, as far as splitting clusters leads there."""
        most_filled = 0
        least_sse = math.inf
        while 0 < (filled := int(now.sums.occupied().sum())) < size:
            # A far row may take a cluster for itself, which is progress though it fills no other.
            if filled <= most_filled and now.sse >= _GOOD_SPLIT * least_sse:
                break
            most_filled = max(most_filled, filled)
            least_sse = min(least_sse, now.sse)
            lists, centers = self._split(now, size - filled, random.of("split", filled))
            empty = np.flatnonzero(~now.sums.occupied())
            is_slight = 2 * filled > size
            now = self.settled(*_without(lists, centers, empty), passes, now if is_slight else None)
        return now

    def _split(self, now: Standing, extra: int, random: RandomStream) -> tuple[Shortlists, Array]:
        """With up to `extra` more centres, shared out among the clusters by their errors."""
        # Shaken, so that one breath does not try the same clusters as the last.
        errors = now.errors * (1 + random.of("clusters").uniform(len(now.errors)) / 4)
        quotas = _apportioned(errors, extra, most=now.sums.counts - 1)
        draw = partial(draw_by_cluster, now.choices, quotas, random.of("rows"))
        drawn = self.points.reduce(draw).in_order()
        centers = self.means(now)
        if isinstance(centers, SparseRows):
            centers = self.distance.centred(_shortened(centers, quotas))
        parents = centers[drawn.labels]
        children = self.distance.centred(parents + _STEP * (drawn.columns["rows"] - parents))
        children = np.where(np.isnan(children[:, 0])[:, None], parents, children)
        lists = now.shortlists.with_children(drawn.labels, len(centers))
        return lists, np.vstack([centers, children])

    def breathed(self, now: Standing, depth: int, k: int, random: RandomStream) -> Standing:
        """With up to `depth` more centres, and then without the least useful, down to `k`."""
        grown = self._split(now, depth, random)
        now = self.settled(*grown, PASSES_PER_STAGE, before=now)
        while len(now.centers) > k:
            now = self._thinned(now, len(now.centers) - k)
        return now

    def _thinned(self, now: Standing, surplus: int) -> Standing:
        """Without at least one and up to `surplus` of the least useful centres.

        Neighbours stand in for one another, so not all of them can go at once. The rest wait for
        their losses to be measured anew, where going on would cost a centre that is needed.
        """
        centers = self.means(now)
        ranked = np.argsort(now.losses, kind="stable")[: 3 * surplus]
        losses = now.losses[ranked]
        dropped = np.array(dispensable(ranked, _stand_ins(centers, ranked), surplus))
        dropped = dropped[now.losses[dropped] <= _NEEDED * losses[surplus - 1]]
        return self.settled(*_without(now.shortlists, centers, dropped), 2, before=now)


def _shortened(centers: SparseRows, children: Array) -> Array:
    """A child has every column of its parent, so a parent of many keeps only its heaviest."""
    shortened: Array = heaviest(
        centers, (2 * centers.lengths // (children + 1)).clip(_LEAST_VALUES)
    )
    return shortened


def _stand_ins(centers: Array, chosen: Array) -> Array:
    """For each of the `chosen` centres, the nearest of the others."""
    if isinstance(centers, SparseRows):
        targets = Targets(centers)
        found = np.empty_like(chosen)
        for batch in targets.batches(len(chosen)):
            squared = targets.squared_distances(centers[chosen[batch]])
            squared[np.arange(len(squared)), chosen[batch]] = np.inf
            found[batch] = squared.argmin(axis=1)
        return found
    pairs = IntegerScreen(centers, np.float64).nearest(centers[chosen], 2).labels
    return np.where(pairs[:, 0] == chosen, pairs[:, -1], pairs[:, 0])


def _without(lists: Shortlists, centers: Array, dropped: Array) -> tuple[Shortlists, Array]:
    """On every list, each of the `dropped` gives way to the nearest of the others."""
    if not len(dropped):
        return lists, centers
    # The last centres fill the holes, so that most rows keep their labels.
    count = len(centers) - len(dropped)
    sources = np.arange(count)
    sources[dropped[dropped < count]] = np.setdiff1d(np.arange(count, len(centers)), dropped)
    kept = centers[sources]
    successors = np.empty(len(centers), np.int64)
    successors[sources] = np.arange(count)
    successors[dropped] = nearest_labels(centers[dropped], kept)
    return lists.relabelled(successors), kept


def _apportioned(errors: Array, extra: int, most: Array) -> Array:
    """How many of `extra` centres each cluster gets, so that the most error for one is least."""
    most = np.where(errors > 0, most, 0)
    if most.sum() <= extra:
        return most
    shares = errors / errors.max()

    def quotas(per_share: float) -> Array:
        return np.minimum(shares * per_share, most).astype(np.int64)

    # The largest factor that gives no more than `extra`, by halving its range of ratios.
    low, high = 0.5, 2.0**500
    for _ in range(48):
        middle = math.sqrt(low * high)
        low, high = (middle, high) if quotas(middle).sum() <= extra else (low, middle)
    found = quotas(low)
    found[np.flatnonzero(quotas(high) > found)[: extra - found.sum()]] += 1  # those that tie
    return found
