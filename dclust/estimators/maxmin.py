"""`dclust.MaxMin`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.centroid.maxmin import MaxMinMethod


@with_parameters
class MaxMin(CentroidEstimator):
    """Max-min distance clustering: the row farthest from all centres so far becomes the next.

    The first centre is a random row. It stops when no row is farther than `threshold_` from its
    nearest centre, so it finds the number of clusters itself. The centres tend to be extreme rows,
    outliers included.

    Parameters
    ----------
    theta : float, default 0.5
        The threshold, as a share of the distance between the first two centres: above 0, and at
        most 1. A smaller share gives more clusters.
    metric : str, default "euclidean"
        The distance: "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "pearson",
        "jaccard" (for values of 0 and 1) or "kl" (Kullback-Leibler divergence).
    p : float, optional
        The power of "minkowski", 1 or more. That metric needs it, and the others refuse it.
    max_clusters : int, default 500
        Past this many centres the fit stops with an error, since each takes a pass over the data.
        Up to 100,000.
    random_state : int, RandomState or None, default 0
        The seed that picks the first centre. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres, in the order found. Each is a row of X.
    threshold_ : float
        `theta` times the distance between the first two centres, or 0 if there is only one.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre. Under a metric other than
        "euclidean", the distances are not squared.
    n_iter_ : int
        The number of centres.
    history_ : tuple
        Always empty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    >>> from dclust import MaxMin
    >>> X = [[0], [1], [50], [51], [100], [101]]
    >>> len(MaxMin(theta=0.3).fit(X).cluster_centers_)
    3
    >>> len(MaxMin(theta=1).fit(X).cluster_centers_)
    2
    """

    _method_class = MaxMinMethod

    theta: float = 0.5
    _: KW_ONLY
    metric: str = "euclidean"
    p: float | None = None
    max_clusters: int = 500
    random_state: Any = 0
