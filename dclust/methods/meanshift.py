"""Mean shift (Comaniciu and Meer 2002): seeds climb the density, and its peaks are the centres."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.local_points import LocalPoints, nearby
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.distances import Targets, row_by_row
from dclust.limits import LARGEST_VALUE
from dclust.methods import checks
from dclust.methods.coreset import plain_sample
from dclust.methods.fitted import Centroids, Fit
from dclust.methods.independent_set import take_in_order
from dclust.methods.soft import Pull
from dclust.methods.trimmed import Trimmed
from dclust.stats.cells import cells_of, distinct, weigh_cells

_KERNELS = ("flat", "gaussian")
_MOST_SEEDS = 10_000
_SAMPLE_ROWS = 20_000
_ARRIVED = 1e-3
"""Of the bandwidth, as in scikit-learn."""


@dataclass(frozen=True)
class MeanShiftMethod:
    """The fields are the parameters of `dclust.MeanShift`."""

    bandwidth: float | None = None
    kernel: str = "flat"
    quantile: float = 0.3
    min_bin_freq: int = 1
    cluster_all: bool = True
    max_iter: int = 300

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            checks.number("bandwidth", self.bandwidth, most=1e3 * LARGEST_VALUE)
        checks.one_of("kernel", self.kernel, _KERNELS)
        checks.number("quantile", self.quantile, most=1)
        checks.whole("min_bin_freq", self.min_bin_freq, 1)
        checks.one_of("cluster_all", self.cluster_all, (True, False))
        checks.whole("max_iter", self.max_iter, 1)

    def fit(self, points: Points, chance: Chance) -> Fit:
        width = float(self.bandwidth or self._estimate(points, chance))
        sample = plain_sample(points, _SAMPLE_ROWS, 100, chance.of("sample"))
        seeds = self._seeds(points, sample, width)
        if points.survey.rows > _SAMPLE_ROWS:
            # Most seeds end at the same few peaks, which a sample finds at a fraction of the cost.
            seeds, mass, _ = self._climb(sample, seeds, width)
            seeds = _highest(seeds, mass, width / 4)
        peaks, mass, iterations = self._climb(nearby(points, len(seeds)), seeds, width)
        if not mass.any():
            raise InputError(f"No row is within the bandwidth, {width:g}, of a seed. Raise it.")
        centers = _highest(peaks[mass > 0], mass[mass > 0], width)
        model = Centroids(centers) if self.cluster_all else Trimmed(centers, width * width)
        return Fit(model, iterations, findings={"bandwidth": width})

    def _estimate(self, points: Points, chance: Chance) -> float:
        """The mean distance within which a row has `quantile` of the others, as scikit-learn's."""
        sample = plain_sample(points, 2000, 1, chance.of("bandwidth"))
        squared, weights = Targets(sample.rows).squared_distances(sample.rows), sample.masses
        share = max(1, int(self.quantile * len(weights))) / len(weights) - 1e-9
        reach = np.quantile(squared, share, axis=1, weights=weights, method="inverted_cdf")
        width = np.average(np.sqrt(reach), weights=weights)
        width = width or math.sqrt(squared[squared > 0].min(initial=np.inf)) / 2
        if self.kernel == "gaussian":  # with the variance of the flat kernel
            width /= math.sqrt(min(points.survey.columns, 7) + 2)
        return float(width if width < np.inf else points.survey.values.largest or 1)

    def _seeds(self, points: Points, sample: LocalPoints, width: float) -> Array:
        """One for each occupied bin, of the bandwidth's size: the fullest, if they are many."""
        if points.survey.columns <= 4:
            cells, weights = weigh_cells(points, width, centred=True)
            seeds = cells * width
        else:  # where the middle of a bin may be beyond the reach of all its rows
            rows, mass = sample.rows[sample.masses > 0], sample.masses[sample.masses > 0]
            firsts, codes = distinct(cells_of(rows, width, centred=True))
            seeds, weights = rows[firsts].astype(np.float64), np.bincount(codes, mass)
        most = min(_MOST_SEEDS, 2**14 // points.survey.columns + 500)
        fullest = np.argsort(-weights, kind="stable")[:most]
        if self.min_bin_freq > 1:
            fullest = fullest[weights[fullest] >= self.min_bin_freq]
        if not len(fullest):
            raise InputError(f"No bin has min_bin_freq={self.min_bin_freq} rows. Lower it.")
        return seeds[fullest]

    def _climb(self, points: Points, seeds: Array, width: float) -> tuple[Array, Array, int]:
        """The peaks, the weight around each, and the passes. A pass moves all that still do."""
        strength = partial(_flat if self.kernel == "flat" else _gaussian, width * width)
        peaks, mass, moving, passes = seeds.copy(), np.zeros(len(seeds)), np.arange(len(seeds)), 0
        while len(moving) and passes < self.max_iter:
            progress.report(
                "Mean shift", passes := passes + 1, note=f"{len(moving):,} seeds moving"
            )
            pulls = points.reduce(pull := Pull(peaks[moving], strength))
            peaks[moving], mass[moving] = pull.moved(pulls), pulls.mass
            moving = moving[row_by_row(peaks[moving], pull.centers) > (_ARRIVED * width) ** 2]
        return peaks, mass, passes


def _highest(peaks: Array, mass: Array, radius: float) -> Array:
    """The peaks that have no higher one within `radius`, highest first."""
    order = np.lexsort((*peaks.T[::-1], mass.astype(np.float32)))[::-1]
    return take_in_order(peaks[order], radius, len(peaks))


def _flat(limit: float, squared: Array) -> Array:
    return (squared <= limit).astype(np.float64)


def _gaussian(variance: float, squared: Array) -> Array:
    exponents = squared / (-2 * variance)
    return np.exp(exponents.clip(-40)) * (exponents > -40)
