"""Passes that give each row to its nearest centre, and share their work through the memo."""

from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels import sparse_distances
from dclust.kernels.assignment import Assignment
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.panel import Grouping, Panel, pack
from dclust.kernels.sparse_rows import SparseRows, is_sparse
from dclust.kernels.sparse_sums import SparseSums
from dclust.kernels.sums import Limbs
from dclust.kernels.totals import exact_total
from dclust.methods.distances import Euclidean
from dclust.metrics.tally import Tally

# An Assignment knows the centres that it belongs to, so any fit may pick it up.
_MEMO = "assignment"
_SPARSE_MEMO = "sparse assignment"


@dataclass(frozen=True)
class CenterSums(Totals):
    sums: Any
    """`Sums`, or `SparseSums`."""
    cost: Fraction


@dataclass(frozen=True)
class _AssignAndSum:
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


@dataclass(frozen=True)
class _SparseAssignment:
    centers: SparseRows
    labels: Array
    squared: Array
    sums: SparseSums

    @property
    def nbytes(self) -> int:
        return self.labels.nbytes + self.squared.nbytes + self.sums.nbytes


def _assign_and_sum_sparse(centers: SparseRows, limbs: Limbs, block: Block) -> CenterSums:
    """Every row is scored, but only those that change label touch the sums."""
    rows = SparseRows.of(block.rows)
    labels, squared = sparse_distances.nearest(rows, centers)[:2]
    last = block.memo.take(_SPARSE_MEMO)
    if last is None or len(last.centers) != len(centers):
        sums = SparseSums.of(rows, block.weights, labels, len(centers), limbs)
    else:
        moved = np.flatnonzero(labels != last.labels)
        changes = SparseSums.zeros(len(centers), centers.width, limbs)
        changes.add(rows, block.weights, moved, last.labels[moved], limbs, sign=-1)
        changes.add(rows, block.weights, moved, labels[moved], limbs)
        sums = last.sums.merge(changes)
    state = _SparseAssignment(centers, labels, squared, sums)
    block.memo.put(_SPARSE_MEMO, state, state.nbytes)
    return CenterSums(sums, exact_total(squared, block.weights))


def assign_and_sum(
    points: Points, centers: Array, grouping: Grouping | None = None, *, with_cost: bool = True
) -> CenterSums:
    """Lloyd's pass. On dense rows the cost takes a read of every row, which the sums do not."""
    survey = points.survey
    if survey.is_sparse:
        return points.reduce(partial(_assign_and_sum_sparse, SparseRows.of(centers), survey.limbs))
    panel = pack(centers, survey.dtype, grouping)
    return points.reduce(_AssignAndSum(panel, survey.limbs, with_cost))


def cell_means(points: Points, centers: Array) -> tuple[Array, Array, float]:
    """The mean and weight of the rows nearest to each centre, and their SSE."""
    totals = assign_and_sum(points, centers)
    means, mass = totals.sums.means(points.survey.limbs)
    return means, mass, float(totals.cost)


def label(block: Block, centers: Array) -> tuple[Array, Array]:
    """Labels and squared distances, without a scan if Lloyd's last pass had these centres."""
    key = _SPARSE_MEMO if is_sparse(block.rows) else _MEMO
    state = block.memo.take(key)
    if state is None or not np.array_equal(state.centers, centers):
        return Euclidean().nearest(block.rows, centers)
    labels = state.labels.copy()
    block.memo.put(key, state, state.nbytes)
    if isinstance(state, _SparseAssignment):
        return labels, state.squared.copy()
    return labels, to_own_center(block.rows, centers, labels)


def _tally(centers: Array, block: Block) -> Tally:
    labels, squared = label(block, centers)
    return Tally.of(labels, squared, block.weights, len(centers))


def tally_at(points: Points, centers: Array) -> Tally:
    """The sizes and the SSE that these centres give."""
    return points.reduce(partial(_tally, centers))
