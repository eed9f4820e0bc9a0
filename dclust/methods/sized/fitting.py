"""k-means with bounded sizes (Bradley, Bennett and Demiriz 2000): Lloyd, with a flow to assign.

Bounds lead to other optima than plain k-means has. So starts are compared on a few rows, and the
best go on to ever more of them, each time with the prices that they have reached.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block, Labels
from dclust.engine.local_points import LocalPoints, nearby
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened
from dclust.methods.centroid.assign import tally_at
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.lloyd import Assigned, Means, StopRule, converge, iterate
from dclust.methods.centroid.search import sample_size
from dclust.methods.findings import Estimate, Note
from dclust.methods.result import FitResult
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.methods.sized.bounds import SizeBounds
from dclust.methods.sized.labels import SizedLabels
from dclust.methods.sized.model import Priced
from dclust.methods.sized.settling import Guess, Settlement, settled
from dclust.stats.row_sample import first_in_order
from dclust.wording import counted

_FEW_ROWS = 2500
_ROWS_PER_CLUSTER = 100
_MORE_ROWS = 8
"""Times as many, for the finalists."""
_STARTS = 6
_SWAPS = 10
_FINALISTS = 4
_FULL_EFFORT_UP_TO = 50
"""With more clusters than this, each try takes so long that there are fewer."""
_QUICK_EFFORT = 0.1
_ROUGH = StopRule(30, 1e-3)
_SETTLED = StopRule(100, 1e-4)
_POLISHED = StopRule(100, 1e-5)
_UNLIKE_PREDICT = "unlike_predict"


class Sizing(Means):
    """The rule for Lloyd. Sizes count rows, whatever their weight."""

    def __init__(self, bounds: SizeBounds, guess: Guess) -> None:
        super().__init__()
        self._bounds = bounds
        self.guess = guess
        self.widest = replace(guess, margins=np.zeros(len(guess.prices)), crowding=0)
        """The last prices, with each cluster's widest margin so far."""
        self.last: Settlement | None = None

    def assign(self, points: Points, centers: Array) -> Assigned:
        self.last = settled(points, centers, self._bounds, self.guess)
        self.guess = self.last.next_guess
        self.widest = replace(
            self.guess,
            margins=np.maximum(self.widest.margins, self.guess.margins),
            crowding=max(self.widest.crowding, self.guess.crowding),
        )
        limbs = points.survey.limbs
        totals = points.reduce(self.last.labels(points).sums)
        means, _ = totals.sums.means(limbs)
        moved = np.where(np.isnan(means), centers, means)  # all of a cluster's rows may weigh 0
        return Assigned(totals.cost, np.ones(len(centers), bool), lambda: moved)


@dataclass(frozen=True)
class _Try:
    centers: Array
    guess: Guess
    sse: float = math.inf

    @classmethod
    def from_seeds(cls, centers: Array, rows: Array) -> "_Try":
        _, squared = Centroids(centers).nearest(rows)
        return cls(centers, Guess.without_prices(len(centers), squared))


@dataclass(frozen=True)
class _Sample:
    points: LocalPoints
    bounds: SizeBounds

    def improved(self, start: _Try, stop: StopRule) -> _Try:
        rule = Sizing(self.bounds, start.guess)
        step = converge(self.points, start.centers, stop, rule)
        # More rows will move the prices about as far as these have.
        return _Try(step.centers, rule.widest, float(coarsened(step.record.sse or 0)))


def within_sizes(
    points: Points,
    plain: FitResult[Centroids],
    k: int,
    bounds: SizeBounds,
    effort: float,
    stop: StopRule,
    random: RandomStream,
) -> FitResult[Centroids]:
    """The `plain` fit, if it keeps the bounds. If not, the best that is found to."""
    centers = plain.model.centers
    if len(centers) == k and bounds.are_met_by(tally_at(points, centers).sizes):
        findings = [*plain.findings, Estimate(_UNLIKE_PREDICT, 0)]
        return replace(plain, findings=findings, attributes={"prices": np.zeros(k)})

    start = _searched(points, _padded(centers, k), bounds, effort, random)
    rule = Sizing(bounds, start.guess)
    near = nearby(points, k)
    centers, history = iterate(near, start.centers, stop, rule)
    assert rule.last is not None
    last = rule.last
    if near is not points:  # its blocks are others
        last = settled(points, centers, bounds, rule.guess)
    labels = last.labels(points, is_final=True)
    if not bounds.are_met_by(points.reduce(labels.sums).sums.counts):
        raise InputError(
            "The sizes cannot be met exactly, since some rows lie so far out that the distances "
            "of the others are lost in rounding. Clip those rows, or take logarithms."
        )
    model = Priced(centers, labels.offer.prices)
    return FitResult(
        model,
        iterations=len(history),
        history=history,
        findings=[*plain.findings, *_findings(labels.exceptions)],
        labels=points.per_block(partial(_with_source, labels, model.digest)),
        attributes={"prices": model.prices},
    )


def labels_within_sizes(
    few: LocalPoints, centers: Array, k: int, bounds: SizeBounds, random: RandomStream
) -> Array:
    """Those of a quick fit of a few rows, whose plain fit has these `centers`."""
    labels = Centroids(centers).labels(few.rows)
    if bounds.are_met_by(np.bincount(labels, minlength=k)):
        return labels
    best, *_ = _scouted(_Sample(few, bounds), _padded(centers, k), _QUICK_EFFORT, random)
    sized = settled(few, best.centers, bounds, best.guess).labels(few)
    return np.concatenate(few.collect(sized.of_block))


def _findings(exceptions: int) -> Iterator[Estimate | Note]:
    yield Estimate(_UNLIKE_PREDICT, exceptions)
    if exceptions:
        yield Note(
            "To meet the sizes, rows that cost the same were parted between clusters. "
            f"predict would label {counted(exceptions, 'row')} otherwise."
        )


def _searched(
    points: Points, centers: Array, bounds: SizeBounds, effort: float, random: RandomStream
) -> _Try:
    k, columns = centers.shape
    few = max(_FEW_ROWS, _ROWS_PER_CLUSTER * k)
    most = max(few, sample_size(k, columns))
    drawn = first_in_order(points, most, random.of("sample"))

    def sample(size: int) -> _Sample:
        rows = drawn.rows[:size]
        weights = drawn.weights[:size] if points.survey.weights else None
        return _Sample(LocalPoints(rows, weights, k), bounds.for_sample(len(rows)))

    tries = _scouted(sample(few), centers, effort * min(1, _FULL_EFFORT_UP_TO / k), random)
    finalists = sample(min(most, _MORE_ROWS * few))
    best = min((finalists.improved(each, _SETTLED) for each in tries), key=lambda each: each.sse)
    last = sample(most) if most < bounds.rows else finalists
    return last.improved(best, _POLISHED)


def _scouted(few: _Sample, centers: Array, effort: float, random: RandomStream) -> list[_Try]:
    """The best few optima: from the plain centres, from new seeds, and by moving one centre."""
    k = len(centers)
    rows = few.points.rows
    starts = math.ceil(effort * _STARTS)
    swaps = math.ceil(effort * _SWAPS)
    tries = [few.improved(_Try.from_seeds(centers, rows), _ROUGH)]
    for turn in range(starts + swaps):
        progress.report("Meeting sizes", turn, starts + swaps)
        own = random.of("scout", turn)
        if turn >= starts:
            seeds = _swapped(min(tries, key=lambda each: each.sse), rows, own)
        elif turn % 2 and few.points.masses.any():
            seeds = _padded(kmeans_plus_plus(rows, few.points.masses, k, own), k)
        else:
            seeds = rows[np.argsort(own.uniform(len(rows)))[:k]].astype(np.float64)
        tries.append(few.improved(_Try.from_seeds(seeds, rows), _ROUGH))
    distinct = {each.sse: each for each in reversed(tries)}
    return [distinct[sse] for sse in sorted(distinct)[:_FINALISTS]]


def _swapped(best: _Try, rows: Array, random: RandomStream) -> Array:
    """Move a centre that has to attract its rows to a row that a full one had to turn away."""
    centers, prices = best.centers.copy(), best.guess.prices
    labels, squared = Priced(centers, prices).nearest(rows)
    by_price = np.argsort(np.argsort(prices, kind="stable"), kind="stable") + 1.0
    (moved,) = random.of("centre").choose((len(prices) + 1 - by_price) ** 3, 1)
    (row,) = random.of("row").choose(squared + prices[labels] - prices.min() + 1e-300, 1)
    centers[moved] = rows[row]
    return centers


def _padded(centers: Array, k: int) -> Array:
    """Few rows may be distinct, and equal ones can be parted."""
    return centers[np.arange(k) % len(centers)]


def _with_source(labels: SizedLabels, source: str, block: Block) -> Labels:
    return Labels(labels.of_block(block), source=source)
