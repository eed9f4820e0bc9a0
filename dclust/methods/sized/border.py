"""The contested rows, brought to the driver in groups of equal ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.priced import row_hashes
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.transport import Candidates
from dclust.methods.sized.scanning import Offer, scanned

_THINNING = RandomStream(0).of("border")


class EqualRows(NamedTuple):
    """Groups of so many equal `rows`, each with its hash and its label.

    A group has an *entry* for each of the `widths` clusters that it might join: the cluster, and
    its squared distance there.
    """

    hashes: Array
    rows: Array
    labels: Array
    widths: Array
    clusters: Array
    costs: Array

    @classmethod
    def joined(cls, parts: Sequence["EqualRows"]) -> "EqualRows":
        """Each group once, by rising hash, which is the same order for any split."""
        every = cls(*map(np.concatenate, zip(*parts, strict=True)))
        hashes, chosen, rows = _distinct(every.hashes, every.rows)
        widths = every.widths[chosen]
        old_firsts = (np.cumsum(every.widths) - every.widths)[chosen]
        new_firsts = np.cumsum(widths) - widths
        entries = np.arange(widths.sum()) + np.repeat(old_firsts - new_firsts, widths)
        return cls(
            hashes=hashes,
            rows=rows,
            labels=every.labels[chosen],
            widths=widths,
            clusters=every.clusters[entries],
            costs=every.costs[entries],
        )

    def candidates(self, thinning: int) -> Candidates:
        """With all rows at their labels, each standing for `thinning` rows."""
        groups = np.repeat(np.arange(len(self.widths)), self.widths)
        is_own = self.clusters == self.labels[groups]
        return Candidates(
            starts=np.append(0, np.cumsum(self.widths)),
            groups=groups,
            clusters=self.clusters,
            costs=self.costs,
            held=np.where(is_own, thinning * self.rows[groups], 0),
        )


@dataclass(frozen=True)
class Border:
    """The `sizes` that all rows give, the count of those `contested`, and their groups in `parts`.

    There are no parts if the groups have over `most` entries.
    """

    sizes: Array
    contested: int
    most: int
    parts: Sequence[EqualRows]

    @classmethod
    def of(cls, points: Points, offer: Offer, thinning: int, most: int) -> "Border":
        """One in `thinning` of the contested rows is taken. It has one part at most."""
        return points.reduce(partial(_of_block, offer, thinning, most))._joined()

    def merge(self, other: "Border") -> "Border":
        parts = [*self.parts, *other.parts] if self.parts and other.parts else []
        both = Border(self.sizes + other.sizes, self.contested + other.contested, self.most, parts)
        return both._joined() if sum(len(part.costs) for part in parts) > 2 * self.most else both

    def _joined(self) -> "Border":
        if not self.parts:
            return self
        groups = self.parts[0] if len(self.parts) == 1 else EqualRows.joined(self.parts)
        return replace(self, parts=[groups] if len(groups.costs) <= self.most else [])


def _of_block(offer: Offer, thinning: int, most: int, block: Block) -> Border:
    with scanned(block, offer) as scan:
        near = scan.contested
        border = Border(scan.sums.counts.copy(), len(near), most, parts=[])
        if thinning > 1:
            near = near[_THINNING.uniform(len(block.rows), block.start)[near] < 1 / thinning]
        hashes, chosen, rows = _distinct(row_hashes(block.rows, near), np.ones(len(near), np.int64))
        near = near[chosen]
        labels = scan.labels[near]
        dearest = scan.squared[near] + offer.highest[labels]

    targets = Targets(offer.centers)
    runs = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))]
    entries = 0
    for batch in targets.batches(len(near)):
        squared = targets.squared_distances(block.rows.take(near[batch], axis=0))
        may_join = squared + offer.lowest <= dearest[batch, None]
        row, cluster = np.divmod(np.flatnonzero(may_join), len(offer.centers))
        runs.append((np.bincount(row), cluster.astype(np.int32), squared[row, cluster]))
        entries += len(row)
        if entries > most:
            return border
    widths, clusters, costs = map(np.concatenate, zip(*runs, strict=True))
    return replace(border, parts=[EqualRows(hashes, rows, labels, widths, clusters, costs)])


def _distinct(hashes: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Each hash once, in rising order; one place where it stands; and the sum of its `rows`."""
    if not len(hashes):
        return hashes, np.empty(0, np.int64), rows
    order = np.argsort(hashes)
    rising = hashes[order]
    firsts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    return rising[firsts], order[firsts], np.add.reduceat(rows[order], firsts)
