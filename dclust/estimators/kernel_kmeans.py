"""`dclust.KernelKMeans`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.graph.kernel_kmeans import KernelMethod


@with_parameters
class KernelKMeans(ClusterEstimator):
    """Kernel k-means: k-means on features made by a kernel, so that borders may be curved.

    A kernel measures how alike two rows are. A row's features come from its kernel values at some
    random rows, called landmarks. The row goes to the centre that is nearest among those features.
    It is an error to set a parameter that the kernel does not use.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default 8.
    kernel : {"rbf", "poly", "linear"}, default "rbf"
        "rbf" is `exp(-gamma * squared distance)`, and "poly" is
        `(gamma * dot product + coef0) ** degree`. "linear" is plain k-means, with no landmarks.
    gamma : float, optional
        The scale of the kernel, above 0. By default 1 over the total variance of the columns for
        "rbf", and 1 over the mean squared length of a row for "poly".
    degree : int, default 3
        The power of "poly", from 1 to 20.
    coef0 : float, default 1.0
        The constant of "poly", 0 or more.
    n_landmarks : int, default 200
        How many rows to draw as landmarks, from 1 to 5,000.
    rank : int, optional
        The most features to keep, which are the principal axes. By default twice `n_clusters`, and
        at least 16.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    gamma_ : float
        The `gamma` used, whether given or estimated. Absent with "linear".
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The mean of each cluster in the columns of X. Except with "linear", it is read-only and
        plays no part in `predict`.
    inertia_ : float
        The SSE in the columns of X: the weighted sum of squared distances from each row to its
        cluster's mean.
    n_iter_ : int
        The number of iterations of k-means on the features of all rows.
    history_ : tuple
        A record of each iteration, as for `KMeans`. Its `sse` and `shift` are measured among the
        features.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    It parts a core from the ring around it, which no straight border could:

    >>> from dclust import KernelKMeans
    >>> core = [[0, 0], [0, 1], [1, 0], [0, -1], [-1, 0]] * 3
    >>> ring = [[10, 0], [7, 7], [0, 10], [-7, 7], [-10, 0], [-7, -7], [0, -10], [7, -7]]
    >>> labels = KernelKMeans(2).fit(core + ring).labels_
    >>> len(set(labels[:15])), len(set(labels[15:])), len(set(labels))
    (1, 1, 2)
    """

    _method_class = KernelMethod

    n_clusters: int | None = None
    _: KW_ONLY
    kernel: str = "rbf"
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int = 200
    rank: int | None = None
    random_state: Any = 0
