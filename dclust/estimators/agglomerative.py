"""`dclust.AgglomerativeClustering`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.hierarchical.agglomerative import AgglomerativeMethod


@with_parameters
class AgglomerativeClustering(ClusterEstimator):
    """Agglomerative clustering: each row starts alone, and the closest two clusters merge in turn.

    Up to `exact_rows` rows, the merges equal SciPy's. A larger table is first summarised as many
    small weighted groups, called micro-clusters, and those are merged. `predict` gives the cluster
    of the nearest row, or micro-cluster, of the fit.

    Parameters
    ----------
    n_clusters : int, optional
        Merge until this many clusters are left. By default 2, unless `distance_threshold` is given.
        Above `exact_rows` rows, it may be at most `n_micro`.
    linkage : {"ward", "single", "complete", "average", "centroid"}, default "ward"
        How far apart two clusters are: by the SSE that merging them adds; by the least, the
        greatest or the mean distance between their rows; or by the distance between their means.
    distance_threshold : float, optional
        Make no merge at a distance above this. Give it or `n_clusters`, not both.
    exact_rows : int, default 10000
        The most rows that are merged as they are, from 0 to 10,000.
    n_micro : int, default 2000
        The most micro-clusters that summarise a larger table, from 2 to 10,000.
    random_state : int, RandomState or None, default 0
        The seed that places the micro-clusters. With None, each fit draws a new one.

    Attributes
    ----------
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    children_ : int array of shape (n_leaves - 1, 2)
        The two nodes of each merge, up to the root. The leaves, from 0, are the rows that have
        weight, or the micro-clusters. Merge i makes node `n_leaves + i`.
    distances_ : array of shape (n_leaves - 1,)
        The distance at which each merge is made.
    dendrogram_ : dict
        The top of the tree, for drawing: up to 40 `leaves`, the `merges` that join them, and the
        `unit` of their heights, which is "Distance".
    exact_ : bool
        True if the rows themselves were merged, and false if micro-clusters were.
    note_ : str
        Says how many micro-clusters were merged. Only if `exact_` is false.
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The mean of each cluster. It is read-only, and plays no part in `predict`.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's mean.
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
    >>> from dclust import AgglomerativeClustering
    >>> X = [[0], [1], [10], [12]]
    >>> model = AgglomerativeClustering(2, linkage="single").fit(X)
    >>> model.labels_.tolist()
    [0, 0, 1, 1]
    >>> model.children_.tolist()
    [[0, 1], [2, 3], [4, 5]]
    >>> model.distances_.tolist()
    [1.0, 2.0, 9.0]
    """

    _method_class = AgglomerativeMethod

    n_clusters: int | None = None
    _: KW_ONLY
    linkage: str = "ward"
    distance_threshold: float | None = None
    exact_rows: int = 10_000
    n_micro: int = 2000
    random_state: Any = 0
