"""`dclust.AgglomerativeClustering`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.methods.hierarchical.agglomerative import AgglomerativeMethod


@dataclass(repr=False, eq=False)
class AgglomerativeClustering(ClusterEstimator):
    """Agglomerative clustering, down to `n_clusters` (by default 2) or up to `distance_threshold`.

    `linkage` is ward, single, complete, average or centroid. Up to `exact_rows` rows it equals
    SciPy's; above, `exact_` is false, and `n_micro` weighted micro-clusters are merged. `children_`
    and `distances_` are the merges. `predict` goes by the nearest row, or micro-cluster.
    """

    _method_class = AgglomerativeMethod

    n_clusters: int | None = None
    _: KW_ONLY
    linkage: str = "ward"
    distance_threshold: float | None = None
    exact_rows: int = 10_000
    n_micro: int = 2000
    random_state: Any = 0
