"""For fixed centres, the cheapest labels whose sizes are within bounds, and their prices.

Only the contested rows go to the flow on the driver. That is exact so long as each price stays
within its margin. If one would not, its margin is widened, and the pass made again.
"""

import math
from dataclasses import dataclass

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.transport import Balance, Candidates, balanced
from dclust.methods.sized.border import Border
from dclust.methods.sized.bounds import SizeBounds
from dclust.methods.sized.labels import SizedLabels
from dclust.methods.sized.scanning import Offer

_ENTRIES = 2**17
_ENTRIES_PER_PAIR = 20
"""A larger border is thinned, and its prices only lead to a narrower one."""
_OVERFLOW = 4
"""One that turns out so many times as large is given up, and thinned more."""
_USUAL_TRIES = 12
_PATIENCE = 1.25
"""After so many thinned tries, the limit grows by this factor at each, so that they end."""

_SAFE = 0.99
"""The share of its margin that a price may use. The rest is for rounding."""
_WIDER = 4
_MOST_WIDER = 1024
_LOCAL_FAILURES = 3
"""Each try shows only the first margin that is too tight. After so many, all are widened."""
_NARROWER = 1 / 16
_HEADROOM = 1.5
"""The next iteration's margins, as a multiple of how far the prices have moved in this."""
_LEAST_MARGIN = 1e-6
_PRICE_ROUNDING = 1e-12

_NUDGE = 1e-5
_MOST_NUDGES = 50


@dataclass(frozen=True)
class Guess:
    """Prices, each of which may be off by its margin. `scale` is that of a squared distance.

    `crowding` is how many entries a border with these margins is expected to have for each row.
    """

    prices: Array
    margins: Array
    scale: float
    crowding: float = 0.0

    @classmethod
    def without_prices(cls, k: int, squared: Array) -> "Guess":
        """From some rows' squared distances to their centres."""
        scale = float(np.median(squared)) or float(squared.max()) or 1.0
        return cls(np.zeros(k), np.full(k, scale), scale)

    def least_margins(self, prices: Array) -> Array:
        return np.maximum(_LEAST_MARGIN * self.scale, _PRICE_ROUNDING * np.abs(prices))


@dataclass(frozen=True)
class Settlement:
    """The flow's outcome. `candidates` says where the rows of each of the `hashes` are."""

    offer: Offer
    hashes: Array
    candidates: Candidates
    balance: Balance
    next_guess: Guess

    def labels(self, points: Points, *, is_final: bool = False) -> SizedLabels:
        """If they are final, prices alone give the labels of all rows that they can."""
        prices = self._without_ties() if is_final else self.balance.prices
        offer = self.offer._replace(prices=prices)
        return SizedLabels.of(points, offer, self.hashes, self.candidates)

    def _without_ties(self) -> Array:
        """The flow leaves the last row that it moved tied between two clusters."""
        prices = self.balance.prices
        bids = self.balance.move_costs - _NUDGE * self.offer.margins.min()
        for _ in range(min(len(prices), _MOST_NUDGES)):
            prices = np.minimum(prices, (bids + prices).min(axis=1))
        # Beside a vast price, rounding may have moved a small one out of its margin.
        is_safe = np.abs(prices - self.balance.prices) <= (1 - _SAFE) / 2 * self.offer.margins
        return prices if is_safe.all() else self.balance.prices


def settled(points: Points, centers: Array, bounds: SizeBounds, guess: Guess) -> Settlement:
    prices, margins = guess.prices, guess.margins
    widenings = np.full(len(prices), _WIDER)
    expected = guess.crowding * bounds.rows
    counts: list[int] = []  # the entries of each border so far, had it not been thinned
    limit = float(max(_ENTRIES, _ENTRIES_PER_PAIR * len(prices) ** 2))
    was_narrowed = False
    thinned_tries = failures = 0
    while True:
        thinning = max(1, math.ceil(expected / limit))
        thinned_tries += thinning > 1
        if thinned_tries > _USUAL_TRIES:
            limit *= _PATIENCE
        margins = np.maximum(margins, guess.least_margins(prices))
        offer = Offer(centers, prices, margins, points.survey.limbs)
        border = Border.of(points, offer, thinning, most=int(_OVERFLOW * limit))
        if not border.parts:
            expected = max(2 * border.contested, _OVERFLOW * thinning * limit)
            continue

        (groups,) = border.parts
        candidates = groups.candidates(thinning)
        reach = _SAFE * margins
        balance = balanced(candidates, border.sizes, prices, reach, bounds.least, bounds.most)
        counts.append(thinning * len(groups.costs))
        if balance.is_met and thinning == 1:
            break
        if balance.is_met:
            failures = 0
            prices = balance.prices
            margins = margins * _NARROWER
            # A margin that spans the whole table can shrink a long way before the border does.
            is_stuck = len(counts) > 1 and 2 * counts[-1] > counts[-2] and was_narrowed
            expected = counts[-1] * (1 if is_stuck else _NARROWER)
        else:
            failures += 1
            change = balance.prices - prices
            level = np.median(change)
            is_tight = np.abs(change - level) >= margins / 2
            factors = np.where(is_tight, widenings, 2 if failures > _LOCAL_FAILURES else 1)
            widenings = np.where(is_tight, np.minimum(2 * widenings, _MOST_WIDER), _WIDER)
            prices = prices + change.clip(level - margins, level + margins)
            margins = margins * factors
            expected = counts[-1] * float(factors.clip(max=_WIDER).mean())
        was_narrowed = balance.is_met

    next_margins = _next_margins(balance.prices - guess.prices, margins)
    crowding = counts[0] / bounds.rows * min(1, float((next_margins / guess.margins).max()))
    next_guess = Guess(balance.prices, next_margins, guess.scale, crowding)
    return Settlement(offer, groups.hashes, candidates, balance, next_guess)


def _next_margins(change: Array, margins: Array) -> Array:
    """Prices are likely to move about as far again. Only their differences count."""
    moved = np.abs(change - np.median(change))
    likely = _HEADROOM * np.maximum(moved, np.median(moved))
    return np.maximum(likely, margins / _WIDER)
