"""Spectral clustering (Ng, Jordan and Weiss 2001) of a sparse graph of landmarks.

Affinities are scaled by each landmark's distance to its neighbours (Zelnik-Manor and Perona 2004),
so that sparse and dense clusters both hold together, and no width has to be chosen.
"""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dclust.bounds import Whole
from dclust.engine import progress
from dclust.engine.local_points import LocalPoints, fetched
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.kdtree import Tree, nearest_rows
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, ClusterCount, Method
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.exemplars import Exemplars, has_weight, micro_clusters
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult

_SCALE_NEIGHBOURS = 3
_LEAK = 1e-5
"""Of the mean degree, added to every degree, so that a few stray landmarks are no cluster."""
_FLOOR = 3e-4
"""Eigenvalues under this are as good as 0."""


@dataclass(frozen=True)
class SpectralMethod(Method):
    """The fields are the parameters of `dclust.SpectralClustering`."""

    k_setting = "n_clusters"

    n_clusters: ClusterCount = None
    n_neighbors: Annotated[int, Whole(1, 1000)] = 10
    n_landmarks: Annotated[int, Whole(2, 5000)] = 1500

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.n_clusters is not None:
            Whole(1, self.n_landmarks).check(
                "With n_landmarks landmarks, n_clusters", self.n_clusters
            )

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        """Where the Laplacian's eigenvalues rise by the largest factor."""
        sites, mass = self._landmarks(points, random)
        most = wanted.tops(len(sites))[-1]
        values, vectors = self._spectrum(sites, mass, most + 1)
        values = 1 - values + _FLOOR
        eigengaps = dict(enumerate((values[1:] / values[:-1]).tolist(), 1))
        tried = [k for k in eigengaps if k >= wanted.least]
        if not tried:
            reason = "There are too few distinct rows."
            return Choice.untried(min(most, len(sites)), reason, len(sites))

        def is_sound(k: int) -> bool:
            """A few stray rows are as far apart in the graph as a cluster is."""
            sizes = np.bincount(_grouped(vectors[:, :k], mass, k, random), mass)
            return bool(sizes.min() > 0.05 * mass.sum() / k)

        likely = sorted(tried, key=lambda k: -eigengaps[k])[:2]
        k = next(filter(is_sound, likely), likely[0])
        clustered = eigengaps[k] > 1.5 and eigengaps[k] >= eigengaps[1] / 2
        reason = "The graph's eigenvalues rise steeply after it."
        if not clustered:
            reason += " The rise is slight, so the data may have no separate clusters."
        return Choice(
            k=k,
            reason=reason,
            clustered=clustered,
            best={"eigengap": k},
            trials=[{"k": each, "eigengap": eigengaps[each]} for each in tried],
            sample_rows=len(sites),
        )

    def fit(self, points: Points, random: RandomStream) -> FitResult[Exemplars]:
        k = int(self.n_clusters or DEFAULT_K)
        checks.enough_rows(points.survey.rows, k)
        sites, mass = self._landmarks(points, random)
        _, vectors = self._spectrum(sites, mass, k)
        labels = _grouped(vectors, mass, k, random)
        findings = [Estimate("landmarks", len(sites))]
        return FitResult(Exemplars(sites, labels), findings=findings, asked=k)

    def _landmarks(self, points: Points, random: RandomStream) -> tuple[Array, Array]:
        if points.survey.rows > self.n_landmarks:
            sites, _, mass = micro_clusters(points, self.n_landmarks, random)
            return sites, mass
        local = fetched(points)
        kept = has_weight(local.masses)
        sites, codes = np.unique(local.rows[kept], axis=0, return_inverse=True)
        return sites.astype(np.float64), np.bincount(codes, local.masses[kept])

    def _spectrum(self, sites: Array, mass: Array, count: int) -> tuple[Array, Array]:
        """The leading eigenvalues, falling, and eigenvectors of the normalised affinities."""
        from scipy.linalg import eigh

        progress.report("Eigenvectors", 0)
        if len(sites) == 1:
            return np.ones(1), np.ones((1, 1))
        graph = self._affinities(sites, mass)
        degrees = graph.sum(axis=1)
        roots = (degrees + _LEAK * degrees.mean() + 1e-300) ** -0.5
        # Dense, since iterative solvers miss the repeated eigenvalues of clusters that lie apart.
        top = (max(0, len(sites) - count), len(sites) - 1)
        values, vectors = eigh(graph * np.outer(roots, roots), subset_by_index=top)
        return values[::-1], np.ascontiguousarray(vectors[:, ::-1])

    def _affinities(self, sites: Array, mass: Array) -> Array:
        """A symmetric matrix, which is 0 unless one site is among the other's neighbours."""
        count = min(self.n_neighbors + 1, len(sites))
        squared, others = nearest_rows(Tree.of(sites), sites, count)
        squared, others = squared[:, 1:], others[:, 1:]  # the nearest is the site itself
        scales = np.sqrt(squared[:, :_SCALE_NEIGHBOURS]).mean(axis=1).clip(1e-150)
        # Evened out over the neighbours, or a few rows that happen to be close would be an island.
        scales = np.maximum(scales, np.median(scales[others], axis=1))
        affinities = np.exp(-squared / (scales[:, None] * scales[others]))
        graph = np.zeros((len(sites), len(sites)))
        np.put_along_axis(graph, others, affinities, axis=1)
        shares = mass / mass.mean()
        return np.maximum(graph, graph.T) * np.outer(shares, shares)


def _grouped(vectors: Array, mass: Array, k: int, random: RandomStream) -> Array:
    """k-means on the landmarks' directions among the eigenvectors."""
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-300)
    found = KMeansMethod(min(k, len(units))).fit(LocalPoints(units, mass, k), random)
    return found.model.measure(units).labels
