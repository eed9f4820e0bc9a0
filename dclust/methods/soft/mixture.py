"""A Gaussian mixture, by EM (Dempster, Laird and Rubin 1977). Names are scikit-learn's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Annotated, Any

import numpy as np

from dclust.bounds import OneOf, Positive
from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.lockstep import together
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row, to_own_center
from dclust.kernels.gaussians import add_scatter, mahalanobis
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import ClusterCount, Count, Method, Tolerance
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.choosing_k.ranges import Choice, KRange, try_range
from dclust.methods.choosing_k.sweep import Ladder, smoothed
from dclust.methods.findings import Estimate, Finding, Note
from dclust.methods.models import CenteredModel, Measured
from dclust.methods.result import FitResult, Iteration
from dclust.methods.seeding.coreset import plain_sample

SQUARE_KINDS = ("full", "tied")
_KINDS = (*SQUARE_KINDS, "diag", "spherical")
_MOST_PRODUCTS = 2**24
_AUTO_CAP = 32
_EMPTY = 10 * np.finfo(float).eps


@dataclass(frozen=True)
class Mixture(CenteredModel, kind="mixture"):
    """`covariances` has scikit-learn's shape for its `kind`. The label is the likeliest."""

    shares: Array
    covariances: Array
    kind: str

    @property
    def parameters(self) -> int:
        k, d = self.centers.shape
        shapes = {"full": k * d * (d + 1) // 2, "tied": d * (d + 1) // 2, "diag": k * d}
        return shapes.get(self.kind, k) + k * d + k - 1

    def is_sound(self, columns: int) -> bool:
        k, d = self.centers.shape
        return (self.shares.shape, self.covariances.shape) == ((k,), _shape(self.kind, k, d))

    def expect(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For each batch of rows: the probabilities, components by rows, and log-likelihoods."""
        factors, constants = self._factors
        for batch in _batches(len(rows), len(self.shares)):
            logs = mahalanobis(rows[batch], self.centers, factors)
            logs *= -0.5
            logs += constants[:, None]
            logs -= (top := logs.max(axis=0))
            odds = np.exp(logs.clip(-100, out=logs), out=logs)  # denormal numbers are slow
            odds /= (total := odds.sum(axis=0))
            yield batch, odds, top + np.log(total)

    def measure(self, rows: Array) -> Measured:
        labels, chances = np.empty(len(rows), np.int32), np.empty(len(rows))
        for batch, odds, _ in self.expect(rows):
            labels[batch], chances[batch] = odds.argmax(axis=0), odds.max(axis=0)
        squared = to_own_center(rows, self.centers, labels)
        return Measured(labels, squared, details={"probability": chances})

    def memberships(self, rows: Array) -> Array:
        return np.vstack([odds.T for _, odds, _ in self.expect(rows)])

    @cached_property
    def _factors(self) -> tuple[Array, Array]:
        """Lower triangular roots of the precisions, and each component's constant term."""
        k, d = self.centers.shape
        if self.kind in SQUARE_KINDS:
            roots = np.linalg.inv(np.linalg.cholesky(self.covariances))
            factors = np.broadcast_to(roots, (k, d, d)).copy()
            diagonals = factors.diagonal(axis1=1, axis2=2)
        else:
            diagonals = np.broadcast_to(self.covariances.reshape(k, -1) ** -0.5, (k, d))
            factors = diagonals[:, None].copy()
        scales = np.log(diagonals).sum(axis=1) - d / 2 * math.log(2 * math.pi)
        return factors, scales + np.log(self.shares.clip(1e-300))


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

    def fit(self, points: Points, random: RandomStream) -> FitResult[Mixture]:
        floor = self._floor(points, random)
        tries = [
            partial(self._fit_once, floor, random.of(n))
            for n in range(1 if self.finds_k else self.n_init)
        ]
        return max(together(points, tries), key=lambda fit: fit.found("lower_bound"))

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        """By the lowest BIC on a sample. Where clusters are not Gaussian, it falls for ever."""
        wanted = replace(wanted, most=_AUTO_CAP) if wanted.widens else wanted
        brief = replace(self, max_iter=min(self.max_iter, 20))
        size = max(1000, 10 * wanted.most, min(10_000, 2**24 // points.survey.columns**2))
        drawn = smoothed(plain_sample(points, size, 8, random.of("sample")), random.of("steps"))
        sample = LocalPoints(drawn.rows, drawn.masses / drawn.masses.mean(), 64)
        ladder, rows, floor = Ladder(sample, random), len(sample.rows), self._floor(sample, random)

        def trial(k: int) -> dict[str, Any] | None:
            if len(centers := ladder.climb(k, breaths=1).centers) < k:
                return None
            with progress.listening(None):
                model, history = brief._em(sample, self._start(sample, centers, floor), floor)
            return {
                "k": k,
                "bic": 2 * rows * (history[-1].sse or 0) + model.parameters * math.log(rows),
            }

        def best(trials: list[dict[str, Any]]) -> int:
            return int(min(trials, key=lambda each: each["bic"])["k"])

        trials = try_range(wanted, rows, trial, lambda done: 4 * best(done) > 3 * done[-1]["k"])
        inside = [each for each in trials if each["k"] >= wanted.least] or trials
        k, clustered = best(inside), best(trials) > 1
        reason = (
            "It has the lowest BIC."
            if clustered
            else "The data shows no separate clusters: one Gaussian has the lowest BIC."
        )
        return Choice(k, reason, clustered, {"bic": k}, inside, rows)

    def _fit_once(self, floor: float, random: RandomStream, points: Points) -> FitResult[Mixture]:
        init = checks.PARALLEL if self.means_init is None else self.means_init
        k = self.n_components or (None if self.finds_k else 1)
        seeds = KMeansMethod(k, init).start(points, random)
        start = self._start(points, seeds.centers, floor)
        start = replace(start, centers=seeds.centers) if self.finds_k else start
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
        """The cost in the history is minus the mean log-likelihood before each move."""
        history, before = [], math.inf
        for number in range(1, self.max_iter + 1):
            progress.report("EM", number, note=f"iteration {number}")
            found = points.reduce(partial(_expect, model))
            moved, cost = (
                found.maximised(model.centers, model.kind, floor),
                -found.likelihood / found.mass.sum(),
            )
            shift = float(np.sqrt(row_by_row(moved.centers, model.centers).max()))
            history.append(Iteration(number, float(cost), shift, 0))
            model, change, before = moved, abs(cost - before), cost
            if change < self.tol:
                break
        return model, history

    def _start(self, points: Points, centers: Array, floor: float) -> Mixture:
        k, d = centers.shape
        if self.covariance_type in SQUARE_KINDS and k * d * d > _MOST_PRODUCTS:
            raise InputError(
                f"{k:,} full covariances of {d:,} columns are too large. Use covariance_type=diag."
            )
        found = points.reduce(partial(_by_nearest, centers, self.covariance_type))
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
        if (np.linalg.eigvalsh(precisions) if square else precisions).min() <= 0:
            raise InputError("precisions_init must be positive definite.")
        return replace(model, covariances=np.linalg.inv(precisions) if square else 1 / precisions)

    def _floor(self, points: Points, random: RandomStream) -> float:
        """scikit-learn's 1e-6, unless the data is so small that this would swamp it."""
        if self.reg_covar is not None:
            return float(self.reg_covar)
        rows = plain_sample(points, 2000, 1, random.of("floor")).rows
        variances = rows.var(axis=0, dtype=float)[np.ptp(rows, axis=0) > 0]
        return float((1e-4 * variances).min(initial=1e-6))


@dataclass(frozen=True)
class _Statistics(Totals):
    """Around the means that the pass was given, so that a far cluster keeps its digits."""

    mass: Array
    sums: Array
    products: Array
    likelihood: float = 0.0

    @classmethod
    def zeros(cls, centers: Array, kind: str) -> "_Statistics":
        k, d = centers.shape
        return cls(
            np.zeros(k), np.zeros((k, d)), np.zeros((k, d if kind in SQUARE_KINDS else 1, d))
        )

    def add(self, block: Block, batch: slice, shares: Array, centers: Array) -> None:
        if block.weights is not None:
            shares *= block.weights[batch]
        self.mass[:] += shares.sum(axis=1)
        add_scatter(block.rows[batch], shares, centers, self.sums, self.products)

    def maximised(self, centers: Array, kind: str, floor: float) -> Mixture:
        """A component with no rows stays where it is, with the least covariance and no share."""
        mass = self.mass + _EMPTY * min(1, self.mass.max())
        shares, steps = mass / mass.sum(), self.sums / mass[:, None]
        scatter = self.products / mass[:, None, None]
        if kind not in SQUARE_KINDS:
            variances = (scatter[:, 0] - steps**2).clip(0) + (floor or 1e-300)
            return Mixture(
                centers + steps,
                shares,
                variances.mean(axis=1) if kind == "spherical" else variances,
                kind,
            )
        full = scatter + np.tril(scatter, -1).swapaxes(1, 2) - steps[:, :, None] * steps[:, None]
        full = np.einsum("k,kij", shares, full) if kind == "tied" else full
        # A collapsed component is singular, and rounding may outweigh a floor that is absolute.
        own = np.abs(scatter.diagonal(axis1=1, axis2=2))
        ridge = np.maximum(floor or 1e-300, 1e-11 * (own.T @ shares if kind == "tied" else own))
        return Mixture(
            centers + steps, shares, full + ridge[..., None] * np.eye(steps.shape[1]), kind
        )


def _expect(model: Mixture, block: Block) -> _Statistics:
    found, total = _Statistics.zeros(model.centers, model.kind), 0.0
    for batch, odds, likelihoods in model.expect(block.rows):
        total += (
            likelihoods if block.weights is None else likelihoods * block.weights[batch]
        ).sum()
        found.add(block, batch, odds, model.centers)
    return replace(found, likelihood=total)


def _by_nearest(centers: Array, kind: str, block: Block) -> _Statistics:
    found, labels = _Statistics.zeros(centers, kind), Centroids(centers).measure_block(block).labels
    for batch in _batches(len(labels), len(centers)):
        found.add(block, batch, 1.0 * (labels[batch] == np.arange(len(centers))[:, None]), centers)
    return found


def _batches(rows: int, k: int) -> Iterator[slice]:
    step = max(128, 2**16 // k)
    return (slice(at, at + step) for at in range(0, rows, step))


def _shape(kind: str, k: int, d: int) -> tuple[int, ...]:
    return {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}[kind]
