"""`dclust.Canopy`."""

from functools import partial
from typing import Any, ClassVar, cast

from sklearn.utils.validation import check_is_fitted

from dclust.engine.inputs import float_type
from dclust.engine.outputs import map_to_pairs, on_floats
from dclust.estimators.base import CentroidEstimator, checked
from dclust.methods.canopy.canopy import CanopyMethod
from dclust.methods.canopy.canopy_kmeans import CanopySeeder
from dclust.methods.models import HasOverlaps


class Canopy(CentroidEstimator):
    """Canopy clustering: overlapping groups around rows that are more than T2 apart.

    Every row is within T2 of a centre. The centres are those of the sequential algorithm
    run in a seeded random order, however the rows are partitioned. `labels_` and `predict`
    give the nearest centre, and `memberships` every canopy within T1. Weights count in
    the estimate of T2 and in `inertia_`. A row of weight 0 is labelled, but is never a centre and
    may lie beyond T2 of all.

    Parameters
    ----------
    t1 : float, optional
        The loose distance, within which a row joins a canopy. By default 1.5 T2.
    t2 : float, optional
        The tight distance, within which a row can no longer become a centre. By default it
        is estimated from a sample.
    max_canopies : int
        Past this many the fit stops, with an error that suggests a larger T2.
    metric, p : str and float
        Any of the distances; `p` is the power of "minkowski".
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (canopies_, n_features)
    t1_, t2_ : float
    canopies_ : int
    labels_ : array of shape (n_samples,), lazy for Dask input
    inertia_ : float
    n_iter_ : int
        Rounds, each one pass.
    """

    _method_class = CanopyMethod
    _editable: ClassVar = {**CentroidEstimator._editable, "t1_": "t1"}
    t1_: float
    t2_: float

    def __init__(
        self,
        t1: float | None = None,
        t2: float | None = None,
        *,
        max_canopies: int = 10_000,
        metric: str = "euclidean",
        p: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.t1 = t1
        self.t2 = t2
        self.max_canopies = max_canopies
        self.metric = metric
        self.p = p
        self.random_state = random_state

    def memberships(self, X: Any) -> Any:
        """A lazy Dask frame with one line for each `row` of X, from 0, and `canopy` within T1."""
        check_is_fitted(self)
        members = cast(HasOverlaps, self._model()).members
        X = self._validated(X)
        return map_to_pairs(
            X, partial(on_floats, partial(checked, members), float_type(X)), "canopy"
        )

    def _as_setting(self) -> CanopySeeder:
        return CanopySeeder(self._method(), self._random())
