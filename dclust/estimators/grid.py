"""`dclust.GridClustering`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.methods.grid.grid import GridMethod


@dataclass(repr=False, eq=False)
class GridClustering(ClusterEstimator):
    """Cubes of side `cell_size` with `min_samples` weight that touch are a cluster.

    Those not given are estimated, and are `cell_size_` and `min_samples_`. A row in any other cell
    is noise, in `predict` too.
    """

    _method_class = GridMethod

    cell_size: float | None = None
    _: KW_ONLY
    min_samples: float | None = None
    random_state: Any = 0
