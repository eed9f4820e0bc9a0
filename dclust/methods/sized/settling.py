"""For fixed centres, the cheapest labels whose sizes are within bounds, and their prices.

Only rows near a border go to the flow on the driver. That is exact so long as no price moves far
enough to matter to the others. If one would, the border is widened, and the pass made again.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.priced import cheapest, row_hashes
from dclust.kernels.transport import Balance, balanced
from dclust.methods.sized.border import Border
from dclust.methods.sized.bounds import SizeBounds
from dclust.stats.strata import ranks_within

_ENTRIES = 2**17
"""A larger border is thinned, and its prices only lead to a narrower one."""
_PATIENCE = 1.25
"""That limit grows by this factor at each try, so that the tries come to an end."""
_SAFE = 0.99
"""The share of the margin that prices may use. The rest is for rounding."""
_WIDER = 4
_NUDGE = 1e-7
_MOST_NUDGES = 50


@dataclass(frozen=True)
class Guess:
    """Prices, which may be off by about `margin`.

    `crowding` is how many entries a border is expected to have, for each row and unit of margin.
    """

    prices: Array
    margin: float = math.inf
    crowding: float = 0.0


@dataclass(frozen=True)
class Settlement:
    """The flow's outcome: `border.choices` says where the rows near a border are."""

    centers: Array
    border: Border
    balance: Balance
    margin: float
    next_guess: Guess

    def labeller(self, *, is_final: bool = False) -> "Labeller":
        """If it `is_final`, prices alone give the labels of all rows that they can."""
        prices = self._without_ties() if is_final else self.balance.prices
        return Labeller.of(self.centers, prices, self.border)

    def _without_ties(self) -> Array:
        """The flow leaves the last row that it moved tied between two clusters."""
        prices = self.balance.prices
        scale = min(self.margin, float(np.ptp(prices)))
        bids = self.balance.move_costs - _NUDGE * scale
        for _ in range(min(len(prices), _MOST_NUDGES)):
            prices = np.minimum(prices, (bids + prices).min(axis=1))
        return prices


def settled(points: Points, centers: Array, bounds: SizeBounds, guess: Guess) -> Settlement:
    prices, margin = guess.prices, guess.margin
    expected = guess.crowding * bounds.rows * margin if guess.crowding else 0
    limit = float(_ENTRIES)
    while True:
        thinning = max(1, math.ceil(expected / limit))
        border = Border.of(points, centers, prices, margin, thinning)
        reach = _SAFE * margin
        balance = balanced(border.choices, border.sizes, prices, bounds.least, bounds.most, reach)
        entries = len(border.choices.held) * thinning
        if balance.is_met and thinning == 1:
            break
        prices = balance.prices
        factor = 1 / (2 * _WIDER) if balance.is_met else _WIDER
        margin *= factor
        expected = entries * factor
        limit *= _PATIENCE

    moved = float(np.ptp(balance.prices - guess.prices))
    next_margin = max(2 * moved, margin / _WIDER if margin < math.inf else 0) or math.inf
    crowding = entries / bounds.rows / margin if next_margin < math.inf else 0
    return Settlement(
        centers, border, balance, margin, Guess(balance.prices, next_margin, crowding)
    )


@dataclass(frozen=True)
class Labeller:
    """Gives a row its cheapest cluster, unless it is of one of the groups with these `hashes`.

    The rows of those are numbered, group by group and then by position. `firsts` has, by the start
    of each block, the number of each group's first row there. A row goes to the one of `clusters`
    whose end is the next above its number.
    """

    centers: Array
    prices: Array
    hashes: Array
    firsts: Mapping[int, Array]
    ends: Array
    clusters: Array
    widest_gap: float
    exceptions: int
    """The rows that do not get their cheapest cluster."""

    @classmethod
    def of(cls, centers: Array, prices: Array, border: Border) -> "Labeller":
        starts, groups, clusters, costs, held = border.choices
        priced = costs + prices[clusters]
        over = priced - np.minimum.reduceat(priced, starts[:-1])[groups]
        least = np.flatnonzero(over == 0)
        is_cheapest = np.zeros(len(held), bool)
        is_cheapest[least[np.diff(groups[least], prepend=-1) > 0]] = True
        astray = np.flatnonzero((held > 0) & ~is_cheapest)

        parted = np.unique(groups[astray])
        hashes = border.hashes[parted]
        entries = np.flatnonzero(np.isin(groups, parted))
        ends = np.cumsum(held[entries])
        numbers = np.append(0, ends)[np.searchsorted(groups[entries], parted)]
        firsts = {}
        for block in border.blocks:
            firsts[block.start] = numbers.copy()
            _, here, there = np.intersect1d(hashes, block.hashes, True, return_indices=True)
            numbers[here] += block.rows[there]
        return cls(
            centers=centers,
            prices=prices,
            hashes=hashes,
            firsts=firsts,
            ends=ends,
            clusters=clusters[entries],
            widest_gap=float(over[astray].max(initial=-1)),
            exceptions=int(held[astray].sum()),
        )

    def __call__(self, block: Block) -> tuple[Array, Array]:
        """The labels, and the squared distances."""
        labels, squared, gaps = cheapest(block.rows, self.centers, self.prices)
        near = np.flatnonzero(gaps <= self.widest_gap)
        if not len(near):
            return labels, squared
        hashes = row_hashes(block.rows, near)
        groups = np.searchsorted(self.hashes, hashes).clip(0, len(self.hashes) - 1)
        own = np.flatnonzero(self.hashes[groups] == hashes)
        own = own[np.argsort(groups[own], kind="stable")]
        rows, groups = near[own], groups[own]
        numbers = self.firsts[block.start][groups] + ranks_within(groups)
        labels[rows] = self.clusters[np.searchsorted(self.ends, numbers, "right")]
        squared[rows] = to_own_center(block.rows[rows], self.centers, labels[rows])
        return labels, squared
