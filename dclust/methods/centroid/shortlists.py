"""Lloyd's pass for many centres, in which a row sees only those on its shortlist.

A row's *anchors* are the few nearest to it of some frozen centres, which takes one scan. As the
centres then move, split and go, each anchor stands for its *heirs* among them, and a row's
shortlist is the heirs of its anchors. So it follows from the row and from what the pass carries,
and can be a memo: a lost worker changes nothing.
"""

import uuid
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.folds import Fold
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.engine.survey import Survey
from dclust.kernels import sparse_distances
from dclust.kernels.buffers import Array
from dclust.kernels.chosen import Chosen
from dclust.kernels.integer_screen import IntegerScreen
from dclust.kernels.nearest import nearest_labels
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.rough import RoughCenters
from dclust.kernels.shortlists import Heirs, choose, narrowed
from dclust.kernels.sparse_rows import SparseRows
from dclust.kernels.sparse_sums import SparseSums
from dclust.kernels.sums import Sums
from dclust.kernels.totals import exact_total
from dclust.limits import LARGEST_VALUE
from dclust.stats.by_label import ExactTotals
from dclust.stats.row_sample import priorities
from dclust.stats.strata import Strata

_MEMO = "shortlists"
_FARTHEST = 1e6 * LARGEST_VALUE**2
"""Stands for the distance to a runner-up that there is not. It is finite under any weight."""


def _new_token() -> str:
    return uuid.uuid4().hex


@dataclass(frozen=True)
class Shortlists:
    """Each row has `count` anchors among the `frozen` centres.

    Only a `share` of the rows take part, drawn by position. `token` names the anchors in a memo.
    With an `index`, a row's anchors are sought only on its shortlist there, which spares the scan.
    """

    frozen: Array
    count: int
    heirs: Heirs
    share: float
    random: RandomStream
    index: "Shortlists | None" = None
    token: str = field(default_factory=_new_token)

    @classmethod
    def among(
        cls, centers: Array, count: int, random: RandomStream, share: float = 1.0
    ) -> "Shortlists":
        """Each centre is an anchor, and its own heir."""
        each = np.arange(len(centers))
        return cls(centers, count, Heirs.of_pairs(each, each), share, random)

    def through(self, coarse: Array) -> "Shortlists":
        """With an index in which each frozen centre is an heir of the nearest `coarse` one."""
        used, parents = np.unique(nearest_labels(self.frozen, coarse), return_inverse=True)
        heirs = Heirs.of_pairs(parents, np.arange(len(parents)))
        return replace(self, index=replace(self, frozen=coarse[used], heirs=heirs))

    def anchors_of(self, rows: Array) -> Array:
        if self.index is None:
            return IntegerScreen(self.frozen, rows.dtype).nearest(rows, self.count).labels
        centers = RoughCenters.of(self.frozen, rows.dtype)
        return narrowed(rows, self.index.anchors_of(rows), self.index.heirs, centers)

    def with_children(self, parents: Array, k: int) -> "Shortlists":
        """New centres, from `k` on, each on every list that its parent is on. `parents` rise."""
        anchors, labels = self.heirs.anchors, self.heirs.labels
        firsts = np.searchsorted(parents, labels)
        counts = np.searchsorted(parents, labels, "right") - firsts
        ranks = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        children = k + np.repeat(firsts, counts) + ranks
        anchors = np.concatenate([anchors, np.repeat(anchors, counts)])
        return replace(self, heirs=Heirs.of_pairs(anchors, np.concatenate([labels, children])))

    def relabelled(self, successors: Array) -> "Shortlists":
        """Centre c gives way to `successors[c]` on every list."""
        heirs = Heirs.of_pairs(self.heirs.anchors, successors[self.heirs.labels])
        return replace(self, heirs=heirs)

    def taking_part(self, block: Block) -> Array | slice:
        if self.share >= 1:
            return slice(None)
        return np.flatnonzero(priorities(block, self.random, None) < self.share)


@dataclass(frozen=True)
class _Remembered:
    """A block's anchors, and its choices in the latest pass, each with the token that names it."""

    anchors_token: str = ""
    anchors: Array | None = None
    choices_token: str = ""
    chosen: Chosen | None = None

    @classmethod
    def of(cls, block: Block) -> "_Remembered":
        """It stays in the memo, since nothing changes it in place."""
        known: _Remembered = block.memo.take(_MEMO) or cls()
        known.keep(block)
        return known

    def keep(self, block: Block) -> None:
        if self.chosen:
            size = sum(part.nbytes for part in (self.anchors, *self.chosen) if part is not None)
            block.memo.put(_MEMO, self, size)


@dataclass(frozen=True)
class Choices:
    """Which of `k` centres each row takes from its shortlist.

    Sparse rows see every centre, since the inverted index scores all in the time of a few.
    """

    shortlists: Shortlists
    centers: RoughCenters | SparseRows
    k: int
    token: str = field(default_factory=_new_token)

    def of(self, block: Block) -> Chosen:
        """For the rows that take part."""
        known = _Remembered.of(block)
        if known.chosen and known.choices_token == self.token:
            return known.chosen
        lists = self.shortlists
        rows = block.rows[lists.taking_part(block)]
        anchors = known.anchors
        if isinstance(self.centers, SparseRows):
            chosen = sparse_distances.nearest(SparseRows.of(rows), self.centers)
        else:
            if anchors is None or known.anchors_token != lists.token:
                anchors = lists.anchors_of(rows)
            chosen = choose(rows, anchors, lists.heirs, self.centers)
        _Remembered(lists.token, anchors, self.token, chosen).keep(block)
        return chosen


@dataclass
class _Counted(Totals):
    """`forgetful` blocks no longer knew their earlier labels, and added nothing."""

    sums: Any
    errors: ExactTotals
    losses: ExactTotals
    cost: Fraction = Fraction(0)
    forgetful: int = 0

    def merge_in_place(self, other: "_Counted") -> "_Counted":
        """Fresh memory for the sums of thousands of centres takes longer than adding them."""
        self.sums.absorb(other.sums)
        rest = replace(self, sums=None).merge(other)
        return replace(rest, sums=self.sums)


@dataclass(frozen=True)
class _Count(Fold[_Counted]):
    """The sums are of all rows; or, `since` earlier choices, only of how those have changed."""

    choices: Choices
    survey: Survey
    since: str | None
    labels: int
    """Of the sums: as many as there are centres, or were."""

    def start(self) -> _Counted:
        k = self.choices.k
        kind = SparseSums if self.survey.is_sparse else Sums
        none = ExactTotals.of(np.empty(0), np.empty(0, np.uint32), k)
        return _Counted(kind.zeros(self.labels, self.survey.columns, self.survey.limbs), none, none)

    def add(self, total: _Counted, block: Block) -> None:
        known = _Remembered.of(block)
        if self.since and known.choices_token != self.since:
            total.forgetful += 1
            return
        labels, squared, runner_up = self.choices.of(block)
        part = self.choices.shortlists.taking_part(block)
        movers = np.arange(len(block.rows))[part]
        targets = labels
        limbs = self.survey.limbs
        if self.since and known.chosen:
            has_moved = labels != known.chosen.labels
            movers = movers[has_moved]
            targets = labels[has_moved]
            left = known.chosen.labels[has_moved]
            total.sums.add(block.rows, block.weights, movers, left, limbs, sign=-1)
        total.sums.add(block.rows, block.weights, movers, targets, limbs)

        weights = None if block.weights is None else block.weights[part]
        total.cost += exact_total(squared, weights)
        total.errors = total.errors.merge(self._by_label(squared, weights, labels))
        total.losses = total.losses.merge(self._by_label(runner_up - squared, weights, labels))

    def _by_label(self, costs: Array, weights: Array | None, labels: Array) -> ExactTotals:
        costs = np.minimum(costs, _FARTHEST)
        return ExactTotals.of(costs if weights is None else costs * weights, labels, self.choices.k)


@dataclass(frozen=True)
class Standing:
    """Some centres, and what a pass on shortlists found of them.

    A cluster's `errors` are its SSE, and its `losses` what its rows would add to that elsewhere.
    """

    choices: Choices
    centers: Array
    sums: Any
    errors: Array
    losses: Array
    sse: float

    @classmethod
    def of(
        cls, points: Points, lists: Shortlists, centers: Array, before: "Standing | None" = None
    ) -> "Standing":
        """With the standing of the pass just `before`, only rows that change label are summed.

        The same rows must take part in both.
        """
        if points.survey.is_sparse:
            choices = Choices(lists, SparseRows.of(centers), len(centers))
        else:
            choices = Choices(lists, RoughCenters.of(centers, points.survey.dtype), len(centers))
        found = None
        if before:
            labels = max(choices.k, before.choices.k)
            found = points.reduce(_Count(choices, points.survey, before.choices.token, labels))
            found.sums.absorb(before.sums)
        if found is None or found.forgetful:
            found = points.reduce(_Count(choices, points.survey, since=None, labels=choices.k))
        return cls(
            choices=choices,
            centers=centers,
            sums=found.sums.resized(choices.k),
            errors=found.errors.values(),
            losses=found.losses.values(),
            sse=float(found.cost),
        )

    @property
    def shortlists(self) -> Shortlists:
        return self.choices.shortlists


def draw_by_cluster(choices: Choices, quotas: Array, random: RandomStream, block: Block) -> Strata:
    """Up to its quota of each cluster's rows, by weight times squared distance."""
    chosen = choices.of(block)
    part = choices.shortlists.taking_part(block)
    labels = np.zeros(len(block.rows), np.uint32)
    errors = np.zeros(len(block.rows))
    labels[part] = chosen.labels
    errors[part] = np.where(quotas[chosen.labels] > 0, chosen.squared, 0)
    keys = priorities(block, random, block.weighted(errors))
    return Strata.of_block(block, keys, labels, len(quotas), quotas)
