"""`dclust.KernelKMeans`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.methods.graph.kernel_kmeans import KernelMethod


@dataclass(repr=False, eq=False)
class KernelKMeans(ClusterEstimator):
    """k-means in the feature space of an "rbf", "poly" or "linear" `kernel`.

    The features come from `n_landmarks` random rows, and are cut to `rank` principal axes: by
    default twice the clusters, and at least 16. Without `gamma`, it suits the data's size.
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
