"""Keep a block's rows at their cheapest centres, and scan again only those that are in doubt."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row, to_own_center
from dclust.kernels.priced import cheapest, in_doubt
from dclust.kernels.sums import Limbs, Sums

_MEMO = "priced"
_WORTH_SKIPPING = 0.6
"""If a larger share of the rows is in doubt, all are scanned."""


class Offer(NamedTuple):
    """Centres and their prices. `limbs` are those of the points."""

    centers: Array
    prices: Array
    limbs: Limbs


class Scan:
    """Each row's cheapest centre and its squared distance there, and the `sums` by those labels.

    `seconds` are lower bounds on what each row's next choice costs.
    """

    def __init__(self, block: Block, offer: Offer) -> None:
        self.offer = offer
        self.labels, self.squared, self.seconds = cheapest(block.rows, offer.centers, offer.prices)
        self.sums = Sums.of(block.rows, block.weights, self.labels, len(offer.prices), offer.limbs)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.labels, self.squared, self.seconds, *self.sums))

    def follow(self, block: Block, offer: Offer, margin: float) -> Array | None:
        """Change to another offer. Returns the rows that were scanned, or None if too many are due.

        For those, `seconds` is exact. The others have no second choice within the `margin`.
        """
        before = self.offer
        if before.centers.shape != offer.centers.shape or margin == np.inf:
            return None
        shift = float(np.sqrt(row_by_row(before.centers, offer.centers).max()))
        if shift:
            self.squared = to_own_center(block.rows, offer.centers, self.labels)
        due = in_doubt(
            self.labels, self.squared, self.seconds, before.prices, offer.prices, shift, margin
        )
        if len(due) > _WORTH_SKIPPING * len(self.labels):
            return None
        found = cheapest(block.rows.take(due, axis=0), offer.centers, offer.prices)
        is_moved = found.labels != self.labels[due]
        move(self.sums, block, due[is_moved], self.labels, found.labels[is_moved], offer.limbs)
        self.offer = offer
        self.labels[due], self.squared[due], self.seconds[due] = found
        return due

    def within(self, margin: float, among: Array | None) -> Array:
        """The rows with a second choice that is at most so much dearer."""
        rows = slice(None) if among is None else among
        costs = self.squared[rows] + self.offer.prices.take(self.labels[rows])
        near = np.flatnonzero(self.seconds[rows] - costs <= margin)
        return near if among is None else among[near]


@contextmanager
def scanned(
    block: Block, offer: Offer, margin: float, among: Array | None = None
) -> Iterator[tuple[Scan, Array]]:
    """The scan, which is only lent; and the rows with a second choice within the `margin`.

    Those may be sought `among` some rows only.
    """
    scan = block.memo.take(_MEMO)
    due = scan.follow(block, offer, margin if among is None else 0) if scan else None
    if due is None:
        scan = Scan(block, offer)
        due = among
    elif among is not None:
        due = scan.within(margin, among)
        scan.seconds[due] = cheapest(
            block.rows.take(due, axis=0), offer.centers, offer.prices
        ).seconds
    yield scan, scan.within(margin, due)
    block.memo.put(_MEMO, scan, scan.nbytes)


def move(sums: Sums, block: Block, rows: Array, labels: Array, new: Array, limbs: Limbs) -> None:
    """Take some `rows` out of the sums of their `labels`, and put them into the `new` ones."""
    if len(rows):
        sums.add(block.rows, block.weights, rows, labels[rows], limbs, sign=-1)
        sums.add(block.rows, block.weights, rows, new, limbs)
