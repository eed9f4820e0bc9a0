"""A Gaussian mixture, by EM (Dempster, Laird and Rubin 1977). Names are scikit-learn's."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from dclust.bounds import OneOf, Positive
from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.lockstep import together
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Count, Method, Tolerance
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.choosing_k.gap import smoothed
from dclust.methods.choosing_k.ladder import Ladder
from dclust.methods.choosing_k.ranges import Choice, KRange, try_range
from dclust.methods.findings import Estimate, Finding, Note
from dclust.methods.result import FitResult, Iteration
from dclust.methods.seeding.coreset import plain_sample
from dclust.methods.soft.gaussians import (
    SQUARE_KINDS,
    Mixture,
    expected_statistics,
    nearest_statistics,
)

_KINDS = (*SQUARE_KINDS, "diag", "spherical")
_MOST_PRODUCTS = 2**24
_AUTO_CAP = 32


@dataclass(frozen=True)
class MixtureMethod(Method):
    """The fields are the parameters of `dclust.GaussianMixture`."""

    k_setting = "n_components"
    is_exact = False

    n_components: ClusterCount = None
    covariance_type: Annotated[str, OneOf(_KINDS)] = "full"
    tol: Tolerance = 1e-3
    reg_covar: Annotated[float | None, Positive(or_zero=True)] = None
    max_iter: Count = 100
    n_init: Count = 1
    weights_init: Any = None
    means_init: Any = None
    precisions_init: Any = None

    @property
    def finds_k(self) -> bool:
        return self.means_init is not None

    @property
    def has_given_centers(self) -> bool:
        return self.means_init is not None

    def fit(self, points: Points, random: RandomStream) -> FitResult[Mixture]:
        floor = self._floor(points, random)
        attempts = 1 if self.finds_k else self.n_init
        tries = [partial(self._fit_once, floor, random.of(n)) for n in range(attempts)]
        return max(together(points, tries), key=lambda fit: fit.found("lower_bound"))

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        """By the lowest BIC on a sample. Where clusters are not Gaussian, it falls for ever."""
        if wanted.widens:
            wanted = replace(wanted, most=_AUTO_CAP)
        brief = replace(self, max_iter=min(self.max_iter, 20))
        size = max(1000, 10 * wanted.most, min(10_000, 2**24 // points.survey.columns**2))
        drawn = smoothed(plain_sample(points, size, 8, random.of("sample")), random.of("steps"))
        sample = LocalPoints(drawn.rows, drawn.masses / drawn.masses.mean(), 64)
        ladder = Ladder(sample, random)
        rows = len(sample.rows)
        floor = self._floor(sample, random)

        def trial(k: int) -> dict[str, Any] | None:
            centers = ladder.climb(k, breaths=1).centers
            if len(centers) < k:
                return None
            with progress.listening(None):
                model, history = brief._em(sample, self._start(sample, centers, floor), floor)
            cost = history[-1].sse or 0
            return {"k": k, "bic": 2 * rows * cost + model.parameters * math.log(rows)}

        def best(trials: list[dict[str, Any]]) -> int:
            return int(min(trials, key=lambda each: each["bic"])["k"])

        def improving(trials: list[dict[str, Any]]) -> bool:
            """Whether the best k is in the top quarter of those tried."""
            return 4 * best(trials) > 3 * trials[-1]["k"]

        trials = try_range(wanted, rows, trial, improving)
        inside = [each for each in trials if each["k"] >= wanted.least] or trials
        k = best(inside)
        clustered = best(trials) > 1
        if clustered:
            reason = "It has the lowest BIC."
        else:
            reason = "The data shows no separate clusters: one Gaussian has the lowest BIC."
        return Choice(
            k=k,
            reason=reason,
            clustered=clustered,
            best={"bic": k},
            trials=inside,
            sample_rows=rows,
        )

    def _fit_once(self, floor: float, random: RandomStream, points: Points) -> FitResult[Mixture]:
        init: Any = checks.PARALLEL
        if self.means_init is not None:
            shape = self.n_components or 0, points.survey.columns
            init = checks.array("means_init", self.means_init, shape)
        k = self.n_components or (None if self.finds_k else 1)
        seeds = KMeansMethod(k, init).start(points, random)
        start = self._start(points, seeds.centers, floor)
        if self.finds_k:
            start = replace(start, centers=seeds.centers)
        model, history = self._em(points, self._as_given(start), floor)
        costs = [line.sse or 0 for line in history]
        converged = len(costs) > 1 and abs(costs[-1] - costs[-2]) < self.tol
        findings: list[Finding] = [
            Estimate("lower_bound", -costs[-1]),
            Estimate("converged", converged),
        ]
        if not converged and self.tol:
            findings.append(
                Note(f"EM had not converged after max_iter={self.max_iter} iterations.")
            )
        return FitResult(
            model, iterations=len(history), history=tuple(history), findings=findings, asked=seeds.k
        )

    def _em(self, points: Points, model: Mixture, floor: float) -> tuple[Mixture, list[Iteration]]:
        """Run EM. The cost in the history is minus the mean log-likelihood before each move."""
        history = []
        before = math.inf
        for number in range(1, self.max_iter + 1):
            progress.report("EM", number, note=f"iteration {number}")
            found = points.reduce(partial(expected_statistics, model))
            moved = found.maximised(model.centers, model.kind, floor)
            cost = -found.likelihood / found.mass.sum()
            shift = float(np.sqrt(row_by_row(moved.centers, model.centers).max()))
            history.append(Iteration(number, sse=float(cost), shift=shift, restarted=0))
            model = moved
            if abs(cost - before) < self.tol:
                break
            before = cost
        return model, history

    def _start(self, points: Points, centers: Array, floor: float) -> Mixture:
        k, d = centers.shape
        if self.covariance_type in SQUARE_KINDS and k * d * d > _MOST_PRODUCTS:
            raise InputError(
                f"{k:,} full covariances of {d:,} columns are too large. Use covariance_type=diag."
            )
        found = points.reduce(partial(nearest_statistics, centers, self.covariance_type))
        return found.maximised(centers, self.covariance_type, floor)

    def _as_given(self, model: Mixture) -> Mixture:
        if self.weights_init is not None:
            shares = checks.array("weights_init", self.weights_init, model.shares.shape)
            if (shares < 0).any() or abs(shares.sum() - 1) > 1e-6:
                raise InputError("weights_init must be 0 or more, and add up to 1.")
            model = replace(model, shares=shares)
        if self.precisions_init is None:
            return model
        precisions = checks.array("precisions_init", self.precisions_init, model.covariances.shape)
        square = model.kind in SQUARE_KINDS
        eigenvalues = np.linalg.eigvalsh(precisions) if square else precisions
        if eigenvalues.min() <= 0:
            raise InputError("precisions_init must be positive definite.")
        return replace(model, covariances=np.linalg.inv(precisions) if square else 1 / precisions)

    def _floor(self, points: Points, random: RandomStream) -> float:
        """What is added to variances: scikit-learn's 1e-6, or less if that would swamp the data."""
        if self.reg_covar is not None:
            return float(self.reg_covar)
        rows = plain_sample(points, 2000, 1, random.of("floor")).rows
        variances = rows.var(axis=0, dtype=float)[np.ptp(rows, axis=0) > 0]
        return float((1e-4 * variances).min(initial=1e-6))
