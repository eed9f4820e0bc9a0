"""A growing set of centres, and how well it serves each row."""

import uuid
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.engine.survey import Survey
from dclust.kernels.assignment import nearest
from dclust.kernels.buffers import Array
from dclust.kernels.panel import pack
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import exact_total
from dclust.methods.assign import Totals


@dataclass(frozen=True)
class Cover:
    """The memo keeps each row's nearest so far, so a pass measures only the centres added."""

    centers: Array
    lineage: str = field(default_factory=lambda: uuid.uuid4().hex)

    def extended(self, rows: Array) -> "Cover":
        """Extend a cover once at most: two extensions would share a memo."""
        return replace(self, centers=np.concatenate([self.centers, rows]))

    def nearest(self, block: Block) -> tuple[Array, Array]:
        """Each row's nearest centre and squared distance. Read them; do not change them."""
        seen, labels, squared = block.memo.take(self.lineage) or (0, np.empty(0), np.empty(0))
        if not 0 < seen <= len(self.centers):
            labels, squared = nearest(block.rows, pack(self.centers, block.rows.dtype))
        elif seen < len(self.centers):
            new, closer = nearest(block.rows, pack(self.centers[seen:], block.rows.dtype))
            new += seen
            labels = _keep_unless_closer(labels, squared, new, closer)
            squared = np.minimum(squared, closer, out=closer)
        state = len(self.centers), labels, squared
        block.memo.put(self.lineage, state, labels.nbytes + squared.nbytes)
        return labels, squared

    def weighed(self, points: Points) -> "Cells":
        survey = points.survey
        totals = points.reduce(partial(_weigh, self, survey))
        mass = totals.sums.counts.astype(np.float64)
        if survey.weights:
            mass *= np.nan_to_num(totals.sums.means(_weight_limbs(survey))[0][:, 0])
        return Cells(self, mass, float(totals.cost))


@dataclass(frozen=True)
class Cells:
    """A cover, the weight of the rows nearest to each of its centres, and its SSE."""

    cover: Cover
    mass: Array
    sse: float


def _keep_unless_closer(labels: Array, squared: Array, new: Array, closer: Array) -> Array:
    # New labels are all higher than old ones, so a product and a maximum choose without a branch.
    new *= closer < squared
    return np.maximum(new, labels, out=new)


def _weight_limbs(survey: Survey) -> Limbs:
    return Limbs.fitting(survey.rows, survey.weights, None) if survey.weights else Limbs.unused()


def _weigh(cover: Cover, survey: Survey, block: Block) -> Totals:
    labels, squared = cover.nearest(block)
    column = np.empty((len(labels), 0)) if block.weights is None else block.weights[:, None]
    sums = Sums.of(column, None, labels, len(cover.centers), _weight_limbs(survey))
    return Totals(sums, exact_total(squared, block.weights))
