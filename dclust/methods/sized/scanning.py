"""Keep a block's rows at their cheapest centres, and scan again only those that are in doubt."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row, to_own_center
from dclust.kernels.priced import cheapest, contested, lower_bounds
from dclust.kernels.sums import Limbs, Sums

_MEMO = "priced"
_WORTH_SKIPPING = 0.6
"""If a larger share of the rows is in doubt, all are scanned."""


class Offer(NamedTuple):
    """Centres, and prices that may each yet rise or fall by its margin.

    A row is *contested* if that could change its label. `limbs` are those of the points.
    """

    centers: Array
    prices: Array
    margins: Array
    limbs: Limbs

    @property
    def lowest(self) -> Array:
        return self.prices - self.margins

    @property
    def highest(self) -> Array:
        return self.prices + self.margins


class Scan:
    """Each row's cheapest centre and its squared distance there, and the `sums` by those labels.

    `rivals` are lower bounds on what any other centre would cost it, at the lowest prices. They are
    exact for the `contested` rows.
    """

    def __init__(self, block: Block, offer: Offer) -> None:
        self.offer = offer
        found = cheapest(block.rows, offer.centers, offer.prices, offer.lowest)
        self.labels, self.squared, self.rivals = found
        self.contested = contested(found, offer.highest)
        self.sums = Sums.of(block.rows, block.weights, self.labels, len(offer.prices), offer.limbs)

    @property
    def nbytes(self) -> int:
        parts = self.labels, self.squared, self.rivals, self.contested, *self.sums
        return sum(part.nbytes for part in parts)

    def follow(self, block: Block, offer: Offer) -> bool:
        """Change to another offer. If that fails, as too many rows are due, the scan is spent."""
        before = self.offer
        if before.centers.shape != offer.centers.shape:
            return False
        shift = float(np.sqrt(row_by_row(before.centers, offer.centers).max()))
        if shift:
            self.squared = to_own_center(block.rows, offer.centers, self.labels)
        lower_bounds(self.rivals, before.lowest, offer.lowest, shift)
        due = contested((self.labels, self.squared, self.rivals), offer.highest)
        if len(due) > _WORTH_SKIPPING * len(self.labels):
            return False
        found = cheapest(block.rows.take(due, axis=0), offer.centers, offer.prices, offer.lowest)
        is_moved = found.labels != self.labels[due]
        move(self.sums, block, due[is_moved], self.labels, found.labels[is_moved], offer.limbs)
        self.offer = offer
        self.labels[due], self.squared[due], self.rivals[due] = found
        self.contested = due[contested(found, offer.highest)]
        return True


@contextmanager
def scanned(block: Block, offer: Offer) -> Iterator[Scan]:
    """The scan is only lent."""
    scan = block.memo.take(_MEMO)
    if scan is None or not scan.follow(block, offer):
        scan = Scan(block, offer)
    yield scan
    block.memo.put(_MEMO, scan, scan.nbytes)


def move(sums: Sums, block: Block, rows: Array, labels: Array, new: Array, limbs: Limbs) -> None:
    """Take some `rows` out of the sums of their `labels`, and put them into the `new` ones."""
    if len(rows):
        sums.add(block.rows, block.weights, rows, labels[rows], limbs, sign=-1)
        sums.add(block.rows, block.weights, rows, new, limbs)
