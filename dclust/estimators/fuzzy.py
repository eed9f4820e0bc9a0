"""`dclust.FuzzyCMeans`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from dclust.estimators.base import CentroidEstimator
from dclust.methods.soft.fuzzy import FuzzyMethod


@dataclass(repr=False, eq=False)
class FuzzyCMeans(CentroidEstimator):
    """Fuzzy c-means. The larger the fuzziness `m`, above 1, the more evenly rows are shared.

    By default `m_` is 2, or less if centres would then run together.
    `init` is as for `KMeans`. The fit stops once an iteration saves under `tol` of `cost_`.
    """

    _method_class = FuzzyMethod

    n_clusters: int | None = None
    _: KW_ONLY
    m: float | None = None
    init: Any = "k-means||"
    max_iter: int = 300
    tol: float = 1e-6
    random_state: Any = 0

    def predict_proba(self, X: Any) -> Any:
        """Each row's membership of every cluster."""
        return self._memberships(X, "membership")
