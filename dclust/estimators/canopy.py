"""`dclust.Canopy`."""

from dataclasses import KW_ONLY
from functools import partial
from typing import Any, ClassVar, cast

from sklearn.utils.validation import check_is_fitted

from dclust.engine.inputs import float_type
from dclust.engine.outputs import map_to_pairs, on_floats
from dclust.estimators.base import CentroidEstimator, checked
from dclust.estimators.parameters import with_parameters
from dclust.methods.canopy.canopy import CanopyMethod
from dclust.methods.canopy.canopy_kmeans import CanopySeeder
from dclust.methods.models import HasOverlaps


@with_parameters
class Canopy(CentroidEstimator):
    """Canopy clustering: overlapping groups, or canopies, around rows that lie well apart.

    It takes the rows in a seeded random order, and each that is more than T2 from every centre so
    far becomes a centre. So every row is within T2 of a centre. The centres are the same however
    the rows are partitioned. `labels_` and `predict` give the nearest centre, and `memberships`
    gives every canopy whose centre is within T1.

    Weights count in the estimate of T2 and in `inertia_`. A row of weight 0 is labelled, but is
    never a centre, and may lie beyond T2 of them all.

    Parameters
    ----------
    t1 : float, optional
        T1, the loose distance, within which a row joins a canopy. By default 1.5 times T2.
    t2 : float, optional
        T2, the tight distance, within which a row can no longer become a centre. It must be above 0
        and at most `t1`. By default it is estimated from a sample.
    max_canopies : int, default 10000
        Past this many canopies the fit stops, with an error that suggests a larger T2. Up to
        100,000.
    metric : str, default "euclidean"
        The distance: "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "pearson",
        "jaccard" (for values of 0 and 1) or "kl" (Kullback-Leibler divergence).
    p : float, optional
        The power of "minkowski", 1 or more. That metric needs it, and the others refuse it.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    cluster_centers_ : float64 array of shape (canopies_, n_features)
        The centres, each of which is a row of X.
    t1_ : float
        The loose distance used. You may change it, and `memberships` then uses the new value.
    t2_ : float
        The tight distance used.
    canopies_ : int
        The number of canopies.
    labels_ : int array of shape (n_rows,)
        Each row's nearest centre, from 0. Lazy for Dask input.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre. Under a metric other than
        "euclidean", the distances are not squared.
    n_iter_ : int
        The rounds it took to pick the centres. Each is one pass over the data.
    history_ : tuple
        Always empty.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    Each row is a centre here, and the middle one lies in all three canopies:

    >>> from dclust import Canopy
    >>> X = [[0], [4], [8]]
    >>> model = Canopy(t1=5, t2=3).fit(X)
    >>> model.canopies_
    3
    >>> model.memberships(X).compute()["row"].tolist()
    [0, 0, 1, 1, 1, 2, 2]
    """

    _method_class = CanopyMethod
    _editable: ClassVar = {**CentroidEstimator._editable, "t1_": "t1"}

    t1: float | None = None
    t2: float | None = None
    _: KW_ONLY
    max_canopies: int = 10_000
    metric: str = "euclidean"
    p: float | None = None
    random_state: Any = 0

    def memberships(self, X: Any) -> Any:
        """The canopies that each row of X is in: all those whose centre is within `t1_`.

        The result is a lazy Dask frame with one line for each such pair. Its columns are `row`,
        the position in X from 0, and `canopy`.
        """
        check_is_fitted(self)
        members = cast(HasOverlaps, self._model()).members
        X = self._validated(X)
        checked_members = partial(checked, members)
        pairs_of_block = partial(on_floats, checked_members, float_type(X))
        return map_to_pairs(X, pairs_of_block, "canopy")

    def _as_setting(self) -> CanopySeeder:
        """What a method is given when this is the `init` of another estimator."""
        return CanopySeeder(self._method(), self._random())
