"""The stability of the k-means fits that a choice of k compares."""

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.scouting import restarted
from dclust.methods.resampling import best_overlaps
from dclust.stats.row_sample import few_rows

_RESAMPLES = 8
_ROWS = 2000


class Resamples:
    """Bootstrap samples of some rows, each of which is fitted from seeds of its own."""

    def __init__(self, sample: LocalPoints, random: RandomStream) -> None:
        size = min(few_rows(_ROWS, sample.survey.columns), len(sample.rows))
        drawn = (random.of("rows", turn).choose(sample.masses, size) for turn in range(_RESAMPLES))
        self._resamples = [LocalPoints(sample.rows[rows]) for rows in drawn]
        self._random = random

    def stability(self, centers: Array) -> Array:
        """For each cluster, its mean Jaccard overlap with its best match in a resample's fit."""
        k = len(centers)
        overlaps = []
        for turn, resample in enumerate(self._resamples):
            again = restarted(resample, k, self._random.of(k, turn), overshoot=True).centers
            own = Centroids(centers).nearest(resample.rows)[0]
            other = Centroids(again).nearest(resample.rows)[0]
            overlaps.append(best_overlaps(own, other, k))
        return np.mean(overlaps, axis=0)
