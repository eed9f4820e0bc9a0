"""`dclust.BisectingKMeans`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.parameters import with_parameters
from dclust.estimators.sparse import SparseEstimator
from dclust.methods.hierarchical.bisecting import BisectingMethod


@with_parameters
class BisectingKMeans(SparseEstimator):
    """Bisecting k-means: start with one cluster, and split one in two until there are enough.

    Each split is found on a sample of the cluster, and is then settled on all its rows. The splits
    form a tree whose leaves are the clusters, in order.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default 8.
    bisecting_strategy : {"biggest_inertia", "largest_cluster"}, default "biggest_inertia"
        Which cluster to split next: the one with the most SSE, or the one with the most weight.
    refine : bool, default True
        If true, k-means then runs from the leaves, and a row goes to the nearest centre. If false,
        a row goes down the tree, as in scikit-learn.
    n_init : int, default 3
        How many times each split is tried on the sample. The best is kept.
    max_iter : int, default 300
        The most iterations on all rows, for each split and for the refining.
    tol : float, default 1e-3
        A split, or the refining, stops once an iteration saves less than this share of its SSE.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres, which are read-only without `refine`. There are fewer, with a warning, if the
        data has fewer distinct rows than `n_clusters`.
    sparse_centers_ : SciPy array of shape (n_clusters, n_features)
        The same, with no room taken by zeros. Read this after a fit of very wide sparse rows.
    children_ : int array of shape (2 * n_clusters - 1,)
        The tree, whose root is node 0. Node n has the children `children_[n]` and
        `children_[n] + 1`. A leaf has 0.
    dendrogram_ : dict
        The top of the tree, for drawing: up to 40 `leaves`, the `merges` that join them, and the
        `unit` of their heights, which is "SSE".
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's centre.
    n_iter_ : int
        The rounds of splitting, plus the iterations of refining. One round can work out several
        splits.
    history_ : tuple
        A record of each iteration of refining, as for `KMeans`. Empty without `refine`.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    The first split parts the two far rows from the rest, and the second halves the rest:

    >>> from dclust import BisectingKMeans
    >>> X = [[0], [2], [10], [12], [100], [102]]
    >>> model = BisectingKMeans(3).fit(X)
    >>> sorted(model.cluster_centers_.tolist())
    [[1.0], [11.0], [101.0]]
    >>> [round(sse) for _, _, sse in model.dendrogram_["merges"]]  # of what was split, last first
    [104, 12139]
    """

    _method_class = BisectingMethod

    n_clusters: int | None = None
    _: KW_ONLY
    bisecting_strategy: str = "biggest_inertia"
    refine: bool = True
    n_init: int = 3
    max_iter: int = 300
    tol: float = 1e-3
    random_state: Any = 0
