"""`dclust.Isodata`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.isodata import IsodataMethod


@dataclass(repr=False, eq=False)
class Isodata(CentroidEstimator):
    """ISODATA: from a desired `n_clusters`, it ends with between half and twice as many.

    A cluster lighter than `min_size` is dropped, one with a standard deviation above `max_std` is
    split, and two closer than `min_distance` are merged. Those not given are estimated; the values
    used are `min_size_`, `max_std_` and `min_distance_`.
    """

    _method_class = IsodataMethod

    n_clusters: int | None = None
    _: KW_ONLY
    min_size: float | None = None
    max_std: float | None = None
    min_distance: float | None = None
    init: Any = "k-means||"
    max_iter: int = 20
    random_state: Any = 0
