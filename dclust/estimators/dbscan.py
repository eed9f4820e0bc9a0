"""`dclust.DBSCAN`."""

from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self, cast

import numpy as np

from dclust.engine.alignment import is_dask_frame, is_lazy
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.outputs import recall_rows
from dclust.engine.points import Points
from dclust.estimators.base import ClusterEstimator
from dclust.kernels.buffers import Array
from dclust.methods.density.dbscan import CORE_ROW, NOISE_ROW, Cores, DbscanMethod
from dclust.methods.means import known_labels
from dclust.methods.models import NOISE, Model
from dclust.methods.result import FitResult
from dclust.metrics.tally import Tally

_DRIFT = 0.01
"""How far a row may move when Dask computes it again, as a share of eps."""


@dataclass(repr=False, eq=False)
class DBSCAN(ClusterEstimator):
    """Exact DBSCAN, by Euclidean distance. A border row goes to its nearest core row.

    `min_samples` is 5 by default, or if `eps` is not given either, grows with the rows.
    Without `eps`, it is read from the k-distance curve, and is `eps_`. `kinds_` has 2 for a core
    row, 1 for a border row and 0 for noise, and is lazy for Dask input; input in memory also gives
    `core_sample_indices_`. `predict` gives the cluster of the nearest stored core row within reach.
    """

    _method_class = DbscanMethod

    eps: float | None = None
    _: KW_ONLY
    min_samples: float | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: a NumPy array, a pandas frame, or a Dask array or frame."""
        if is_dask_frame(X):
            from dclust.engine import frame_plans

            # The last digit decides whether two rows that are eps apart are neighbours.
            X = frame_plans.with_fixed_summaries(X)
        return super().fit(X, y, sample_weight)

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        tally = super()._adopt(result, X, points)
        if not is_lazy(X):
            self.kinds_ = np.concatenate(points.collect(_kinds))
            self.core_sample_indices_ = np.flatnonzero(self.kinds_ == CORE_ROW)
            return tally
        model = cast(Cores, result.model)
        drift = _DRIFT * result.found("eps")
        recall = partial(recall_rows, X, cast(DaskPoints, points), drift=drift)
        self.kinds_ = recall(_kinds, partial(_likely_kinds, model), "kind")
        if len(model.sites) < result.found("core_rows"):  # then `predict` errs at the edges
            self.labels_ = recall(known_labels, partial(_likely_labels, model), "cluster")
        return tally


def _kinds(block: Block) -> Array:
    return block.known_labels.details["kind"].astype(np.int32)


def _likely_labels(model: Cores, rows: Array) -> Array:
    return model.assign(rows).values


def _likely_kinds(model: Cores, rows: Array) -> Array:
    """Most rows of a cluster are core."""
    return np.where(_likely_labels(model, rows) == NOISE, np.int32(NOISE_ROW), np.int32(CORE_ROW))
