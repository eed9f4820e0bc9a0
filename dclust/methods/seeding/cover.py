"""A growing set of centres, and how well it serves each row."""

import uuid
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.sparse_rows import is_sparse
from dclust.kernels.sums import Limbs
from dclust.methods.distances import Distance, Euclidean
from dclust.metrics.spread import Spread
from dclust.metrics.tally import Tally
from dclust.stats.by_label import LabelTotals


@dataclass(frozen=True)
class Cover:
    """Centres that are only ever added to.

    The memo keeps each row's nearest so far, so a pass measures only the centres added.
    """

    centers: Array
    distance: Distance = field(default_factory=Euclidean)
    lineage: str = field(default_factory=lambda: uuid.uuid4().hex)

    def extended(self, rows: Array) -> "Cover":
        """With these rows as further centres. Call it once: two extensions would share a memo."""
        return replace(self, centers=np.concatenate([self.centers, rows]))

    def nearest(self, block: Block) -> tuple[Array, Array]:
        """Each row's nearest centre, and its cost there. Read them; do not change them."""
        seen, labels, costs = block.memo.take(self.lineage) or (0, np.empty(0), np.empty(0))
        # The costs of sparse rows are too rough to settle a tie between an old and a new centre.
        least_seen = len(self.centers) if is_sparse(block.rows) else 1
        if not least_seen <= seen <= len(self.centers):
            labels, costs = self._measure(block, self.centers)
        elif seen < len(self.centers):
            new_labels, new_costs = self._measure(block, self.centers[seen:])
            new_labels += seen
            labels = _keep_unless_closer(labels, costs, new_labels, new_costs)
            costs = np.minimum(costs, new_costs, out=new_costs)
        state = len(self.centers), labels, costs
        block.memo.put(self.lineage, state, labels.nbytes + costs.nbytes)
        return labels, costs

    def weighed(self, points: Points) -> "Cells":
        survey = points.survey
        limbs = Limbs.fitting(survey.rows, survey.weights, None) if survey.weights else None
        totals = points.reduce(partial(_weigh, self, limbs))
        return Cells(self, totals.mass(), totals.tally.sse)

    def spread(self, points: Points) -> Spread:
        """Each centre's weight, and the sum of its rows' distances."""
        return points.reduce(self._spread)

    def _spread(self, block: Block) -> Spread:
        labels, costs = self.nearest(block)
        distances = self.distance.lengths(costs)
        return Spread.of(labels.view(np.int32), distances, block.weights, len(self.centers))

    def _measure(self, block: Block, centers: Array) -> tuple[Array, Array]:
        return self.distance.nearest(self.distance.embed(block.rows), self.distance.embed(centers))


@dataclass(frozen=True)
class Cells:
    """A cover, the weight of the rows nearest to each of its centres, and its SSE."""

    cover: Cover
    mass: Array
    sse: float


def _keep_unless_closer(labels: Array, costs: Array, new: Array, new_costs: Array) -> Array:
    # New labels are all higher than old ones, so a product and a maximum choose without a branch.
    new *= new_costs < costs
    return np.maximum(new, labels, out=new)


@dataclass(frozen=True)
class _Weighing(Totals):
    tally: Tally
    weights: LabelTotals | None

    def mass(self) -> Array:
        return self.weights.values() if self.weights else self.tally.sizes.astype(np.float64)


def _weigh(cover: Cover, limbs: Limbs | None, block: Block) -> _Weighing:
    labels, squared = cover.nearest(block)
    k = len(cover.centers)
    weights = block.weights
    totals = LabelTotals.of(weights, labels, k, limbs) if limbs and weights is not None else None
    return _Weighing(Tally.of(labels, squared, weights, k), totals)
