"""Label all rows as a flow over the contested ones has settled."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.priced import row_hashes
from dclust.kernels.totals import exact_total
from dclust.kernels.transport import Candidates
from dclust.methods.centroid.assign import CenterSums
from dclust.methods.sized.scanning import Offer, move, scanned
from dclust.stats.strata import ranks_within


@dataclass(frozen=True, kw_only=True)
class SizedLabels:
    """Gives a row its cheapest cluster, unless it is of one of the groups with these `hashes`.

    The rows of those are numbered, group by group from its `firsts` and then by position. A row
    goes to the one of `clusters` whose end is the next above its number.
    """

    offer: Offer
    hashes: Array
    firsts: Array
    ends: Array
    clusters: Array
    exceptions: int
    """How many rows do not get their cheapest cluster."""
    earlier_rows: Mapping[int, Array] = field(default_factory=dict)
    """By the start of a block, each group's rows in the blocks before, if any group is parted."""

    @classmethod
    def of(cls, points: Points, offer: Offer, hashes: Array, flow: Candidates) -> "SizedLabels":
        """`flow` says where the rows of each of the `hashes` are."""
        is_astray = (flow.held > 0) & ~_are_cheapest(flow, offer.prices)
        groups = np.unique(flow.groups[is_astray])
        entries = np.flatnonzero(np.isin(flow.groups, groups) & (flow.held > 0))
        ends = np.cumsum(flow.held[entries])
        first_entries = np.searchsorted(flow.groups[entries], groups)
        labels = cls(
            offer=offer,
            hashes=hashes[groups],
            firsts=(ends - flow.held[entries])[first_entries],
            ends=ends,
            clusters=flow.clusters[entries],
            exceptions=int(flow.held[is_astray].sum()),
        )
        if len(entries) == len(groups):
            return labels
        counts = np.array(points.collect(labels._rows_by_group))
        before = counts.cumsum(axis=0) - counts
        return replace(labels, earlier_rows=dict(zip(points.starts.tolist(), before, strict=True)))

    def of_block(self, block: Block) -> Array:
        with scanned(block, self.offer) as scan:
            labels = scan.labels.copy()
            rows, own = self._exceptions(block, scan.contested)
        labels[rows] = own
        return labels

    def sums(self, block: Block) -> CenterSums:
        with scanned(block, self.offer) as scan:
            sums = scan.sums.copy()
            cost = exact_total(scan.squared, block.weights)
            rows, own = self._exceptions(block, scan.contested)
            if len(rows):
                move(sums, block, rows, scan.labels, own, self.offer.limbs)
                weights = block.weights_at(rows)
                squared = to_own_center(block.rows[rows], self.offer.centers, own)
                cost += exact_total(squared, weights) - exact_total(scan.squared[rows], weights)
        return CenterSums(sums, cost)

    def _rows_by_group(self, block: Block) -> Array:
        with scanned(block, self.offer) as scan:
            _, groups = self._members(block, scan.contested)
        return np.bincount(groups, minlength=len(self.hashes))

    def _exceptions(self, block: Block, contested: Array) -> tuple[Array, Array]:
        """The rows of its groups, and their labels."""
        rows, groups = self._members(block, contested)
        order = np.argsort(groups, kind="stable")
        rows, groups = rows[order], groups[order]
        firsts = self.firsts + self.earlier_rows.get(block.start, 0)
        numbers = firsts[groups] + ranks_within(groups)
        return rows, self.clusters[np.searchsorted(self.ends, numbers, "right")]

    def _members(self, block: Block, contested: Array) -> tuple[Array, Array]:
        """The rows of its groups, and the group of each."""
        if not len(self.hashes):
            return contested[:0], contested[:0]
        hashes = row_hashes(block.rows, contested)
        groups = np.searchsorted(self.hashes, hashes).clip(0, len(self.hashes) - 1)
        is_member = self.hashes[groups] == hashes
        return contested[is_member], groups[is_member]


def _are_cheapest(flow: Candidates, prices: Array) -> Array:
    """Which entry of each group the prices alone would pick: the first of the cheapest."""
    costs = flow.costs + prices[flow.clusters]
    least = np.minimum.reduceat(costs, flow.starts[:-1])
    tied = np.flatnonzero(costs == least[flow.groups])
    is_first = np.diff(flow.groups[tied], prepend=-1) > 0
    are_cheapest = np.zeros(len(costs), bool)
    are_cheapest[tied[is_first]] = True
    return are_cheapest
