"""`dclust.MeanShift`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import ClusterEstimator
from dclust.methods.density.meanshift import MeanShiftMethod


@dataclass(repr=False, eq=False)
class MeanShift(ClusterEstimator):
    """Mean shift with a "flat" or "gaussian" `kernel`, from a seed in each occupied bin.

    Without `bandwidth`, it is estimated from `quantile`, and is `bandwidth_`. A row goes to the
    nearest mode; without `cluster_all`, one beyond the bandwidth is noise.
    """

    _method_class = MeanShiftMethod

    bandwidth: float | None = None
    _: KW_ONLY
    kernel: str = "flat"
    quantile: float = 0.3
    min_bin_freq: int = 1
    cluster_all: bool = True
    max_iter: int = 300
    random_state: Any = 0
