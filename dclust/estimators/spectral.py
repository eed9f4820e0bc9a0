"""`dclust.SpectralClustering`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.methods.graph.spectral import SpectralMethod


@dataclass(repr=False, eq=False)
class SpectralClustering(ClusterEstimator):
    """Spectral clustering of a graph that links each landmark to `n_neighbors` others.

    The landmarks are the rows, or `n_landmarks` micro-clusters if the rows are more. A row takes
    the label of its nearest landmark, in `predict` too.
    """

    _method_class = SpectralMethod

    n_clusters: int | None = None
    _: KW_ONLY
    n_neighbors: int = 10
    n_landmarks: int = 1500
    random_state: Any = 0
