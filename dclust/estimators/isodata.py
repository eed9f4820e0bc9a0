"""`dclust.Isodata`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.centroid.isodata import IsodataMethod


@with_parameters
class Isodata(CentroidEstimator):
    """ISODATA: k-means that drops small clusters, splits wide ones and merges close ones.

    From a desired `n_clusters`, it ends with between half and twice as many, if the data has enough
    distinct rows. That range comes before the three thresholds. The defaults of `max_std` and
    `min_distance` come from a pilot fit: k-means on a sample, at the best k in the range.

    Parameters
    ----------
    n_clusters : int, optional
        The desired number of clusters: by default as many as `init` gives, or 8 if that is a name.
        Up to 500, unless both `max_std` and `min_distance` are given.
    min_size : float, optional
        A cluster that weighs less is dropped; without weights, a row weighs 1. By default a
        fiftieth of the total weight divided by `n_clusters`.
    max_std : float, optional
        A cluster is split if its standard deviation in any column is above this, unless it weighs
        under twice `min_size`. By default 1.25 times the largest in the pilot fit.
    min_distance : float, optional
        Two clusters are merged if their centres are closer than this. By default 0.75 times the
        distance between the closest two of the pilot fit.
    init : str, Canopy or array of shape (n_centres, n_features), default "k-means||"
        The first centres, or a way to find them, as for `KMeans`. An array may hold more or fewer
        than `n_clusters`.
    max_iter : int, default 20
        The most rounds of dropping, splitting or merging. More are run if the number of clusters is
        still out of range.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_found, n_features)
        The centre of each cluster found.
    min_size_, max_std_, min_distance_ : float
        The thresholds used, whether given or estimated.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's centre.
    n_iter_ : int
        The number of rounds.
    history_ : tuple
        A record of each round, as for `KMeans`. Its `shift` is None.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    Two clusters are asked for, but one would be too wide, so it is split:

    >>> from dclust import Isodata
    >>> X = [[0], [2], [20], [22], [100], [102]]
    >>> model = Isodata(2, max_std=5, min_distance=5).fit(X)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [21.0], [101.0]]
    """

    _method_class = IsodataMethod

    n_clusters: int | None = None
    _: KW_ONLY
    min_size: float | None = None
    max_std: float | None = None
    min_distance: float | None = None
    init: Any = "k-means||"
    max_iter: int = 20
    random_state: Any = 0
