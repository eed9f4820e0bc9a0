"""A mixture of Gaussians, and the statistics of rows from which EM makes the next one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.distances import to_own_center
from dclust.kernels.gaussians import add_scatter, mahalanobis
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.models import CenteredModel, Measured

SQUARE_KINDS = ("full", "tied")
_EMPTY = 10 * np.finfo(float).eps


@dataclass(frozen=True)
class Mixture(CenteredModel, kind="mixture"):
    """A row goes to its likeliest Gaussian. `covariances` has scikit-learn's shape for `kind`."""

    shares: Array
    covariances: Array
    kind: str

    @property
    def parameters(self) -> int:
        k, d = self.centers.shape
        triangle = d * (d + 1) // 2
        in_covariances = {"full": k * triangle, "tied": triangle, "diag": k * d, "spherical": k}
        return in_covariances[self.kind] + k * d + k - 1

    def is_sound(self, columns: int) -> bool:
        k, d = self.centers.shape
        shapes = {"full": (k, d, d), "tied": (d, d), "diag": (k, d), "spherical": (k,)}
        return self.covariances.shape == shapes[self.kind] and self.shares.shape == (k,)

    def expect(self, rows: Array) -> Iterator[tuple[slice, Array, Array]]:
        """For each batch of rows: the probabilities, components by rows, and log-likelihoods."""
        factors, constants = self._factors
        for batch in _batches(len(rows), len(self.shares)):
            logs = mahalanobis(rows[batch], self.centers, factors)
            logs *= -0.5
            logs += constants[:, None]
            top = logs.max(axis=0)
            logs -= top
            odds = np.exp(logs.clip(-100, out=logs), out=logs)  # denormal numbers are slow
            total = odds.sum(axis=0)
            odds /= total
            yield batch, odds, top + np.log(total)

    def measure(self, rows: Array) -> Measured:
        labels = np.empty(len(rows), np.int32)
        probabilities = np.empty(len(rows))
        for batch, odds, _ in self.expect(rows):
            labels[batch] = odds.argmax(axis=0)
            probabilities[batch] = odds.max(axis=0)
        squared = to_own_center(rows, self.centers, labels)
        return Measured(labels, squared, details={"probability": probabilities})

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
class Statistics(Totals):
    """Each component's weight, and its sums of rows and of their products.

    They are around the means that the pass was given, so that a far cluster keeps its digits.
    """

    mass: Array
    sums: Array
    products: Array
    likelihood: float = 0.0

    @classmethod
    def zeros(cls, centers: Array, kind: str) -> "Statistics":
        k, d = centers.shape
        lines = d if kind in SQUARE_KINDS else 1
        return cls(mass=np.zeros(k), sums=np.zeros((k, d)), products=np.zeros((k, lines, d)))

    def add(self, block: Block, batch: slice, shares: Array, centers: Array) -> None:
        if block.weights is not None:
            shares *= block.weights[batch]
        self.mass[:] += shares.sum(axis=1)
        add_scatter(block.rows[batch], shares, centers, self.sums, self.products)

    def maximised(self, centers: Array, kind: str, floor: float) -> Mixture:
        """The M step. A component with no rows stays, with the least covariance and no share."""
        mass = self.mass + _EMPTY * min(1, self.mass.max())
        shares = mass / mass.sum()
        steps = self.sums / mass[:, None]
        scatter = self.products / mass[:, None, None]
        floor = floor or 1e-300
        if kind in SQUARE_KINDS:
            covariances = _square_covariances(scatter, steps, shares, kind, floor)
        else:
            variances = (scatter[:, 0] - steps**2).clip(0) + floor
            covariances = variances.mean(axis=1) if kind == "spherical" else variances
        return Mixture(centers + steps, shares=shares, covariances=covariances, kind=kind)


def expected_statistics(model: Mixture, block: Block) -> Statistics:
    """The E step: each row is shared among the components by its probabilities."""
    found = Statistics.zeros(model.centers, model.kind)
    total = 0.0
    for batch, odds, likelihoods in model.expect(block.rows):
        if block.weights is not None:
            likelihoods *= block.weights[batch]
        total += likelihoods.sum()
        found.add(block, batch, odds, model.centers)
    return replace(found, likelihood=total)


def nearest_statistics(centers: Array, kind: str, block: Block) -> Statistics:
    """The statistics when each row belongs wholly to its nearest centre."""
    found = Statistics.zeros(centers, kind)
    labels = Centroids(centers).measure_block(block).labels
    components = np.arange(len(centers))[:, None]
    for batch in _batches(len(labels), len(centers)):
        shares = (labels[batch] == components).astype(np.float64)
        found.add(block, batch, shares, centers)
    return found


def _square_covariances(
    scatter: Array, steps: Array, shares: Array, kind: str, floor: float
) -> Array:
    """Covariances around the new means, from the lower triangles of `scatter` around the old."""
    full = scatter + np.tril(scatter, -1).swapaxes(1, 2) - steps[:, :, None] * steps[:, None]
    diagonals = np.abs(scatter.diagonal(axis1=1, axis2=2))
    if kind == "tied":
        full = np.einsum("k,kij", shares, full)
        diagonals = diagonals.T @ shares
    # A collapsed component is singular, and rounding may outweigh a floor that is absolute.
    ridge = np.maximum(floor, 1e-11 * diagonals)
    return full + ridge[..., None] * np.eye(steps.shape[1])


def _batches(rows: int, k: int) -> Iterator[slice]:
    step = max(128, 2**16 // k)
    return (slice(at, at + step) for at in range(0, rows, step))
