"""`dclust.MaxMin`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.centroid.maxmin import MaxMinMethod


@dataclass(repr=False, eq=False)
class MaxMin(CentroidEstimator):
    """Max-min distance clustering, under any `metric`.

    From a random row, the farthest row becomes a centre while its distance is above `theta` times
    that between the first two, which is `threshold_`.
    """

    _method_class = MaxMinMethod

    theta: float = 0.5
    _: KW_ONLY
    metric: str = "euclidean"
    p: float | None = None
    max_clusters: int = 500
    random_state: Any = 0
