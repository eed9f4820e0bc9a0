"""Passes that give each row to its nearest centre, and share their work through the memo."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.assignment import Assignment
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.panel import Panel, pack
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import exact_total
from dclust.methods.distances import Euclidean
from dclust.metrics.tally import Tally

# An Assignment knows the centres that it belongs to, so any fit may pick it up.
_MEMO = "assignment"


@dataclass(frozen=True)
class CenterSums(Totals):
    sums: Sums
    cost: Fraction


@dataclass(frozen=True)
class AssignAndSum:
    """Lloyd's pass. The cost takes a read of every row, which the sums do not."""

    panel: Panel
    limbs: Limbs
    with_cost: bool

    def __call__(self, block: Block) -> CenterSums:
        state = block.memo.take(_MEMO) or Assignment(len(block.rows), self.limbs, bounded=True)
        state.update(block.rows, block.weights, self.panel)
        cost = Fraction(0)
        if self.with_cost:
            squared = to_own_center(block.rows, self.panel.centers, state.labels)
            cost = exact_total(squared, block.weights)
        totals = CenterSums(state.sums.copy(), cost)
        block.memo.put(_MEMO, state, state.nbytes)
        return totals


def cell_means(points: Points, centers: Array) -> tuple[Array, Array, float]:
    """The mean and weight of the rows nearest to each centre, and their SSE."""
    limbs = points.survey.limbs
    panel = pack(centers, points.survey.dtype)
    totals = points.reduce(AssignAndSum(panel, limbs, with_cost=True))
    means, mass = totals.sums.means(limbs)
    return means, mass, float(totals.cost)


def label(block: Block, centers: Array) -> tuple[Array, Array]:
    """Labels and squared distances, without a scan if Lloyd's last pass had these centres."""
    state = block.memo.take(_MEMO)
    if state is None or not np.array_equal(state.centers, centers):
        return Euclidean().nearest(block.rows, centers)
    labels = state.labels.copy()
    block.memo.put(_MEMO, state, state.nbytes)
    return labels, to_own_center(block.rows, centers, labels)


def _tally(centers: Array, block: Block) -> Tally:
    labels, squared = label(block, centers)
    return Tally.of(labels, squared, block.weights, len(centers))


def tally_at(points: Points, centers: Array) -> Tally:
    """The sizes and the SSE that these centres give."""
    return points.reduce(partial(_tally, centers))
