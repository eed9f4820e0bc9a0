"""`dclust.KMedians`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.centroid.kmedians import KMediansMethod


@with_parameters
class KMedians(CentroidEstimator):
    """k-medians: like k-means, but a few wild values hardly move the centres.

    Each row goes to the nearest centre by Manhattan distance. Each centre is the exact weighted
    median of its rows, column by column.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default as many as `init` gives, or 8 if `init` is
        a name.
    init : str, Canopy or array of shape (n_clusters, n_features), default "k-means||"
        The first centres, or a way to find them, as for `KMeans`. By default they are those of
        k-means on a sample.
    init_trim : float, default 0.06
        The share of the weight, the farthest rows, to leave out while a named `init` finds the
        first centres. Up to 0.5. A start with none left out is also tried, and the better kept.
    max_iter : int, default 300
        The most iterations on all rows.
    tol : float, default 1e-4
        Stop once an iteration saves less than this share of `cost_`.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The medians. There are fewer, with a warning, if the data has fewer distinct rows than
        `n_clusters`.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    inertia_ : float
        The weighted sum of Manhattan distances to the nearest centre. They are not squared.
    cost_ : float
        What the fit minimised: `inertia_`, but for rounding.
    n_iter_ : int
        The number of iterations on all rows.
    history_ : tuple
        A record of each iteration, as for `KMeans`. Its `sse` is the cost.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    The mean of the first three rows is 3, but their median is 1:

    >>> from dclust import KMedians
    >>> X = [[0], [1], [8], [100], [101], [102]]
    >>> sorted(KMedians(2).fit(X).cluster_centers_.tolist())
    [[1.0], [101.0]]
    """

    _method_class = KMediansMethod

    n_clusters: int | None = None
    _: KW_ONLY
    init: Any = "k-means||"
    init_trim: float = 0.06
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = 0
