"""`dclust.MeanShift`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.density.meanshift import MeanShiftMethod


@with_parameters
class MeanShift(ClusterEstimator):
    """Mean shift: the centres are the peaks, or modes, of the density of the rows.

    Space is cut into bins as wide as the bandwidth, and a seed starts in each that holds rows; if
    they are very many, in the fullest few thousand and those far from them. Each seed moves to the
    mean of the rows around it until it settles on a peak. A row goes to the nearest peak.

    Parameters
    ----------
    bandwidth : float, optional
        How far around it a seed looks, above 0. A smaller one tends to give more clusters. By
        default it is estimated from `quantile`.
    kernel : {"flat", "gaussian"}, default "flat"
        With "flat", the rows within the bandwidth count equally. With "gaussian", they count less
        with distance, on a bell curve whose standard deviation is the bandwidth.
    quantile : float, default 0.3
        The default bandwidth is the mean distance within which a row has this share of the rows, or
        a third to about half of that with "gaussian". Above 0, and at most 1.
    min_bin_freq : int, default 1
        The fewest rows, counted by weight, that a bin needs for a seed. With 1, any weight will do.
    cluster_all : bool, default True
        If false, a row beyond the bandwidth of every peak is noise.
    max_iter : int, default 300
        The most moves of a seed in a climb. A large table has two climbs: on a sample, and then on
        all rows.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The peaks, highest first. One within the bandwidth of a higher centre is left out.
    bandwidth_ : float
        The bandwidth used, whether given or estimated.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0, or -1 for noise. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's centre, with
        noise left out.
    n_iter_ : int
        The most moves that any seed made in the last climb.
    history_ : tuple
        Always empty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    It finds the number of clusters itself:

    >>> from dclust import MeanShift
    >>> X = [[0], [1], [2], [20], [21]]
    >>> model = MeanShift(bandwidth=4, cluster_all=False).fit(X)
    >>> model.cluster_centers_.round(2).tolist()
    [[1.0], [20.5]]
    >>> model.predict([[3], [10], [19]]).tolist()
    [0, -1, 1]
    """

    _method_class = MeanShiftMethod

    bandwidth: float | None = None
    _: KW_ONLY
    kernel: str = "flat"
    quantile: float = 0.3
    min_bin_freq: int = 1
    cluster_all: bool = True
    max_iter: int = 300
    random_state: Any = 0
