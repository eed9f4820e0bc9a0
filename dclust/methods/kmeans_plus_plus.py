"""Greedy k-means++ (Arthur and Vassilvitskii 2007) on weighted rows in memory."""

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.distances import Targets


def kmeans_plus_plus(rows: Array, weights: Array, k: int, chance: Chance) -> Array:
    """`k` of the rows, or as many as are distinct. Each is the best of a few drawn by error."""
    targets = Targets(rows)
    trials = 2 + int(0.7 * k.bit_length())  # about 2 + ln k
    chosen = list(chance.of(0).choose(weights, 1))
    errors = targets.squared_distances(rows[chosen])[0] * weights
    while len(chosen) < k and errors.any():
        tried = chance.of(len(chosen)).choose(errors, trials)
        outcomes = targets.squared_distances(rows[tried]) * weights
        np.minimum(outcomes, errors, out=outcomes)
        best = outcomes.sum(axis=1).argmin()
        chosen.append(tried[best])
        errors = outcomes[best]
    return rows[chosen].astype(np.float64)
