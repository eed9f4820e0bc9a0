"""Whether the borders between clusters run through thin places, as those of real ones do."""

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets

_REACH = 0.15
"""A density is that within this part of the way between two centres."""


def fullest_border(sample: LocalPoints, centers: Array) -> float:
    """The highest density on a border, over that at the thinner of its two centres.

    Densities are taken along the line from a centre to the nearest other. Under 1, every such
    border lies in a valley. One Gaussian that is cut in two gives about 1.35.
    """
    targets = Targets(centers)
    squared = targets.squared_distances(sample.rows)
    labels = squared.argmin(axis=1)
    between = targets.squared_distances(centers)
    np.fill_diagonal(between, np.inf)
    fullest = 0.0
    for first, second in enumerate(between.argmin(axis=1)):
        own = (labels == first) | (labels == second)
        along = (squared[own, first] - squared[own, second]) / (2 * between[first, second]) + 0.5
        masses = sample.masses[own]
        start, border, end = (masses[np.abs(along - at) < _REACH].sum() for at in (0, 0.5, 1))
        if border:
            fullest = max(fullest, border / max(min(start, end), border / 10))
    return float(fullest)
