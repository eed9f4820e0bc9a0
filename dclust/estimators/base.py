"""What every estimator shares: scikit-learn's protocol over NumPy, pandas and Dask."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from dataclasses import fields, replace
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

from dclust.engine.alignment import is_lazy
from dclust.engine.blocks import Block, as_floats
from dclust.engine.inputs import as_points, is_frame, require_numeric
from dclust.engine.outputs import map_rows
from dclust.engine.points import Points
from dclust.engine.summaries import merged
from dclust.engine.survey import Survey
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.distances import EUCLIDEAN, Distance, Euclidean
from dclust.methods.fitted import FitResult, Model
from dclust.metrics.tally import Tally
from dclust.stats.column_ranges import require_wide_enough


class ClusterEstimator(ClusterMixin, BaseEstimator):
    """A subclass names its method's settings class, and takes those settings in `__init__`."""

    _method_class: ClassVar[Any]
    _editable: ClassVar[Mapping[str, str]] = {"cluster_centers_": "centers"}
    """The attributes that a user may change after a fit, and the model's field for each."""
    random_state: Any
    cluster_centers_: Array

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X: a NumPy array, a pandas frame, or a Dask array or frame."""
        method = self._method()
        with self._fitting_anew():
            X = self._validated(X, reset=True)
            points = as_points(X, sample_weight)
            require_wide_enough(points)
            found = method.fit(points, self._random())
            found.warn_if_short()
            self._adopt(found, X, found.points or points)
        return self

    def predict(self, X: Any) -> Any:
        """Each row's cluster. Dask input gives a lazy result with the same partitions."""
        check_is_fitted(self)
        return self._predict(self._validated(X))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fitted")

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
            if isinstance(value := getattr(self, name), np.ndarray):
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
        given = {field.name: getattr(self, field.name) for field in fields(self._method_class)}
        nested = {n: v._as_setting() for n, v in given.items() if hasattr(v, "_as_setting")}
        return self._method_class(**given | nested)

    def _random(self) -> RandomStream:
        if isinstance(self.random_state, Integral):
            return RandomStream(int(self.random_state))
        return RandomStream(int(check_random_state(self.random_state).randint(2**31)))

    def _adopt(self, fit: FitResult, X: Any, points: Points) -> Tally:
        self._fitted = fit.model
        self.history_, self.n_iter_ = fit.history, fit.iterations
        found = {f"{name}_": value for name, value in {**fit.findings, **fit.attributes}.items()}
        found |= {name: copy(getattr(fit.model, part)) for name, part in self._editable.items()}
        read_only = found.keys() - self._editable.keys()
        if not fit.model.labels_follow_centers:
            read_only.add("cluster_centers_")
        for name, value in found.items():
            setattr(self, name, value)
        self._read_only = read_only
        self._lock_arrays()
        return self._label(X, points)

    def _model(self) -> Model:
        """As in scikit-learn, a change to an attribute such as `cluster_centers_` counts."""
        changes: dict[str, Any] = {}
        for name, part in self._editable.items():
            value, fitted = getattr(self, name), getattr(self._fitted, part)
            if np.array_equal(value, fitted):
                continue
            if isinstance(fitted, np.ndarray):
                changes[part] = checks.array(name, value, (0, *fitted.shape[1:]))
            else:
                checks.number(name, value)
                changes[part] = float(value)
        if not changes:
            return self._fitted
        if not (model := replace(self._fitted, **changes)).is_sound():
            raise InputError(f"{', '.join(self._editable)} must have an entry for each cluster.")
        return model

    def _cost_is_squared(self) -> bool:
        return bool(getattr(self._fitted, "metric", EUCLIDEAN) == EUCLIDEAN)

    def _label(self, X: Any, points: Points) -> Tally:
        judge = self._model(), self._cost_is_squared()
        if is_lazy(X):
            self.labels_, tally = self._predict(X), points.reduce(partial(_tally, *judge))
        else:
            labels, tallies = zip(*points.collect(partial(_labelled, *judge)), strict=True)
            self.labels_, tally = np.concatenate(labels), merged(*tallies)
        self.inertia_ = tally.sse
        return tally

    def _by_cluster(self, X: Any, function: Callable[[Array], Array], prefix: str) -> Any:
        """A column for each cluster."""
        like = np.empty((0, len(self.cluster_centers_)))
        return map_rows(self._validated(X), partial(checked, function), like, prefix)

    def _predict(self, X: Any) -> Any:
        labels = partial(checked, partial(_labels, self._model()))
        return map_rows(X, labels, np.empty(0, np.int32), "cluster")

    def _validated(self, X: Any, *, reset: bool = False) -> Any:
        """Check shape and names. Values are checked block by block, where they lie."""
        if is_frame(X):
            require_numeric(X)
        if not is_lazy(X):
            X = as_floats(X, "float64") if np.ma.isMaskedArray(X) else X
            floats = [np.float64, np.float32]
            return validate_data(self, X, reset=reset, dtype=floats, ensure_all_finite=False)
        if X.ndim != 2 or not (columns := len(X.columns) if is_frame(X) else X.shape[1]) > 0:
            raise InputError("X must be rows by columns, with a known number of columns.")
        require_numeric(X)
        empty = X._meta if is_frame(X) else np.empty((1, columns))
        validate_data(self, empty, reset=reset, skip_check_array=True)
        return X


class CentroidEstimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterEstimator):
    """For a method whose clusters lie around their centres."""

    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre."""
        check_is_fitted(self)
        distance = getattr(self._fitted, "distance", Euclidean())
        distances = partial(_distances, distance, self._model().centers)
        return self._by_cluster(X, distances, type(self).__name__.lower())

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus what `inertia_` would be for X."""
        check_is_fitted(self)
        points = as_points(self._validated(X), sample_weight)
        return -points.reduce(partial(_tally, self._model(), self._cost_is_squared())).sse

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)


def checked(function: Callable[[Array], Any], rows: Array) -> Any:
    """`function` of rows that no fit has surveyed."""
    Survey.of(rows, None)
    return function(rows)


def _labelled(model: Model, squared: bool, block: Block) -> tuple[Array, Tally]:
    placed = model.place_block(block)
    costs = placed if squared else replace(placed, squared=np.sqrt(placed.squared))
    return placed.labels, costs.tally(block.weights, len(model.centers))


def _tally(model: Model, squared: bool, block: Block) -> Tally:
    return _labelled(model, squared, block)[1]


def _labels(model: Model, rows: Array) -> Array:
    return model.place(rows).labels


def _distances(distance: Distance, centers: Array, rows: Array) -> Array:
    return distance.between(distance.embed(rows), distance.embed(centers))
