"""Trimmed k-means (Cuesta-Albertos, Gordaliza and Matrán 1997): the farthest rows do not count.

The usual seeding and sampling seek out far rows, which here would buy centres for outliers. So
the sample is drawn by weight alone, seeding caps every distance at the cut-off, and the search
sees only the rows within it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sums import Limbs, Sums
from dclust.kernels.totals import exact_total
from dclust.methods.centroid.assign import CenterSums
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.lloyd import Assigned, Errors
from dclust.methods.centroid.search import sample_size, search
from dclust.methods.models import LabelSql, Measured
from dclust.methods.seeding.coreset import plain_sample
from dclust.methods.seeding.cover import Cover
from dclust.methods.seeding.kmeans_plus_plus import kmeans_plus_plus
from dclust.sql import terms
from dclust.stats.weighted_quantiles import weighted_quantile

_MOST_SEARCHES = 5
_SEEDING_ROWS = 10_000
_PROBE_CLUSTERS = 16


@dataclass(frozen=True)
class Trimmed(Centroids, kind="trimmed"):
    """A row is noise if its squared distance to the nearest centre is above `cutoff`."""

    cutoff: float

    def labels(self, rows: Array) -> Array:
        return self.measure(rows).labels

    def measure(self, rows: Array) -> Measured:
        return self._trim(super().measure(rows))

    def measure_block(self, block: Block) -> Measured:
        return self._trim(super().measure_block(block))

    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        nearest = super().sql(columns)
        if nearest is None:
            return None
        return replace(nearest, is_noise=self._is_beyond_cutoff)

    def _trim(self, measured: Measured) -> Measured:
        return replace(measured, noise=measured.squared > self.cutoff)

    def _is_beyond_cutoff(self, distances: Sequence[str]) -> str:
        # The row that set the cut-off lies on it, and must not be lost to rounding.
        return f"{terms.least(distances)} > {terms.number(self.cutoff * (1 + 1e-12))}"


@dataclass(frozen=True)
class Trimming:
    """The rule for Lloyd. It trims `share` of the weight, or less where rows tie at the cut-off."""

    share: float

    def assign(self, points: Points, centers: Array) -> Assigned:
        cover = Cover(centers)
        limbs = points.survey.limbs
        totals = points.reduce(partial(_sum_within, cover, self._cutoff(points, cover), limbs))
        sums = totals.sums
        return Assigned(totals.cost, sums.occupied()[:-1], lambda: sums.means(limbs)[0][:-1])

    def errors(self, points: Points, centers: Array) -> Errors:
        cover = Cover(centers)
        return partial(_squared_within, cover, self._cutoff(points, cover))

    def model(self, points: Points, centers: Array) -> Trimmed:
        return Trimmed(centers, self._cutoff(points, Cover(centers)))

    def _cutoff(self, points: Points, cover: Cover) -> float:
        level = 1 - Fraction(str(self.share))
        reached, _ = weighted_quantile(points, partial(_squared, cover), (1, 1), level)
        return float(reached.item())


def trimmed_start(
    points: Points,
    k: int,
    share: float,
    effort: float,
    random: RandomStream,
    seeds: Array | None = None,
) -> Array:
    """Centres for Lloyd to start from, found on a sample."""
    progress.report("Seeding", 0)
    sample = plain_sample(points, sample_size(k, points.survey.columns), k, random.of("sample"))
    if seeds is None:
        few = plain_sample(sample, max(_SEEDING_ROWS, 20 * k), k, random.of("few"))
        cap = partial(_cutoff_of, few.masses, share)
        seeds = kmeans_plus_plus(few.rows, few.masses, k, random.of("seeds"), cap)
    centers = seeds
    inside, cost = _inliers(sample, centers, share)
    if not effort or len(centers) < 2:
        return centers
    # Neither step can raise the trimmed cost, so they take turns until it stops falling.
    for turn in range(_MOST_SEARCHES):
        before = cost
        centers = search(inside, centers, effort, random.of("search", turn))
        inside, cost = _inliers(sample, centers, share)
        if cost >= 0.99 * before:
            break
    return centers


def without_outliers(points: Points, share: float, random: RandomStream) -> LocalPoints:
    """A sample, less the rows that a trimmed fit of middling k leaves out. For choosing k."""
    sample = plain_sample(points, sample_size(1, points.survey.columns), 1, random.of("sample"))
    k = max(1, min(_PROBE_CLUSTERS, len(sample.rows) // 50))
    centers = trimmed_start(sample, k, share, effort=0.5, random=random)
    inside, _ = _inliers(sample, centers, share)
    kept = inside.masses > 0
    return LocalPoints(inside.rows[kept], inside.masses[kept], k)


def _inliers(sample: LocalPoints, centers: Array, share: float) -> tuple[LocalPoints, Fraction]:
    squared = Centroids(centers).nearest(sample.rows)[1]
    weights = sample.masses * (squared <= _cutoff_of(sample.masses, share, squared))
    return LocalPoints(sample.rows, weights, len(centers)), exact_total(squared, weights)


def _cutoff_of(weights: Array, share: float, squared: Array) -> float:
    order = np.argsort(squared, kind="stable")
    running = np.cumsum(weights[order])
    return float(squared[order[np.searchsorted(running, (1 - share) * running[-1])]])


def _squared(cover: Cover, block: Block) -> tuple[Array, Array]:
    return cover.nearest(block)[1][:, None], np.zeros(len(block.rows), np.uint32)


def _squared_within(cover: Cover, cutoff: float, block: Block) -> Array:
    squared = cover.nearest(block)[1]
    return np.where(squared <= cutoff, squared, 0)


def _sum_within(cover: Cover, cutoff: float, limbs: Limbs, block: Block) -> CenterSums:
    """The sums of each cluster, and last those of the rows that are trimmed."""
    labels, squared = cover.nearest(block)
    k = len(cover.centers)
    inside = squared <= cutoff
    sums = Sums.of(block.rows, block.weights, np.where(inside, labels, k), k + 1, limbs)
    return CenterSums(sums, exact_total(squared * inside, block.weights))
