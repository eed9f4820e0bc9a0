"""For fixed centres, the cheapest labels whose sizes are within bounds, and their prices.

Only rows near a border go to the flow on the driver. That is exact so long as no price moves far
enough to matter to the others. If one would, the border is widened, and the pass made again.
"""

import math
from dataclasses import dataclass

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.transport import Balance, balanced
from dclust.methods.sized.border import Border
from dclust.methods.sized.bounds import SizeBounds
from dclust.methods.sized.labeller import Labeller
from dclust.methods.sized.scanning import Offer

_ENTRIES = 2**17
"""A larger border is thinned, and its prices only lead to a narrower one."""
_PATIENCE = 1.25
"""That limit grows by this factor at each later try, so that the tries come to an end."""
_SAFE = 0.99
"""The share of the margin that prices may use. The rest is for rounding."""
_WIDER = 4
_NARROWER = 1 / 16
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

    offer: Offer
    border: Border
    balance: Balance
    margin: float
    next_guess: Guess

    def labeller(self, *, is_final: bool = False) -> Labeller:
        """If it `is_final`, prices alone give the labels of all rows that they can."""
        prices = self._without_ties() if is_final else self.balance.prices
        return Labeller.of(self.offer._replace(prices=prices), self.border)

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
    was_narrowed = False
    while True:
        thinning = max(1, math.ceil(expected / limit))
        offer = Offer(centers, prices, points.survey.limbs)
        border = Border.of(points, offer, margin, thinning)
        reach = _SAFE * margin
        balance = balanced(border.choices, border.sizes, prices, bounds.least, bounds.most, reach)
        entries = len(border.choices.held) * thinning
        if balance.is_met and thinning == 1:
            break
        prices = balance.prices
        factor = _NARROWER if balance.is_met else _WIDER
        was_narrowed |= balance.is_met
        margin *= factor
        expected = entries * factor
        if was_narrowed:
            limit *= _PATIENCE

    moved = float(np.ptp(balance.prices - guess.prices))
    next_margin = max(1.5 * moved, margin / _WIDER if margin < math.inf else 0) or math.inf
    crowding = entries / bounds.rows / margin if next_margin < math.inf else 0
    return Settlement(offer, border, balance, margin, Guess(balance.prices, next_margin, crowding))
