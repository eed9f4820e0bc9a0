"""`dclust.MiniBatchKMeans`."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from dclust.engine.inputs import as_points
from dclust.engine.points import Points
from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.minibatch import MiniBatchMethod
from dclust.methods.centroid.online import Online, OnlineMethod
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.metrics.tally import Tally


class MiniBatchKMeans(CentroidEstimator):
    """Mini-batch k-means: quicker than `KMeans` and a little costlier, or fed batch by batch.

    `fit` draws every batch from across the whole table, so the order of the rows does no
    harm. `partial_fit` learns from one batch, and goes on from `fit` if that came first.

    Parameters
    ----------
    n_clusters : int, optional
        By default as many as `init` gives, and 8 with "k-means||".
    init : "k-means||" or array of shape (n_clusters, n_features)
    batch_size : int
        Rows in each of `fit`'s batches.
    max_iter : int
        The most rounds of `fit`. A round is one pass that draws many batches.
    tol : float
        `fit` stops after a round that saves less than this share of the SSE.
    half_life : float, optional
        For `partial_fit`: after this many further rows, a row counts half.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
    cluster_ids_ : array of shape (n_clusters,)
        A lasting id for each centre. One that `partial_fit` restarts gets a new id, so
        `cluster_ids_[labels]` can be compared from batch to batch.
    labels_ : array of shape (n_samples,), lazy for Dask input
    inertia_ : float
        Both are for the rows of the last call.
    n_iter_ : int
        Rounds of `fit`, or calls of `partial_fit`.
    """

    _method_class = MiniBatchMethod

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        init: Any = "k-means||",
        batch_size: int = 4096,
        max_iter: int = 20,
        tol: float = 1e-3,
        half_life: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.half_life = half_life
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one batch: a NumPy array, a pandas frame, or a Dask array or frame."""
        method = OnlineMethod(self.n_clusters, self.init, self.half_life)
        state = self._state() if self.__sklearn_is_fitted__() else None
        X = self._validated(X, reset=state is None)
        points = as_points(X, sample_weight)
        self._online = method.update(state, points, self._random())
        self.cluster_centers_, self.n_iter_ = self._online.centers.copy(), self._online.batches
        self._fitted = Centroids(self._online.centers)
        self.__dict__.pop("history_", None)  # it was that of `fit`
        self._label(X, points)
        return self

    @property
    def cluster_ids_(self) -> Any:
        check_is_fitted(self)
        ids = np.array(self._state().ids)
        ids.flags.writeable = False
        return ids

    def _state(self) -> Online:
        """What has been learned, with any change that the user has made to the centres."""
        return self._online.moved_to(self._model().centers)

    def _method(self) -> Any:
        OnlineMethod(half_life=self.half_life)  # checked now, for a partial_fit that follows
        return super()._method()

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        tally = super()._adopt(result, X, points)
        centers = self._fitted.centers
        counts = tally.sizes.astype(np.float64)
        if points.survey.weights:
            counts = Cover(centers).weighed(points).mass
        self._online = Online.at(centers, counts, tally.sse)
        return tally
