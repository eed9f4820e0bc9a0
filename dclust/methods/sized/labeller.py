"""Label all rows as a flow over the border has settled."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.priced import row_hashes
from dclust.kernels.totals import exact_total
from dclust.methods.centroid.assign import CenterSums
from dclust.methods.sized.border import Border
from dclust.methods.sized.scanning import Offer, move, scanned
from dclust.stats.strata import ranks_within


@dataclass(frozen=True)
class Labeller:
    """Gives a row its cheapest cluster, unless it is of one of the groups with these `hashes`.

    The rows of those are numbered, group by group and then by position. `firsts` has, by the start
    of each block, the number of each group's first row there. A row goes to the one of `clusters`
    whose end is the next above its number.
    """

    offer: Offer
    hashes: Array
    firsts: Mapping[int, Array]
    ends: Array
    clusters: Array
    widest_gap: float
    exceptions: int
    """The rows that do not get their cheapest cluster."""

    @classmethod
    def of(cls, offer: Offer, border: Border) -> "Labeller":
        starts, groups, clusters, costs, held = border.choices
        priced = costs + offer.prices[clusters]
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
            offer=offer,
            hashes=hashes,
            firsts=firsts,
            ends=ends,
            clusters=clusters[entries],
            widest_gap=float(over[astray].max(initial=0)),
            exceptions=int(held[astray].sum()),
        )

    def labels(self, block: Block) -> Array:
        with scanned(block, self.offer, self.widest_gap) as (scan, near):
            labels = scan.labels.copy()
        rows, own = self._parted(block, near)
        labels[rows] = own
        return labels

    def sums(self, block: Block) -> CenterSums:
        with scanned(block, self.offer, self.widest_gap) as (scan, near):
            sums = scan.sums.copy()
            cost = exact_total(scan.squared, block.weights)
            rows, own = self._parted(block, near)
            if len(rows):
                move(sums, block, rows, scan.labels, own, self.offer.limbs)
                weights = block.weights_at(rows)
                squared = to_own_center(block.rows[rows], self.offer.centers, own)
                cost += exact_total(squared, weights) - exact_total(scan.squared[rows], weights)
        return CenterSums(sums, cost)

    def _parted(self, block: Block, near: Array) -> tuple[Array, Array]:
        """Those of the `near` rows that are of its groups, and their labels."""
        if not len(near) or not len(self.hashes):
            return near[:0], self.clusters[:0]
        hashes = row_hashes(block.rows, near)
        groups = np.searchsorted(self.hashes, hashes).clip(0, len(self.hashes) - 1)
        own = np.flatnonzero(self.hashes[groups] == hashes)
        own = own[np.argsort(groups[own], kind="stable")]
        groups = groups[own]
        numbers = self.firsts[block.start][groups] + ranks_within(groups)
        return near[own], self.clusters[np.searchsorted(self.ends, numbers, "right")]
