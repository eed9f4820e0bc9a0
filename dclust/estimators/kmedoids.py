"""`dclust.KMedoids`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.kmedoids import KMedoidsMethod


@dataclass(repr=False, eq=False)
class KMedoids(CentroidEstimator):
    """k-medoids: every centre is a row, under any `metric`.

    Swaps are searched on each of `n_samples` samples of `sample_size` rows, in up to `max_iter`
    sweeps, and the outcome is judged on all rows. `inertia_` is the sum of distances.
    """

    _method_class = KMedoidsMethod
    _inertia_of_distances = True

    n_clusters: int | None = None
    _: KW_ONLY
    metric: str = "euclidean"
    p: float | None = None
    n_samples: int = 3
    sample_size: int | None = None
    max_iter: int = 10
    random_state: Any = 0
