"""`dclust.MiniBatchKMeans`."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dclust.engine.inputs import points_for
from dclust.engine.points import Points
from dclust.estimators.parameters import with_parameters
from dclust.estimators.sparse import SparseEstimator
from dclust.kernels.sparse_rows import is_sparse
from dclust.methods.centroid.backlog import Backlog
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.minibatch import MiniBatchMethod
from dclust.methods.centroid.online import Online, OnlineMethod
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.metrics.tally import Tally


@with_parameters
class MiniBatchKMeans(SparseEstimator):
    """Mini-batch k-means: k-means that learns from a small batch of rows at a time.

    It is quicker than `KMeans`, and its SSE is a little higher. `fit` draws every batch from across
    the whole table, so the order of the rows does no harm. `partial_fit` learns from one batch that
    you give it, and goes on from `fit` if that came first.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default as many as `init` gives, or 8 with
        "k-means||".
    init : "k-means||" or array of shape (n_clusters, n_features), default "k-means||"
        The first centres. By default they come from k-means on a sample, or on the first batch
        given to `partial_fit`.
    batch_size : int, default 4096
        The rows in each batch that `fit` draws.
    max_iter : int, default 20
        The most rounds of `fit`. A round is one pass over the data that draws many batches.
    tol : float, default 1e-3
        `fit` stops after a round that saves less than this share of the SSE.
    half_life : float, optional
        For `partial_fit`: after this many further rows, a row counts half as much, so the centres
        follow data that drifts. By default nothing is forgotten.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres. There are fewer while the model has seen too few distinct rows.
    sparse_centers_ : SciPy array of shape (n_clusters, n_features)
        The same, with no room taken by zeros. Read this after a fit of very wide sparse rows.
    cluster_ids_ : int array of shape (n_clusters,)
        A lasting id for each centre. One that `partial_fit` restarts gets a new id, so
        `cluster_ids_[labels]` can be compared from batch to batch. Read-only.
    labels_ : int array of shape (n_rows,)
        The cluster, from 0, of each row of the last `fit` or `partial_fit`. Lazy for Dask input.
    inertia_ : float
        The SSE of those rows: the weighted sum of their squared distances to the nearest centre.
    n_iter_ : int
        The rounds of `fit`; or, after `partial_fit`, the calls of that since any `fit`.
    history_ : tuple
        A record of each round of `fit`, as for `KMeans`. Its `sse` is estimated from a sample.
        `partial_fit` removes this attribute.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    Each centre is here the mean of its rows in both batches:

    >>> from dclust import MiniBatchKMeans
    >>> model = MiniBatchKMeans(2).partial_fit([[0], [2], [100], [102]])
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [101.0]]
    >>> model = model.partial_fit([[1], [3], [101], [103]])
    >>> sorted(model.cluster_centers_.tolist())
    [[1.5], [101.5]]
    """

    _method_class = MiniBatchMethod

    n_clusters: int | None = None
    _: KW_ONLY
    init: Any = "k-means||"
    batch_size: int = 4096
    max_iter: int = 20
    tol: float = 1e-3
    half_life: float | None = None
    random_state: Any = 0

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one batch: a NumPy array, a pandas frame, or a Dask array or frame."""
        method = OnlineMethod(self.n_clusters, self.init, self.half_life)
        is_first = not self.__sklearn_is_fitted__()
        state = Backlog() if is_first else self._state()
        X = self._validated(X, reset=is_first)
        points = points_for(X, sample_weight)
        self._backlog = state.update(method, points, self._random())
        online = self._backlog.learned
        self.__dict__.pop("cluster_centers_", None)
        if not is_sparse(online.centers):
            self.cluster_centers_ = online.centers.copy()
        self.n_iter_ = online.batches
        self._fitted = Centroids(online.centers)
        if hasattr(self, "history_"):  # it was that of `fit`
            del self.history_
        self._label(X, points)
        return self

    @property
    def cluster_ids_(self) -> Any:
        """A lasting id for each centre, in the order of `cluster_centers_`."""
        check_is_fitted(self)
        ids = np.array(self._state().learned.ids)
        ids.flags.writeable = False
        return ids

    def _state(self) -> Backlog:
        """What has been learned, with any change that the user has made to the centres."""
        return self._backlog.moved_to(self._model().centers)

    def _method(self) -> Any:
        OnlineMethod(half_life=self.half_life)  # checked now, for a partial_fit that follows
        return super()._method()

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        tally = super()._adopt(result, X, points)
        centers = self._fitted.centers
        if points.survey.weights:
            counts = Cover(centers).weighed(points).mass
        else:
            counts = tally.sizes.astype(np.float64)
        self._backlog = Backlog(Online.at(centers, counts, tally.sse))
        return tally
