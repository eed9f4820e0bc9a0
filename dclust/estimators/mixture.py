"""`dclust.GaussianMixture`."""

import math
import warnings
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from dclust.engine.blocks import Block
from dclust.engine.inputs import as_points
from dclust.engine.outputs import map_rows
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.estimators.base import ClusterEstimator, checked
from dclust.kernels.buffers import Array
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.methods.soft.mixture import SQUARE_KINDS, Mixture, MixtureMethod
from dclust.metrics.tally import Tally
from dclust.stats.moments import Moments


@dataclass(repr=False, eq=False)
class GaussianMixture(ClusterEstimator):
    """A Gaussian mixture, whose parameters and attributes are named as in scikit-learn.

    It starts from `KMeans` unless `means_init` is given. `reg_covar` is 1e-6 by default, or less
    for data of very small variance.
    """

    _method_class = MixtureMethod
    _editable: ClassVar = {
        "cluster_centers_": "centers",
        "weights_": "shares",
        "covariances_": "covariances",
    }

    n_components: int | None = None
    _: KW_ONLY
    covariance_type: str = "full"
    tol: float = 1e-3
    reg_covar: float | None = None
    max_iter: int = 100
    n_init: int = 1
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None
    random_state: Any = 0

    @property
    def means_(self) -> Array:
        """Another name for `cluster_centers_`."""
        return self.cluster_centers_

    @means_.setter
    def means_(self, means: Array) -> None:
        self.cluster_centers_ = means

    @property
    def precisions_(self) -> Array:
        """Read-only: they follow `covariances_`."""
        model = self._mixture()
        square = model.kind in SQUARE_KINDS
        precisions = np.linalg.inv(model.covariances) if square else 1 / model.covariances
        precisions.flags.writeable = False
        return precisions

    def predict_proba(self, X: Any) -> Any:
        """The probability that each row is of each component."""
        return self._memberships(X, "probability")

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood."""
        likelihoods = partial(checked, partial(_likelihoods, self._mixture()))
        return map_rows(self._validated(X), likelihoods, np.empty(0), "log_likelihood")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log-likelihood."""
        likelihood, rows = self._likelihood(X, sample_weight)
        return likelihood / rows

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        likelihood, rows = self._likelihood(X, sample_weight)
        return self._mixture().parameters * math.log(rows) - 2 * likelihood

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        return 2 * self._mixture().parameters - 2 * self._likelihood(X, sample_weight)[0]

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        tally = super()._adopt(result, X, points)
        if note := result.found("note"):
            warnings.warn(note, ConvergenceWarning, stacklevel=3)
        return tally

    def _model(self) -> Mixture:
        model = cast(Mixture, super()._model())
        if model is not self._fitted:
            if model.shares.min() < 0 or not math.isclose(model.shares.sum(), 1, rel_tol=1e-6):
                raise InputError("weights_ must be 0 or more, and add up to 1.")
            square = model.kind in SQUARE_KINDS
            variances = np.linalg.eigvalsh(model.covariances) if square else model.covariances
            if variances.min() <= 0:
                raise InputError("covariances_ must be positive definite.")
        return model

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        return self._model()

    def _likelihood(self, X: Any, weights: Any) -> tuple[float, float]:
        model = self._mixture()
        found = as_points(self._validated(X), weights).reduce(partial(_total, model))
        return float(found.sums[0]), float(found.weight)


def _likelihoods(model: Mixture, rows: Array) -> Array:
    return np.concatenate([likelihoods for *_, likelihoods in model.expect(rows)])


def _total(model: Mixture, block: Block) -> Moments:
    return Moments.of(_likelihoods(model, block.rows)[:, None], block.weights)
