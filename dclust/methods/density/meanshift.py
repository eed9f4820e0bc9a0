"""Mean shift (Comaniciu and Meer 2002): seeds climb the density, and its peaks are the centres."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import numpy as np

from dclust.bounds import OneOf, Positive
from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.density import Balls
from dclust.kernels.distances import Targets, row_by_row
from dclust.kernels.random_stream import RandomStream
from dclust.methods.base import Count, Length, Method
from dclust.methods.canopy.independent_set import take_in_order
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.trimmed import Trimmed
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult
from dclust.methods.seeding.coreset import plain_sample, sample_of
from dclust.methods.soft.pulls import Pull
from dclust.stats.cells import cells_of, distinct, weigh_cells

_KERNELS = ("flat", "gaussian")
_MOST_SEEDS = 10_000
_SAMPLE_ROWS = 20_000
_TREE_ROWS = 500_000
_FEW_COLUMNS = 4
_ARRIVED = 1e-3
"""A seed has arrived once it moves by under this share of the bandwidth, as in scikit-learn."""

_Climb = Callable[[Array], tuple[Array, Array]]
"""Moves seeds to the means around them, and gives the weight there. One with none stays."""


@dataclass(frozen=True)
class MeanShiftMethod(Method):
    """The fields are the parameters of `dclust.MeanShift`."""

    has_uneven_clusters = True
    goes_by_density = True
    is_exact = False

    bandwidth: Length = None
    kernel: Annotated[str, OneOf(_KERNELS)] = "flat"
    quantile: Annotated[float, Positive(most=1)] = 0.3
    min_bin_freq: Count = 1
    cluster_all: Annotated[bool, OneOf((True, False))] = True
    max_iter: Count = 300

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        width = float(self.bandwidth or self._estimate(points, random))
        by_tree = self.kernel == "flat" and points.survey.columns <= _FEW_COLUMNS
        size = _TREE_ROWS if by_tree else _SAMPLE_ROWS
        sample = sample_of(points, size, 100, random.of("sample"))
        strength = partial(_flat if self.kernel == "flat" else _gaussian, width * width)
        step = _tree_step(sample, width) if by_tree else partial(_step, sample, strength)
        peaks, mass, iterations = self._climb(step, self._seeds(points, sample, width), width)
        if points.survey.rows > size:
            # Most seeds end at the same few peaks, which a sample finds at a fraction of the cost.
            seeds = _highest(peaks, mass, width / 4)
            peaks, mass, iterations = self._climb(partial(_step, points, strength), seeds, width)
        if not mass.any():
            raise InputError(f"No row is within the bandwidth, {width:g}, of a seed. Raise it.")
        centers = _highest(peaks[mass > 0], mass[mass > 0], width)
        model = Centroids(centers) if self.cluster_all else Trimmed(centers, width * width)
        return FitResult(
            model, iterations=iterations, findings=[Estimate("bandwidth", width, shown=True)]
        )

    def _estimate(self, points: Points, random: RandomStream) -> float:
        """The mean distance within which a row has `quantile` of the others, as scikit-learn's."""
        sample = plain_sample(points, 2000, 1, random.of("bandwidth"))
        squared = Targets(sample.rows).squared_distances(sample.rows)
        weights = sample.masses
        share = max(1, int(self.quantile * len(weights))) / len(weights) - 1e-9
        reach = np.quantile(squared, share, axis=1, weights=weights, method="inverted_cdf")
        width = np.average(np.sqrt(reach), weights=weights)
        if not width:
            width = math.sqrt(squared[squared > 0].min(initial=np.inf)) / 2
        if self.kernel == "gaussian":  # with the variance of the flat kernel
            width /= math.sqrt(min(points.survey.columns, 7) + 2)
        if width < np.inf:
            return float(width)
        return float(points.survey.values.largest or 1)  # all the rows are equal

    def _seeds(self, points: Points, sample: LocalPoints, width: float) -> Array:
        """One for each occupied bin, of the bandwidth's size: the fullest, if they are many."""
        if points.survey.columns <= _FEW_COLUMNS:
            cells, weights = weigh_cells(points, width, centred=True)
            seeds = cells * width
        else:  # where the middle of a bin may be beyond the reach of all its rows
            weighted = sample.masses > 0
            rows = sample.rows[weighted]
            firsts, codes = distinct(cells_of(rows, width, centred=True))
            seeds = rows[firsts].astype(np.float64)
            weights = np.bincount(codes, sample.masses[weighted])
        most = min(_MOST_SEEDS, 2**14 // points.survey.columns + 500)
        fullest = np.argsort(-weights, kind="stable")
        if len(fullest) > most:  # of the rest, those that no fuller bin is near enough to stand for
            kept, rest = fullest[:most], fullest[most:]
            _, squared = Centroids(seeds[kept]).nearest(seeds[rest])
            far = rest[squared > 4 * width**2]
            fullest = np.append(kept, far[:most])
        if self.min_bin_freq > 1:
            fullest = fullest[weights[fullest] >= self.min_bin_freq]
        if not len(fullest):
            raise InputError(f"No bin has min_bin_freq={self.min_bin_freq} rows. Lower it.")
        return seeds[fullest]

    def _climb(self, step: _Climb, seeds: Array, width: float) -> tuple[Array, Array, int]:
        """The peaks, the weight around each, and the passes. A pass moves all that still do."""
        peaks = seeds.copy()
        mass = np.zeros(len(seeds))
        moving = np.arange(len(seeds))
        passes = 0
        while len(moving) and passes < self.max_iter:
            passes += 1
            progress.report("Mean shift", passes, note=f"{len(moving):,} seeds moving")
            before = peaks[moving]
            peaks[moving], mass[moving] = step(before)
            moving = moving[row_by_row(peaks[moving], before) > (_ARRIVED * width) ** 2]
        return peaks, mass, passes


def _step(points: Points, strength: Callable[[Array], Array], seeds: Array) -> tuple[Array, Array]:
    pull = Pull(seeds, strength)
    pulls = points.reduce(pull)
    return pull.moved(pulls), pulls.mass


def _tree_step(sample: LocalPoints, width: float) -> _Climb:
    origin = sample.rows[0].astype(np.float64)
    terms = np.column_stack([sample.masses, (sample.rows - origin) * sample.masses[:, None]])
    balls = Balls(sample.rows, terms)

    def step(seeds: Array) -> tuple[Array, Array]:
        mass, sums = np.hsplit(balls.sums(seeds, width * width), [1])
        means = origin + sums / np.where(mass > 0, mass, 1)
        return np.where(mass > 0, means, seeds), mass[:, 0]

    return step


def _highest(peaks: Array, mass: Array, radius: float) -> Array:
    """The peaks that have no higher one within `radius`, highest first."""
    order = np.lexsort((*peaks.T[::-1], _rounded(mass)))[::-1]
    return take_in_order(peaks[order], radius, len(peaks))


def _rounded(mass: Array) -> Array:
    """To float32's digits, so that the order of a sum breaks no tie; but of any size."""
    digits, exponents = np.frexp(mass)
    return np.ldexp(digits.astype(np.float32).astype(np.float64), exponents)


def _flat(limit: float, squared: Array) -> Array:
    return (squared <= limit).astype(np.float64)


def _gaussian(variance: float, squared: Array) -> Array:
    exponents = squared / (-2 * variance)
    return np.exp(exponents.clip(-40)) * (exponents > -40)
