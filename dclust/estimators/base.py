"""What every estimator shares: scikit-learn's protocol over NumPy, pandas and Dask."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, fields, replace
from functools import partial
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from dclust.bounds import Positive
from dclust.engine.alignment import is_lazy
from dclust.engine.blocks import Block
from dclust.engine.conversion import as_floats, as_pandas, as_sparse_rows, is_sparse_matrix
from dclust.engine.inputs import is_frame, is_sparse_input, points_for, require_numeric
from dclust.engine.outputs import map_rows
from dclust.engine.points import Points
from dclust.engine.summaries import Totals, merged
from dclust.engine.survey import Survey
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.packed_rows import NARROW_TYPES
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import SparseRows, is_sparse, stored_like
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, Method
from dclust.methods.distances import Distance
from dclust.methods.means import with_centers
from dclust.methods.models import CenteredModel, HasHierarchy, HasMemberships, Measured, Model
from dclust.methods.registry import METHODS, method_named
from dclust.methods.result import FitResult
from dclust.metrics.spread import Spread
from dclust.metrics.tally import Tally
from dclust.stats.column_ranges import require_wide_enough
from dclust.storage.location import PathLike

_OWN_ATTRIBUTES = {"cluster_centers_", "labels_", "inertia_", "n_iter_", "history_"}


class ClusterEstimator(ClusterMixin, BaseEstimator):
    """A subclass names its method, and declares the same settings `with_parameters`."""

    _method_class: ClassVar[type[Method]]
    _inertia_of_distances: ClassVar[bool] = False
    """Whether `inertia_` adds up even Euclidean distances as they are, and not their squares."""
    _editable: ClassVar[Mapping[str, str]] = {"cluster_centers_": "centers"}
    """The attributes that a user may change after a fit, and the model's field for each."""
    _fitted: CenteredModel
    random_state: Any
    cluster_centers_: Array
    n_features_in_: int

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster X: a NumPy or Dask array, or a pandas, Polars, Arrow or Dask frame.

        k-means, mini-batch and bisecting k-means take sparse matrices too, and Dask arrays of them.
        """
        method = self._method()
        with self._fitting_anew():
            X = self._validated(X, reset=True)
            points = points_for(X, sample_weight, method.k or DEFAULT_K)
            if points.survey.is_sparse:  # a Dask array need not say so beforehand
                method.require_takes_sparse()
            require_wide_enough(points)
            result = method.fit(points, self._random())
            result.warn_if_short()
            self._fitted, labelled = with_centers(result, points)
            self._adopt(result, X, labelled)
        return self

    def predict(self, X: Any) -> Any:
        """Each row's cluster. Dask input gives a lazy result with the same partitions."""
        self._require_fitted()
        return self._predict(self._validated(X))

    def save(self, folder: PathLike, columns: str | Sequence[str] | None = None) -> None:
        """Write a model folder, for `dclust predict`, `dclust export --sql` and `dclust.load`.

        The model finds its columns by name: those of the frame that it was fitted to, or else x0,
        x1 and so on. `columns` gives other names, or that of one column of lists. It has no
        scaling, so it takes values as the fit got them.
        """
        from dclust.estimators.saving import save_model

        self._require_fitted()
        if columns is None:
            columns = getattr(self, "feature_names_in_", None)
        if columns is None and is_sparse(self._fitted.centers):
            columns = "features"
        if columns is None:
            columns = [f"x{index}" for index in range(self.n_features_in_)]
        method = next(name for name in METHODS if method_named(name) is self._method_class)
        save_model(folder, method, self._model(), self._spread, columns)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check is slow
            check_is_fitted(self)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in vars(self).get("_read_only", ()):
            raise AttributeError(
                f"{name} only reports what {type(self).__name__} found, so it cannot be changed."
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        # Lazy labels refer to the whole input, which must not travel with the model.
        state = super().__getstate__()
        return {name: value for name, value in state.items() if not is_lazy(value)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._lock_arrays()

    def _lock_arrays(self) -> None:
        for name in getattr(self, "_read_only", ()):
            if isinstance(value := vars(self).get(name), np.ndarray):
                value.flags.writeable = False

    @contextmanager
    def _fitting_anew(self) -> Iterator[None]:
        """No attribute of an earlier fit outlives the next. If that fails, they all stay."""
        before = dict(vars(self))
        for name in list(vars(self)):
            if name.endswith("_") or name in ("_fitted", "_read_only"):
                delattr(self, name)
        try:
            yield
        except BaseException:
            self.__dict__ = before
            raise

    def _method(self) -> Any:
        settings = {}
        for each in fields(self._method_class):
            value = getattr(self, each.name)
            settings[each.name] = value._as_setting() if hasattr(value, "_as_setting") else value
        return self._method_class(**settings)

    def _random(self) -> RandomStream:
        if isinstance(self.random_state, Integral):
            return RandomStream(int(self.random_state))
        return RandomStream(int(check_random_state(self.random_state).randint(2**31)))

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        """Set the attributes of a fit, whose model is in `_fitted`."""
        model = self._fitted
        self.history_ = tuple(result.history)
        self.n_iter_ = result.iterations
        reported = {f"{each.key}_": each.to_json() for each in result.findings}
        if taken := reported.keys() & _OWN_ATTRIBUTES:
            raise TypeError(f"A finding cannot be called {min(taken)[:-1]!r}, as an attribute is.")
        reported |= {f"{name}_": value for name, value in result.attributes.items()}
        if isinstance(model, HasHierarchy):
            reported["children_"] = model.children
        editable = {name: copy(getattr(model, part)) for name, part in self._editable.items()}
        for name, value in (reported | editable).items():
            if not is_sparse(value):
                setattr(self, name, value)

        self._read_only = reported.keys() - editable.keys()
        if not model.labels_follow_centers:
            self._read_only.add("cluster_centers_")
        self._lock_arrays()
        return self._label(X, points)

    def _model(self) -> CenteredModel:
        """As in scikit-learn, a change to an attribute such as `cluster_centers_` counts."""
        changes: dict[str, Any] = {}
        for name, part in self._editable.items():
            fitted = getattr(self._fitted, part)
            value = vars(self).get(name, fitted)
            if value is fitted or np.array_equal(value, fitted):
                continue
            if isinstance(fitted, np.ndarray | SparseRows):
                changed = checks.array(name, value, (0, *fitted.shape[1:]))
                changes[part] = stored_like(changed, is_sparse(fitted))
            else:
                Positive().check(name, value)
                changes[part] = float(value)
        if not changes:
            return self._fitted
        model = replace(self._fitted, **changes)
        if not model.is_sound(model.centers.shape[1]):
            raise InputError(f"{', '.join(self._editable)} must have an entry for each cluster.")
        return model

    def _label(self, X: Any, points: Points) -> Tally:
        labeller = _Labeller(self._model(), self._inertia_of_distances)
        if is_lazy(X):
            self.labels_ = self._lazy_labels(X, points)
            totals = points.reduce(labeller.totals)
        else:
            labels, parts = zip(*points.collect(labeller.labels_and_totals), strict=True)
            self.labels_ = np.concatenate(labels)
            totals = merged(*parts)
        self.inertia_ = totals.tally.sse
        self._spread = totals.spread
        return totals.tally

    def _lazy_labels(self, X: Any, points: Points) -> Any:
        return self._predict(X)

    def _by_cluster(self, X: Any, function: Callable[[Array], Array], prefix: str) -> Any:
        """A column for each cluster."""
        like = np.empty((0, self._model().k))
        return map_rows(self._validated(X), partial(checked, function), like, prefix)

    def _memberships(self, X: Any, prefix: str) -> Any:
        self._require_fitted()
        model = self._model()
        assert isinstance(model, HasMemberships)
        return self._by_cluster(X, model.memberships, prefix)

    def _predict(self, X: Any) -> Any:
        labels = partial(checked, self._model().labels)
        return map_rows(X, labels, np.empty(0, np.int32), "cluster")

    def _validated(self, X: Any, *, reset: bool = False) -> Any:
        """Check shape and names. Values are checked block by block, where they lie."""
        if not reset and self._needs_no_check(X):
            return X
        X = as_pandas(X)
        if is_sparse_input(X):
            self._method().require_takes_sparse()
        if is_sparse_matrix(X):
            rows = as_sparse_rows(X)
            if 0 in rows.shape:
                raise InputError(f"X has shape {rows.shape}. It needs a row and a column.")
            validate_data(self, X, reset=reset, skip_check_array=True)
            return rows
        if is_frame(X):
            require_numeric(X)
        if not is_lazy(X):
            X = as_floats(X, "float64") if np.ma.isMaskedArray(X) else X
            floats = [np.float64, np.float32, *(() if is_frame(X) else NARROW_TYPES)]
            return validate_data(self, X, reset=reset, dtype=floats, ensure_all_finite=False)
        if X.ndim != 2 or not (columns := len(X.columns) if is_frame(X) else X.shape[1]) > 0:
            raise InputError("X must be rows by columns, with a known number of columns.")
        require_numeric(X)
        empty = X._meta if is_frame(X) else np.broadcast_to(0.0, (1, columns))
        validate_data(self, empty, reset=reset, skip_check_array=True)
        return X

    def _needs_no_check(self, X: Any) -> bool:
        """Whether X is an array like that of the fit. Validating takes longer than one row does."""
        if type(X) is not np.ndarray or X.dtype not in (np.float64, np.float32):
            return False
        is_named = hasattr(self, "feature_names_in_")
        return X.shape[1:] == (self.n_features_in_,) and len(X) > 0 and not is_named


class CentroidEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterEstimator):
    """For a method whose clusters lie around their centres."""

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre."""
        self._require_fitted()
        distances = partial(_distances, self._fitted.distance, self._model().centers)
        return self._by_cluster(X, distances, type(self).__name__.lower())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus what `inertia_` would be for X."""
        self._require_fitted()
        points = points_for(self._validated(X), sample_weight)
        return -points.reduce(_Labeller(self._model(), self._inertia_of_distances).tally).sse

    @property
    def _n_features_out(self) -> int:
        return self._model().k


def checked(function: Callable[[Array], Any], rows: Array) -> Any:
    """`function` of rows that no fit has surveyed."""
    Survey.of(rows, None)
    return function(rows)


@dataclass(frozen=True)
class _Totals(Totals):
    """The `spread` gives a saved model the radii of its outlier scores."""

    tally: Tally
    spread: Spread


@dataclass(frozen=True)
class _Labeller:
    """Labels a block, and adds up its costs, or its distances."""

    model: CenteredModel
    of_distances: bool

    def labels_and_totals(self, block: Block) -> tuple[Array, _Totals]:
        measured = self.model.measure_block(block)
        labels = measured.labels
        spread = Spread.of(labels, measured.squared, block.weights, self.model.k)
        return labels, _Totals(self._tally(measured, block), spread)

    def totals(self, block: Block) -> _Totals:
        return self.labels_and_totals(block)[1]

    def tally(self, block: Block) -> Tally:
        return self._tally(self.model.measure_block(block), block)

    def _tally(self, measured: Measured, block: Block) -> Tally:
        values = measured.distances if self.of_distances else measured.costs
        return measured.tally(values, block.weights, self.model.k)


def _distances(distance: Distance, centers: Array, rows: Array) -> Array:
    return distance.between(distance.embed(rows), distance.embed(centers))
