"""`dclust.FuzzyCMeans`."""

from dataclasses import KW_ONLY
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.estimators.parameters import with_parameters
from dclust.methods.soft.fuzzy import FuzzyMethod


@with_parameters
class FuzzyCMeans(CentroidEstimator):
    """Fuzzy c-means: like k-means, but every row belongs to every cluster, to a degree.

    These degrees are the row's memberships. They add up to 1, and `predict_proba` gives them.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, up to 100,000. By default as many as `init` gives, or 8 if `init` is
        a name.
    m : float, optional
        The fuzziness, above 1 and up to 100. The larger, the more evenly rows are shared. By
        default 2; or, if `init` is a name and centres would run together, 1.5, 1.25 or 1.1.
    init : str, Canopy or array of shape (n_clusters, n_features), default "k-means||"
        The first centres, or a way to find them, as for `KMeans`.
    max_iter : int, default 300
        The most iterations on all rows.
    tol : float, default 1e-6
        Stop once an iteration saves less than this share of `cost_`.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        The centres. There are fewer, with a warning, if the data has fewer distinct rows than
        `n_clusters`.
    m_ : float
        The fuzziness used.
    cost_ : float
        What the fit minimised: the weighted sum of squared distances from every row to every
        centre, each multiplied by the membership to the power of `m_`.
    note_ : str
        Advice to try a smaller `m`. Only if some centres have run together.
    labels_ : int array of shape (n_rows,)
        The cluster in which each row has its largest membership, from 0. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its cluster's centre.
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
    A row midway between two clusters belongs half to each:

    >>> from dclust import FuzzyCMeans
    >>> X = [[0], [1], [2], [10], [11], [12]]
    >>> model = FuzzyCMeans(init=[[0], [12]]).fit(X)
    >>> model.predict_proba([[1], [6]]).round(2).tolist()
    [[1.0, 0.0], [0.5, 0.5]]
    """

    _method_class = FuzzyMethod

    n_clusters: int | None = None
    _: KW_ONLY
    m: float | None = None
    init: Any = "k-means||"
    max_iter: int = 300
    tol: float = 1e-6
    random_state: Any = 0

    def predict_proba(self, X: Any) -> Any:
        """Each row's membership of every cluster, as rows by clusters. Each row adds up to 1."""
        return self._memberships(X, "membership")
