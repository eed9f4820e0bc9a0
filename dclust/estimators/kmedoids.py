"""`dclust.KMedoids`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.centroid.kmedoids import KMedoidsMethod


@with_parameters
class KMedoids(CentroidEstimator):
    """k-medoids: like k-means, but every centre is a row of the data, and any metric will do.

    On each of a few samples, it swaps a centre for another row whenever that lowers the sum of
    distances. The outcome of each sample is judged on all rows, and the best is kept.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 2,000. By default 8.
    metric : str, default "euclidean"
        The distance: "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "pearson",
        "jaccard" (for values of 0 and 1) or "kl" (Kullback-Leibler divergence).
    p : float, optional
        The power of "minkowski", 1 or more. That metric needs it, and the others refuse it.
    n_samples : int, default 3
        How many samples to search. A table of up to `sample_size` rows is searched once, whole.
    sample_size : int, optional
        The rows in each sample, from `n_clusters` to 100,000. By default 10,000, or fewer above 42
        columns.
    max_iter : int, default 10
        The most sweeps through each sample. A sweep tries each of its rows as a centre.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres, each of which is a row of X. There are fewer, with a warning, if the data has
        fewer distinct rows than `n_clusters`.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    inertia_ : float
        The weighted sum of distances to the nearest centre. They are not squared.
    cost_ : float
        What the fit minimised: `inertia_`, but for rounding.
    n_iter_ : int
        The number of samples searched.
    history_ : tuple
        A record of each sample, as for `KMeans`. Its `sse` is the lowest cost so far.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    >>> from dclust import KMedoids
    >>> X = [[0, 0], [3, 4], [9, 12], [100, 0], [100, 1], [100, 5]]
    >>> model = KMedoids(2).fit(X)
    >>> sorted(model.cluster_centers_.tolist())
    [[3.0, 4.0], [100.0, 1.0]]
    >>> model.inertia_  # 5 + 10 + 1 + 4
    20.0
    """

    _method_class = KMedoidsMethod
    _inertia_of_distances = True

    n_clusters: int | None = None
    _: KW_ONLY
    metric: str = "euclidean"
    p: float | None = None
    n_samples: int = 3
    sample_size: int | None = None
    max_iter: int = 10
    random_state: Any = 0
