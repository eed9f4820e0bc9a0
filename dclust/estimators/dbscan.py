"""`dclust.DBSCAN`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.inputs import is_lazy, lazy_column
from dclust.engine.points import Points
from dclust.estimators.base import ClusterEstimator
from dclust.kernels.buffers import Array
from dclust.methods.dbscan import DbscanMethod
from dclust.methods.fitted import Fit
from dclust.metrics.tally import Tally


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

    def _adopt(self, fit: Fit, X: Any, points: Points) -> Tally:
        if is_lazy(X):
            self.kinds_ = lazy_column(X, cast(DaskPoints, points), _kinds, "kind")
        else:
            self.kinds_ = np.concatenate(points.collect(_kinds))
            self.core_sample_indices_ = np.flatnonzero(self.kinds_ == 2)
        return super()._adopt(fit, X, points)


def _kinds(block: Block) -> Array:
    return block.notes.kinds()
