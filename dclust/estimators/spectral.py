"""`dclust.SpectralClustering`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.graph.spectral import SpectralMethod


@with_parameters
class SpectralClustering(ClusterEstimator):
    """Spectral clustering: link near neighbours in a graph, and cut it where the links are weak.

    It suits rings, spirals and chains. The nodes of the graph are called landmarks. They are the
    distinct rows or, if there are more rows than `n_landmarks`, small groups of rows
    (micro-clusters). A row takes the label of its nearest landmark, in `predict` too.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to `n_landmarks`. By default 8.
    n_neighbors : int, default 10
        How many of its nearest landmarks each landmark is linked to, from 1 to 1,000.
    n_landmarks : int, default 1500
        The most landmarks, from 2 to 5,000. A gap narrower than their spacing is not seen.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    labels_ : int array of shape (n_rows,)
        Each row's cluster, from 0. Lazy for Dask input.
    landmarks_ : int
        The number of landmarks used.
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
    It follows two long lines that lie side by side, where k-means would cut across them:

    >>> from dclust import SpectralClustering
    >>> X = [[x, y] for y in (0, 5) for x in range(30)]
    >>> labels = SpectralClustering(2, n_neighbors=3).fit(X).labels_
    >>> len(set(labels[:30])), len(set(labels[30:])), len(set(labels))
    (1, 1, 2)
    """

    _method_class = SpectralMethod

    n_clusters: int | None = None
    _: KW_ONLY
    n_neighbors: int = 10
    n_landmarks: int = 1500
    random_state: Any = 0
