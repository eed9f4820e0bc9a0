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
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.kernels.nearest import nearest_labels
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.totals import exact_total
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.fit_state import FitState
from dclust.methods.centroid.lloyd import StopRule, topped_up
from dclust.methods.centroid.shortlist_moves import PASSES_PER_STAGE, ShortlistMoves
from dclust.methods.centroid.shortlists import Shortlists, Standing
from dclust.methods.distances import Distance
from dclust.methods.result import Iteration
from dclust.metrics.tally import Tally

_BRANCHING = 8
_ANCHORS_IN_THE_TREE = 2
_PASSES_PER_LEVEL = 4
_ROWS_PER_CENTER = 64
"""For all levels but the last."""
_SEARCHED_PER_CENTER = 400
_LEAST_SEARCHED = 100_000
"""The rows of the last level, and of each round. Whichever comes last takes every row."""

_ANCHORS = 8
_WORK = 2.5e11
"""An effort of 1 buys rounds whose scans take this many multiply-adds: at least 1, and at most:"""
_MOST_ROUNDS = 2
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


@dataclass(frozen=True)
class ManyCenters:
    """Fits `k` centres to `points`, which `distance` has embedded."""

    points: Points
    k: int
    distance: Distance
    effort: float
    random: RandomStream

    @property
    def _moves(self) -> ShortlistMoves:
        return ShortlistMoves(self.points, self.distance)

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

    def tree(self, stop: StopRule) -> FitState:
        """Up to `k` first centres. Where no round follows, `stop` may end the last level early."""
        sizes = [self.k]
        while sizes[0] > _BRANCHING:
            sizes.insert(0, math.ceil(sizes[0] / _BRANCHING))
        centers = self.points.at(np.zeros(1, np.int64))[0].astype(np.float64)
        history: tuple[Iteration, ...] = ()
        for level, size in enumerate(sizes):
            progress.report("Seeding", level, len(sizes))
            random = self.random.of("level", level)
            share = self._searched_share if self._round_count else 1.0
            if size < self.k:
                share = _ROWS_PER_CENTER * size / self.points.survey.weighted_rows
            lists = Shortlists.among(centers, _ANCHORS_IN_THE_TREE, random.of("rows"), share)
            now = Standing.of(self.points, lists, centers)
            if size < self.k or self._round_count:
                now = self._moves.filled(now, size, _PASSES_PER_LEVEL, random)
            else:
                half = _PASSES_PER_LEVEL // 2
                now = self._moves.filled(now, size, half, random)
                now, history = self._moves.converged(
                    now, StopRule(min(half, stop.max_iter), stop.tol)
                )
            occupied = now.sums.occupied()
            if occupied.any():
                centers = self._moves.means(now)[occupied]
        return FitState(centers, self.k, history=history)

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
            end, history = self._moves.converged(searched, stop if is_last else _BETWEEN_ROUNDS)

            done = index + 1
            if so_far.history and searched.sse >= (1 - _GOOD_ROUND) * (so_far.history[-1].sse or 0):
                done = max(done, count - 1)
            so_far = replace(so_far, centers=end.centers, history=history, rounds=done)
            yield so_far

    def labelled(
        self, centers: Array, as_model: Callable[[Array], Centroids]
    ) -> tuple[Centroids, Groups, float]:
        """The model, its exact labels and its cost. Empty clusters are restarted first."""
        last_sse = math.inf
        is_stuck = False
        while True:
            model = as_model(centers)
            label = partial(_exact_labels, self.distance.embed(centers), model.digest)
            labels = self.points.per_block(label).kept("Labelling")
            tally = self.points.labelled(labels).reduce(partial(_tally, self.distance, centers))
            occupied = centers[tally.sizes > 0]
            is_stuck |= not 0 < tally.sse < last_sse
            if len(occupied) == self.k or (is_stuck and len(occupied) == len(centers)):
                return model, labels, tally.sse
            last_sse = tally.sse
            centers = occupied if is_stuck else topped_up(self.points, occupied, self.k)

    def _coarser(self, centers: Array, random: RandomStream) -> Array:
        """Centres of the centres."""
        k = math.ceil(len(centers) / _BRANCHING)
        coarser = replace(self, points=LocalPoints(centers, k=k), k=k, effort=0, random=random)
        return coarser.tree(_BETWEEN_ROUNDS).centers

    def _searched(self, lists: Shortlists, deepest: float, random: RandomStream) -> Standing:
        best = self._moves.settled(lists, lists.frozen, PASSES_PER_STAGE)
        best = self._moves.filled(best, self.k, 2, random)
        cheap_breaths = _CHEAP_VALUES / (best.sums.counts.sum() * self._work_per_row + 1)
        failures = 0
        for breath in range(_MOST_BREATHS):
            depth = math.ceil(max(deepest / 2**breath, _SHALLOW * self.k) / 2**failures)
            trial = self._moves.breathed(best, depth, self.k, random.of("breath", breath))
            was_good = trial.sse < (1 - _GOOD_BREATH) * best.sse
            failures += trial.sse >= (1 - _GOOD_ROUND) * best.sse
            if trial.sse < best.sse:
                best = trial
            if failures >= _MOST_FAILURES or (breath + 2 > cheap_breaths and not was_good):
                break
        return best


def _exact_labels(centers: Array, source: str, block: Block) -> Labels:
    return Labels(nearest_labels(block.rows, centers).view(np.int32), source=source)


def _tally(distance: Distance, centers: Array, block: Block) -> Tally:
    """Rows of weight 0 do not count, even in the sizes."""
    labels = block.known_labels.values
    costs = distance.costs(block.rows, centers, labels)
    counted = labels if block.weights is None else labels[block.weights > 0]
    return Tally(count_labels(counted, len(centers)), exact_total(costs, block.weights))
