"""`dclust.KMeans`."""

from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.kmeans import KMeansMethod


class KMeans(CentroidEstimator):
    """k-means: k-means|| seeding, a search on a sample, then Lloyd's iteration on all rows.

    The same rows and `random_state` give the same centres, bit for bit, however the
    rows are partitioned and whichever Dask scheduler is active.

    Parameters
    ----------
    n_clusters : int, optional
        By default as many as `init` gives, and 8 with a name.
    init : a name, a Canopy, or array of shape (n_clusters, n_features)
        "k-means||", "k-means++", "random", "uniform", "farthest" or "hierarchical".
    effort : float, optional
        The budget of the search; 0 turns it off. By default 1 with "k-means||", else 0.
    n_init : int
        Whole fits to run, in shared passes, keeping the cheapest.
    max_iter : int
        The most Lloyd iterations on all rows.
    tol : float
        Stop once an iteration saves less than this share of the SSE. With 0, stop only
        at a fixed point or at `max_iter`.
    init_rounds : int, optional
        Rounds of k-means||. By default 2 before a search, and the paper's 5 without one.
    oversampling : float
        Candidates drawn in each round, as a multiple of `n_clusters`.
    outliers : float
        This share of the weight, the farthest rows, moves no centre and is labelled -1.
    metric : "euclidean", "cosine", "pearson" or "kl"
    empty : "restart" or "drop"
        What becomes of a cluster that loses all its rows.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (n_clusters, n_features)
        It has fewer rows, with a warning, if the data has fewer distinct ones.
    labels_ : array of shape (n_samples,), lazy for Dask input
    inertia_ : float
        The weighted sum of squared distances to the nearest centre; under another metric, of
        the distances.
    n_iter_ : int
    history_ : tuple
        For each iteration: `iteration`, `sse`, `shift` and `restarted`.
    """

    _method_class = KMeansMethod

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        init: Any = "k-means||",
        effort: float | None = None,
        n_init: int = 1,
        max_iter: int = 300,
        tol: float = 1e-4,
        init_rounds: int | None = None,
        oversampling: float = 2.0,
        outliers: float = 0.0,
        metric: str = "euclidean",
        empty: str = "restart",
        random_state: Any = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.effort = effort
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.init_rounds = init_rounds
        self.oversampling = oversampling
        self.outliers = outliers
        self.metric = metric
        self.empty = empty
        self.random_state = random_state
