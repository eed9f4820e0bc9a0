"""`dclust.KMeans`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.engine.dask_points import DaskPoints
from dclust.engine.outputs import by_position
from dclust.engine.points import Points
from dclust.estimators.parameters import with_parameters
from dclust.estimators.sparse import SparseEstimator
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.means import known_labels


@with_parameters
class KMeans(SparseEstimator):
    """k-means: each row goes to the nearest centre, and each centre is the mean of its rows.

    By default it picks the first centres by k-means||, searches a sample for better ones, and then
    runs Lloyd's iteration on all rows. The same rows and `random_state` give the same centres, bit
    for bit, however the rows are partitioned and whichever Dask scheduler is active.

    Many clusters of wide rows, and sparse rows, are seeded by a tree instead, and iterate among
    nearby centres. Their labels are exact all the same.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default as many as `init` gives, or 8 if `init` is
        a name.
    init : str, Canopy or array of shape (n_clusters, n_features), default "k-means||"
        The first centres, a `Canopy` that finds them, or the name of a way to pick them:
        "k-means||", "k-means++", "random", "uniform", "farthest" or "hierarchical".
    effort : float, optional
        How much work the search may do, from 0 (no search) to 10,000. By default 1 with
        "k-means||", and 0 with any other `init`.
    n_init : int, default 1
        How many whole fits to run. They share passes over the data, and the one with the lowest
        `inertia_` is kept.
    max_iter : int, default 300
        The most iterations on all rows.
    tol : float, default 1e-4
        Stop once an iteration saves less than this share of `inertia_`. With 0, stop only when no
        centre moves, or at `max_iter`.
    init_rounds : int, optional
        The rounds in which k-means|| draws candidate centres, from 1 to 100. By default 2 before a
        search, and the paper's 5 without one.
    oversampling : float, default 2.0
        The candidates drawn in each round, as a multiple of `n_clusters`. Up to 100.
    outliers : float, default 0.0
        The share of the weight to leave out, up to 0.5. These rows, the farthest, move no centre
        and are labelled -1. Only with the "euclidean" metric.
    metric : {"euclidean", "cosine", "pearson", "kl"}, default "euclidean"
        The distance from a row to a centre. "kl" is the Kullback-Leibler divergence.
    empty : {"restart", "drop"}, default "restart"
        What becomes of a cluster that loses all its rows: it starts again at the row with the
        largest weighted error, or it is dropped.
    min_size, max_size : int or float, optional
        The fewest and the most rows that a cluster may have, whatever their weight; or below 1,
        that share of the rows. `labels_` meets them exactly. Only with the "euclidean" metric.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres. There are fewer if a cluster is dropped; or, with a warning, if the data has
        fewer distinct rows than `n_clusters`.
    sparse_centers_ : SciPy array of shape (n_clusters, n_features)
        The same, with no room taken by zeros. Read this after a fit of very wide sparse rows.
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0, or -1 for an outlier. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances to the nearest centre, with outliers left
        out. Under a metric other than "euclidean", the distances are not squared.
    cost_ : float
        What the fit minimised: `inertia_`, but for rounding. Only if `metric` is not "euclidean".
    prices_ : array of shape (n_clusters,)
        `predict` gives a row to the cluster with the least squared distance plus price. Only with
        `min_size` or `max_size`.
    unlike_predict_ : int
        How many rows `predict` labels otherwise than `labels_`: equal rows may have to be parted,
        which the fit does by their position. Only with `min_size` or `max_size`.
    note_ : str
        The same in words, if there are any such rows.
    t1_, t2_ : float
        The loose and the tight distance of the canopies. Only if `init` is a `Canopy`.
    canopies_ : int
        The number of canopies, tiny ones included. Only if `init` is a `Canopy`.
    n_iter_ : int
        The number of iterations on all rows.
    history_ : tuple
        A record of each iteration, with the fields `iteration`, `sse` (which may be None if `tol`
        is 0), `shift` (the longest move of a centre) and `restarted` (a count of empty clusters).
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    >>> from dclust import KMeans
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> model = KMeans(2).fit(X)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [11.0]]
    >>> model.inertia_
    4.0
    """

    _method_class = KMeansMethod

    n_clusters: int | None = None
    _: KW_ONLY
    init: Any = "k-means||"
    effort: float | None = None
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    init_rounds: int | None = None
    oversampling: float = 2.0
    outliers: float = 0.0
    metric: str = "euclidean"
    empty: str = "restart"
    min_size: float | None = None
    max_size: float | None = None
    random_state: Any = 0

    def _lazy_labels(self, X: Any, points: Points) -> Any:
        if not getattr(self, "unlike_predict_", 0):
            return super()._lazy_labels(X, points)
        assert isinstance(points, DaskPoints)
        return by_position(X, points, known_labels, "cluster")
