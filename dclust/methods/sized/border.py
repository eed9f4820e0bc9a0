"""The rows that a small change of prices could move, brought to the driver."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.priced import row_hashes
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.transport import Choices
from dclust.methods.sized.scanning import Offer, scanned

_THINNING = RandomStream(0).of("border")


class BlockBorder(NamedTuple):
    """The `sizes` that all of a block's rows give; and its groups of equal rows, by rising hash.

    A group has so many `rows`, its label, and a run of `widths` clusters with their costs.
    """

    start: int
    sizes: Array
    hashes: Array
    rows: Array
    labels: Array
    widths: Array
    clusters: Array
    costs: Array


@dataclass(frozen=True)
class Border:
    """The groups of all `blocks` by rising hash, which is the same order for any split."""

    sizes: Array
    hashes: Array
    choices: Choices
    blocks: Sequence[BlockBorder]

    @classmethod
    def of(cls, points: Points, offer: Offer, margin: float, thinning: int) -> "Border":
        """The rows with a second cluster within `margin` of their cheapest.

        One in `thinning` of them is taken, and stands for that many.
        """
        blocks = points.collect(partial(_of_block, offer, margin, thinning))
        _, sizes, *parts = zip(*blocks, strict=True)
        hashes, rows, labels, widths, clusters, costs = map(np.concatenate, parts)
        firsts = np.cumsum(widths) - widths
        hashes, chosen, rows = _distinct(hashes, rows)

        starts = np.append(0, np.cumsum(widths[chosen]))
        groups = np.repeat(np.arange(len(chosen)), widths[chosen])
        entries = np.arange(len(groups)) + (firsts[chosen] - starts[:-1])[groups]
        clusters = clusters[entries]
        held = np.where(clusters == labels[chosen][groups], thinning * rows[groups], 0)
        choices = Choices(starts, groups, clusters, costs[entries], held)
        return cls(np.sum(sizes, axis=0), hashes, choices, blocks)


def _of_block(offer: Offer, margin: float, thinning: int, block: Block) -> BlockBorder:
    centers, prices, _ = offer
    among = None
    if thinning > 1:
        among = np.flatnonzero(_THINNING.uniform(len(block.rows), block.start) < 1 / thinning)
    with scanned(block, offer, margin, among) as (scan, near):
        hashes, chosen, rows = _distinct(row_hashes(block.rows, near), np.ones(len(near), np.int64))
        near = near[chosen]
        labels = scan.labels[near]
        least = scan.squared[near] + prices[labels]
        sizes = scan.sums.counts.copy()

    targets = Targets(centers)
    parts = [(np.empty(0, np.int64), np.empty(0, np.int32), np.empty(0))]
    for batch in targets.batches(len(near)):
        own = near[batch]
        squared = targets.squared_distances(block.rows.take(own, axis=0))
        is_within = squared + prices - least[batch, None] <= margin
        row, cluster = np.divmod(np.flatnonzero(is_within), len(centers))
        widths = np.bincount(row, minlength=len(own))
        parts.append((widths, cluster.astype(np.int32), squared[row, cluster]))
    widths, clusters, costs = map(np.concatenate, zip(*parts, strict=True))
    return BlockBorder(block.start, sizes, hashes, rows, labels, widths, clusters, costs)


def _distinct(hashes: Array, rows: Array) -> tuple[Array, Array, Array]:
    """Each hash once, in rising order; one place where it stands; and the sum of its `rows`."""
    if not len(hashes):
        return hashes, np.empty(0, np.int64), rows
    order = np.argsort(hashes)
    rising = hashes[order]
    firsts = np.flatnonzero(np.append(True, rising[1:] != rising[:-1]))
    return rising[firsts], order[firsts], np.add.reduceat(rows[order], firsts)
