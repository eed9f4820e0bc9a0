"""`dclust.DBSCAN`."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, Self, cast

import numpy as np

from dclust.engine.alignment import is_dask_frame, is_lazy
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.outputs import recall_rows
from dclust.engine.points import Points
from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.kernels.buffers import Array
from dclust.methods.density.dbscan import CORE_ROW, NOISE_ROW, Cores, DbscanMethod
from dclust.methods.means import known_labels
from dclust.methods.models import NOISE, Model
from dclust.methods.result import FitResult
from dclust.metrics.tally import Tally

_DRIFT = 0.01
"""How far a row may move when Dask computes it again, as a share of eps."""


@with_parameters
class DBSCAN(ClusterEstimator):
    """DBSCAN: clusters of any shape, where rows lie close together. The other rows are noise.

    A row is a core row if the rows within `eps` of it, itself included, weigh `min_samples` or
    more. Core rows within `eps` of each other share a cluster. Any other row within `eps` of a core
    row is a border row, and joins the nearest. Distances are Euclidean, and the fit is exact.

    `predict` gives a row the cluster of the nearest core row that the model stores, or -1 if that
    is out of reach. The reach is `eps_`, or more for a cluster with too many core rows to store.

    Parameters
    ----------
    eps : float, optional
        The distance within which rows are neighbours, above 0. By default it is just past the knee
        of the k-distance curve, `k_distances_`.
    min_samples : float, optional
        The weight that makes a core row; without weights, a row weighs 1. By default 5; or, without
        `eps`, half the cube root of the row count (at least 5) times the mean weight.
    random_state : int, RandomState or None, default 0
        The seed for the estimate of `eps`, and for which core rows are stored. With None, each fit
        draws a new one.

    Attributes
    ----------
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0, or -1 for noise. Lazy for Dask input.
    kinds_ : int array of shape (n_rows,)
        2 for a core row, 1 for a border row and 0 for noise. Lazy for Dask input.
    core_sample_indices_ : int array of shape (core_rows_,)
        The positions of the core rows in X. Only for input in memory, not Dask input.
    core_rows_ : int
        The number of core rows.
    eps_, min_samples_ : float
        The values used, whether given or estimated.
    neighbours_ : int
        The k of the k-distance curve. Only if `eps` was estimated.
    k_distances_ : list of 101 floats
        The percentiles, 0 to 100, of the distance within which a sampled row has `neighbours_`
        rows, itself included. Only if `eps` was estimated.
    note_ : str
        Says how many core rows the model stores. Only if they were too many to store them all: over
        200,000, or fewer above 20 columns.
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The mean of each cluster. It is read-only, and plays no part in `predict`.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's mean, with
        noise left out.
    n_iter_ : int
        Always 1.
    history_ : tuple
        Always empty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    >>> from dclust import DBSCAN
    >>> X = [[0], [1], [2], [10], [11], [12], [50]]
    >>> model = DBSCAN(eps=1.5, min_samples=3).fit(X)
    >>> model.labels_.tolist()
    [0, 0, 0, 1, 1, 1, -1]
    >>> model.kinds_.tolist()
    [1, 2, 1, 1, 2, 1, 0]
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
        if is_lazy(X):
            self._adopt_lazily(result, X, cast(DaskPoints, points))
        else:
            self.kinds_ = np.concatenate(points.collect(_kinds))
            self.core_sample_indices_ = np.flatnonzero(self.kinds_ == CORE_ROW)
        return tally

    def _adopt_lazily(self, result: FitResult[Model], X: Any, points: DaskPoints) -> None:
        """Give the rows of X, lazily, what the fit knows of them and the model does not."""
        model = cast(Cores, result.model)
        drift = _DRIFT * result.found("eps")
        recall = partial(recall_rows, X, points, drift=drift)
        self.kinds_ = recall(_kinds, partial(_likely_kinds, model), "kind")
        stores_every_core_row = len(model.sites) == result.found("core_rows")
        if not stores_every_core_row:  # then `predict` errs at the edges
            self.labels_ = recall(known_labels, partial(_likely_labels, model), "cluster")


def _kinds(block: Block) -> Array:
    return block.known_labels.details["kind"].astype(np.int32)


def _likely_labels(model: Cores, rows: Array) -> Array:
    return model.assign(rows).values


def _likely_kinds(model: Cores, rows: Array) -> Array:
    """Most rows of a cluster are core."""
    return np.where(_likely_labels(model, rows) == NOISE, np.int32(NOISE_ROW), np.int32(CORE_ROW))
