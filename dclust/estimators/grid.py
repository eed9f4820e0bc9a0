"""`dclust.GridClustering`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.grid.grid import GridMethod


@with_parameters
class GridClustering(ClusterEstimator):
    """Grid clustering: space is cut into cubic cells, and dense cells that touch are a cluster.

    Cells touch even if they only share a corner. A row in any cell that is not dense is noise, in
    `predict` too. It is quick but coarse, and takes up to 10 columns.

    Parameters
    ----------
    cell_size : float, optional
        The side of a cell, above 0. Cells start at multiples of it. By default it is estimated from
        a sample.
    min_samples : float, optional
        The weight that makes a cell dense; without weights, a row weighs 1. By default 0.4 times
        the weight of a typical row's cell.
    random_state : int, RandomState or None, default 0
        The seed for the estimate of `cell_size`. With None, each fit draws a new one.

    Attributes
    ----------
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0, or -1 for noise. Lazy for Dask input.
    cell_size_, min_samples_ : float
        The values used, whether given or estimated.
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
    The cells that start at 0 and at 10 touch, and the one at 90 has too few rows:

    >>> from dclust import GridClustering
    >>> X = [[1], [2], [11], [12], [51], [52], [91]]
    >>> GridClustering(cell_size=10, min_samples=2).fit(X).labels_.tolist()
    [0, 0, 0, 0, 1, 1, -1]
    """

    _method_class = GridMethod

    cell_size: float | None = None
    _: KW_ONLY
    min_samples: float | None = None
    random_state: Any = 0
