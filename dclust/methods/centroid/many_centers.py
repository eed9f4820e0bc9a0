"""The default fit for many centres, where one scan of every row by every centre is dear.

The centres grow as a tree, eightfold at each level. A few rounds follow, each of one scan, which
gives every row a shortlist, and of many cheap iterations on those lists. Between iterations a
round breathes (Fritzke 2020): it splits the worst clusters, and drops as many of the least useful.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block, Labels
from dclust.engine.groups import Groups
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.engine.survey import Survey
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.kernels.distances import Targets, row_by_row
from dclust.kernels.integer_screen import IntegerScreen
from dclust.kernels.nearest import nearest_labels
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import SparseRows
from dclust.kernels.totals import exact_total
from dclust.limits import MOST_COLUMNS
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.fit_state import FitState
from dclust.methods.centroid.lloyd import StopRule, topped_up
from dclust.methods.centroid.moves import dispensable
from dclust.methods.centroid.shortlists import Shortlists, Standing, draw_by_cluster
from dclust.methods.distances import Distance
from dclust.methods.result import Iteration
from dclust.metrics.tally import Tally

_LEAST_SHAPES = ((64, 128), (512, 64), (2048, 1))
"""Centres and columns, from which on this route is the better one."""
_LEAST_SPARSE_COLUMNS = 256
_MOST_FILLED = 1 / 16
"""Rows as wide as this, with no larger share of values other than 0, are quicker as sparse ones."""

_BRANCHING = 8
_ANCHORS_IN_THE_TREE = 2
_PASSES_PER_LEVEL = 4
_ROWS_PER_CENTER = 64
"""For all levels but the last."""
_SEARCHED_PER_CENTER = 400
_LEAST_SEARCHED = 100_000
"""The rows of the last level, and of each round. Whichever comes last takes every row."""
_STEP = 0.02
"""A child starts this far from its parent towards a row, and so cuts the cluster in two. Among
many columns, one that started at the row would attract no other."""

_ANCHORS = 8
_WORK = 2.5e11
"""An effort of 1 buys rounds whose scans take this many multiply-adds: at least 1, and at most:"""
_MOST_ROUNDS = 2
_PASSES_PER_STAGE = 4
_SHALLOW = 0.1
"""Each breath moves half as many centres as the last, down to this share; fewer after a failure."""
_MOST_BREATHS = 16
_MOST_FAILURES = 4
_CHEAP_VALUES = 2**25
_GOOD_BREATH = 0.01
"""A round breathes again after saving this share of the SSE. Where passes are cheap, it does so
anyway, for as many breaths as read `_CHEAP_VALUES` a pass in all."""
_GOOD_ROUND = 1e-4
"""One that saves less than this share is followed only by the last."""
_BETWEEN_ROUNDS = StopRule(2, 1e-3)


def are_mostly_zeros(survey: Survey) -> bool:
    """Whether this route takes the rows as sparse ones, however they are stored."""
    if survey.columns > MOST_COLUMNS:
        return True
    is_wide = survey.columns >= _LEAST_SPARSE_COLUMNS
    return is_wide and survey.values.nonzeros < _MOST_FILLED * survey.rows * survey.columns


def are_many(k: int, survey: Survey) -> bool:
    """Whether this route is the better one."""
    is_large = any(k >= least and survey.columns >= width for least, width in _LEAST_SHAPES)
    return is_large or are_mostly_zeros(survey)


@dataclass(frozen=True)
class ManyCenters:
    """Fits `k` centres to `points`, which `distance` has embedded."""

    points: Points
    k: int
    distance: Distance
    effort: float
    random: RandomStream

    @property
    def _work(self) -> float:
        """The multiply-adds of one scan."""
        return self.points.survey.values_held * self.k

    @property
    def _work_per_row(self) -> float:
        survey = self.points.survey
        if survey.is_sparse:
            return (survey.values_held / survey.rows + 4) * (self.k + 128)
        return survey.columns + 64

    @property
    def _round_count(self) -> int:
        most = 1 if self.points.survey.is_sparse else _MOST_ROUNDS  # those have no lists to renew
        return math.floor(self.effort * min(max(_WORK / (self._work + 1), 1), most) + 0.5)

    @property
    def _first_depth(self) -> float:
        """The centres that the first breath moves. Text gains most from trying many."""
        if self.points.survey.is_sparse:
            return self.k
        return _SHALLOW * self.k if self._work > _WORK else self.k / 2

    @property
    def _searched_share(self) -> float:
        rows = max(_SEARCHED_PER_CENTER * self.k, _LEAST_SEARCHED)
        return rows / self.points.survey.weighted_rows

    def tree(self) -> Array:
        """Up to `k` first centres."""
        sizes = [self.k]
        while sizes[0] > _BRANCHING:
            sizes.insert(0, math.ceil(sizes[0] / _BRANCHING))
        centers = self.points.at(np.zeros(1, np.int64))[0].astype(np.float64)
        for level, size in enumerate(sizes):
            progress.report("Seeding", level, len(sizes))
            random = self.random.of("level", level)
            share = self._searched_share if self._round_count else 1.0
            if size < self.k:
                share = _ROWS_PER_CENTER * size / self.points.survey.weighted_rows
            lists = Shortlists.among(centers, _ANCHORS_IN_THE_TREE, random.of("rows"), share)
            now = Standing.of(self.points, lists, centers)
            now = self._filled(now, size, _PASSES_PER_LEVEL, random)
            occupied = now.sums.occupied()
            if occupied.any():
                centers = self._means(now)[occupied]
        return centers

    def rounds(self, so_far: FitState, stop: StopRule) -> Iterator[FitState]:
        """The state after each round. Its history is that of the round's last iterations."""
        count = self._round_count
        while (index := so_far.rounds) < count:
            progress.report("Searching", index, count)
            is_last = index == count - 1
            random = self.random.of("round", index)
            share = 1.0 if is_last else self._searched_share
            lists = Shortlists.among(so_far.centers, _ANCHORS, self.random.of("rows"), share)
            if self._work > _WORK and index == 0 and not self.points.survey.is_sparse:
                lists = lists.through(self._coarser(so_far.centers, random))
            searched = self._searched(lists, self._first_depth / 2**index, random)
            centers, history = self._converged(searched, stop if is_last else _BETWEEN_ROUNDS)

            done = index + 1
            if so_far.history and searched.sse >= (1 - _GOOD_ROUND) * (so_far.history[-1].sse or 0):
                done = max(done, count - 1)
            so_far = replace(so_far, centers=centers, history=history, rounds=done)
            yield so_far

    def labelled(
        self, centers: Array, as_model: Callable[[Array], Centroids]
    ) -> tuple[Centroids, Groups, float]:
        """The model, its exact labels and its cost. Empty clusters are restarted first."""
        while True:
            model = as_model(centers)
            label = partial(_exact_labels, self.distance.embed(centers), model.digest)
            labels = self.points.per_block(label).kept("Labelling")
            tally = self.points.labelled(labels).reduce(partial(_tally, self.distance, centers))
            occupied = centers[tally.sizes > 0]
            if len(occupied) == self.k or (len(occupied) == len(centers) and not tally.cost):
                return model, labels, tally.sse
            centers = topped_up(self.points, occupied, self.k)

    def _coarser(self, centers: Array, random: RandomStream) -> Array:
        """Centres of the centres."""
        k = math.ceil(len(centers) / _BRANCHING)
        return replace(self, points=LocalPoints(centers, k=k), k=k, effort=0, random=random).tree()

    def _searched(self, lists: Shortlists, deepest: float, random: RandomStream) -> Standing:
        first = self._settled(lists, lists.frozen, _PASSES_PER_STAGE)
        best = self._filled(first, self.k, 2, random)
        cheap_breaths = _CHEAP_VALUES / (first.sums.counts.sum() * self._work_per_row + 1)
        failures = 0
        for breath in range(_MOST_BREATHS):
            depth = math.ceil(max(deepest / 2**breath, _SHALLOW * self.k) / 2**failures)
            trial = self._breathed(best, depth, random.of("breath", breath))
            was_good = trial.sse < (1 - _GOOD_BREATH) * best.sse
            failures += trial.sse >= (1 - _GOOD_ROUND) * best.sse
            if trial.sse < best.sse:
                best = trial
            if failures >= _MOST_FAILURES or (breath + 2 > cheap_breaths and not was_good):
                break
        return best

    def _converged(self, now: Standing, stop: StopRule) -> tuple[Array, tuple[Iteration, ...]]:
        history = []
        for iteration in range(1, stop.max_iter + 1):
            before = now
            now = self._step(before)
            shift = float(np.sqrt(row_by_row(now.centers, before.centers).max()))
            history.append(Iteration(iteration, sse=now.sse, shift=shift, restarted=0))
            if before.sse - now.sse <= stop.tol * now.sse:
                break
        return now.centers, tuple(history)

    def _step(self, now: Standing) -> Standing:
        """Lloyd's iteration, on the shortlists."""
        return Standing.of(self.points, now.shortlists, self._means(now), before=now)

    def _settled(
        self, lists: Shortlists, centers: Array, passes: int, before: Standing | None = None
    ) -> Standing:
        now = Standing.of(self.points, lists, centers, before)
        for _ in range(passes - 1):
            now = self._step(now)
        return now

    def _means(self, now: Standing) -> Array:
        """A centre with no rows stays where it is."""
        means = self.distance.centred(now.sums.means(self.points.survey.limbs)[0])
        vacant = np.isnan(means[:, 0])
        if vacant.any():
            means[vacant] = now.centers[vacant]
        return means

    def _filled(self, now: Standing, size: int, passes: int, random: RandomStream) -> Standing:
        """With `size` centres that all have rows, as far as splitting clusters leads there."""
        filled = 0
        while filled < (occupied := int(now.sums.occupied().sum())) < size:
            filled = occupied
            lists, centers = self._split(now, size - filled, random.of("split", filled))
            empty = np.flatnonzero(~now.sums.occupied())
            is_slight = 2 * filled > size
            now = self._settled(
                *_without(lists, centers, empty), passes, now if is_slight else None
            )
        return now

    def _split(self, now: Standing, extra: int, random: RandomStream) -> tuple[Shortlists, Array]:
        """With up to `extra` more centres, shared out among the clusters by their errors."""
        # Shaken, so that one breath does not try the same clusters as the last.
        errors = now.errors * (1 + random.of("clusters").uniform(len(now.errors)) / 4)
        quotas = _apportioned(errors, extra, most=now.sums.counts - 1)
        draw = partial(draw_by_cluster, now.choices, quotas, random.of("rows"))
        drawn = self.points.reduce(draw).in_order()
        centers = self._means(now)
        parents = centers[drawn.labels]
        children = self.distance.centred(parents + _STEP * (drawn.columns["rows"] - parents))
        children = np.where(np.isnan(children[:, 0])[:, None], parents, children)
        lists = now.shortlists.with_children(drawn.labels, len(centers))
        return lists, np.vstack([centers, children])

    def _breathed(self, now: Standing, depth: int, random: RandomStream) -> Standing:
        grown = self._split(now, depth, random)
        inhaled = self._settled(*grown, _PASSES_PER_STAGE, before=now)
        centers = self._means(inhaled)
        surplus = max(0, len(centers) - self.k)
        least_useful = np.argsort(inhaled.losses, kind="stable")[: 3 * surplus]
        dropped = dispensable(least_useful, _stand_ins(centers, least_useful), surplus)
        return self._settled(
            *_without(inhaled.shortlists, centers, np.array(dropped, int)), 2, before=inhaled
        )


def _exact_labels(centers: Array, source: str, block: Block) -> Labels:
    return Labels(nearest_labels(block.rows, centers).view(np.int32), source=source)


def _tally(distance: Distance, centers: Array, block: Block) -> Tally:
    """Rows of weight 0 do not count, even in the sizes."""
    labels = block.known_labels.values
    costs = distance.costs(block.rows, centers, labels)
    counted = labels if block.weights is None else labels[block.weights > 0]
    return Tally(count_labels(counted, len(centers)), exact_total(costs, block.weights))


def _stand_ins(centers: Array, chosen: Array) -> Array:
    """For each of the `chosen` centres, the nearest of the others."""
    if isinstance(centers, SparseRows):
        squared = Targets(centers).squared_distances(centers[chosen])
        squared[np.arange(len(chosen)), chosen] = np.inf
        return squared.argmin(axis=1)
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
