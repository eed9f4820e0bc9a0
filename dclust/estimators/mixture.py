"""`dclust.GaussianMixture`."""

import math
import warnings
from dataclasses import KW_ONLY
from functools import partial
from typing import Any, ClassVar, cast

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

from dclust.engine.blocks import Block
from dclust.engine.inputs import points_for
from dclust.engine.outputs import map_rows
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.estimators.base import ClusterEstimator, checked
from dclust.estimators.parameters import with_parameters
from dclust.kernels.buffers import Array
from dclust.methods.models import Model
from dclust.methods.result import FitResult
from dclust.methods.soft.gaussians import SQUARE_KINDS, Mixture
from dclust.methods.soft.mixture import MixtureMethod
from dclust.metrics.tally import Tally
from dclust.stats.moments import Moments


@with_parameters
class GaussianMixture(ClusterEstimator):
    """A Gaussian mixture: each cluster, or component, is a normal distribution.

    It suits long or overlapping clusters, and gives the probability that a row is in each. It is
    fitted by expectation-maximisation (EM) on all rows, and starts from the centres that `KMeans`
    finds on a sample unless `means_init` is given. Its parameters and attributes are named as in
    scikit-learn. After a fit, you may change `means_`, `weights_` and `covariances_`.

    Parameters
    ----------
    n_components : int, optional
        The number of components, up to 100,000. By default as many as `means_init` has, or else 1.
    covariance_type : {"full", "tied", "diag", "spherical"}, default "full"
        "full" gives each component a covariance matrix, and "tied" gives all the same one. "diag"
        gives each a variance for every column, and "spherical" a single variance.
    tol : float, default 1e-3
        Stop once an iteration changes the mean log-likelihood by less than this.
    reg_covar : float, optional
        Added to every variance, so that no component shrinks to a point. By default 1e-6, or 1e-4
        of the least variance of a column that varies, if that is less.
    max_iter : int, default 100
        The most iterations of EM.
    n_init : int, default 1
        How many fits to run. The one with the highest `lower_bound_` is kept. With `means_init`,
        only one is run.
    weights_init : array of shape (n_components,), optional
        The first `weights_`, which must be 0 or more and add up to 1. By default, the share of the
        weight that is nearest to each first centre.
    means_init : array of shape (n_components, n_features), optional
        The first centres.
    precisions_init : array, optional
        The first `precisions_`, which must be positive definite. By default they come from the rows
        nearest to each first centre.
    random_state : int, RandomState or None, default 0
        The seed of every random choice. With None, each fit draws a new one.

    Attributes
    ----------
    means_, cluster_centers_ : float64 array of shape (n_components, n_features)
        Two names for the mean of each component.
    weights_ : array of shape (n_components,)
        Each component's share of the mixture. They add up to 1.
    covariances_ : array
        For k components and d columns, its shape is (k, d, d) with "full", (d, d) with "tied", (k,
        d) with "diag" and (k,) with "spherical".
    precisions_ : array
        The inverses of `covariances_`, in the same shape. Read-only.
    lower_bound_ : float
        The mean log-likelihood of the rows, as it was at the start of the last iteration.
    converged_ : bool
        Whether the last iteration met `tol`.
    note_ : str
        Says that EM did not converge, as a warning also does. Only then, and not if `tol` is 0.
    labels_ : int array of shape (n_rows,)
        Each row's likeliest component, from 0. Lazy for Dask input.
    inertia_ : float
        The SSE: the weighted sum of squared distances from each row to its component's mean.
    n_iter_ : int
        The number of iterations of EM.
    history_ : tuple
        A record of each iteration, as for `KMeans`. Its `sse` is minus the mean log-likelihood at
        the start of that iteration.
    n_features_in_ : int
        The number of columns of X.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns. Only if X is a frame whose column names are all strings.

    Examples
    --------
    A narrow cluster and a wide one. 30 is nearer to the narrow one, but likelier in the wide:

    >>> from dclust import GaussianMixture
    >>> X = [[-1], [1], [90], [110]]
    >>> model = GaussianMixture(means_init=[[0], [100]]).fit(X)
    >>> model.covariances_.round(2).tolist()
    [[[1.0]], [[100.0]]]
    >>> model.predict_proba([[30]]).round(2).tolist()
    [[0.0, 1.0]]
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
        """The inverses of `covariances_`. They follow those, and so are read-only."""
        model = self._mixture()
        if model.kind in SQUARE_KINDS:
            precisions = np.linalg.inv(model.covariances)
        else:
            precisions = 1 / model.covariances
        precisions.flags.writeable = False
        return precisions

    def predict_proba(self, X: Any) -> Any:
        """The probability that each row is of each component."""
        return self._memberships(X, "probability")

    def score_samples(self, X: Any) -> Any:
        """Each row's log-likelihood."""
        log_likelihoods = partial(checked, partial(_log_likelihoods, self._mixture()))
        return map_rows(self._validated(X), log_likelihoods, np.empty(0), "log_likelihood")

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The weighted mean of the log-likelihoods of the rows of X. Higher is better."""
        log_likelihood, weight = self._log_likelihood_and_weight(X, sample_weight)
        return log_likelihood / weight

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """The Bayesian information criterion on X, for comparing mixtures. Lower is better.

        It is p ln(n) - 2 L, for p free parameters, n rows and a total log-likelihood of L.
        A row of weight w counts as w rows.
        """
        log_likelihood, weight = self._log_likelihood_and_weight(X, sample_weight)
        return self._mixture().parameters * math.log(weight) - 2 * log_likelihood

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Akaike's information criterion on X, for comparing mixtures. Lower is better.

        It is 2 p - 2 L, for p free parameters and a total log-likelihood of L.
        A row of weight w counts as w rows.
        """
        log_likelihood, _ = self._log_likelihood_and_weight(X, sample_weight)
        return 2 * self._mixture().parameters - 2 * log_likelihood

    def _adopt(self, result: FitResult[Model], X: Any, points: Points) -> Tally:
        tally = super()._adopt(result, X, points)
        note = result.found("note")
        if note:
            warnings.warn(note, ConvergenceWarning, stacklevel=3)
        return tally

    def _model(self) -> Mixture:
        model = cast(Mixture, super()._model())
        if model is not self._fitted:
            _check_edited(model)
        return model

    def _mixture(self) -> Mixture:
        check_is_fitted(self)
        return self._model()

    def _log_likelihood_and_weight(self, X: Any, weights: Any) -> tuple[float, float]:
        """The totals of both over the rows of X."""
        model = self._mixture()
        points = points_for(self._validated(X), weights)
        moments = points.reduce(partial(_log_likelihood_moments, model))
        return float(moments.sums[0]), float(moments.weight)


def _check_edited(model: Mixture) -> None:
    """Refuse attributes that a user has changed to what no mixture can have."""
    if model.shares.min() < 0 or not math.isclose(model.shares.sum(), 1, rel_tol=1e-6):
        raise InputError("weights_ must be 0 or more, and add up to 1.")
    if model.kind in SQUARE_KINDS:
        variances = np.linalg.eigvalsh(model.covariances)
    else:
        variances = model.covariances
    if variances.min() <= 0:
        raise InputError("covariances_ must be positive definite.")


def _log_likelihoods(model: Mixture, rows: Array) -> Array:
    return np.concatenate([of_batch for _, _, of_batch in model.expect(rows)])


def _log_likelihood_moments(model: Mixture, block: Block) -> Moments:
    column = _log_likelihoods(model, block.rows)[:, None]
    return Moments.of(column, block.weights)
