"""`dclust.KMedians`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.kmedians import KMediansMethod


@dataclass(repr=False, eq=False)
class KMedians(CentroidEstimator):
    """k-medians: Manhattan distance, and centres at the exact medians of their rows.

    `init` is as for `KMeans`. By default the first centres are those of k-means with the farthest
    `init_trim` of the rows left out. `inertia_` is the sum of distances.
    """

    _method_class = KMediansMethod

    n_clusters: int | None = None
    _: KW_ONLY
    init: Any = "k-means||"
    init_trim: float = 0.06
    max_iter: int = 300
    tol: float = 1e-4
    random_state: Any = 0
