"""`dclust.BisectingKMeans`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.hierarchical.bisecting import BisectingMethod


@dataclass(repr=False, eq=False)
class BisectingKMeans(CentroidEstimator):
    """Bisecting k-means: the cluster with the most SSE, or the largest, is split until there are k.

    Each split is the best of `n_init` on a sample, and is then settled on all its rows. Node n of
    the tree has the children `children_[n]` and the next; a leaf has 0, and the leaves are the
    clusters, in order. With `refine`, Lloyd then runs from the leaves, and a row goes to the
    nearest centre; without, it goes down the tree, as in scikit-learn.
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
