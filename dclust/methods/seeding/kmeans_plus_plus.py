"""Greedy k-means++ (Arthur and Vassilvitskii 2007) on weighted rows in memory."""

from collections.abc import Callable

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.ties import coarsened


def kmeans_plus_plus(
    rows: Array,
    weights: Array,
    k: int,
    random: RandomStream,
    cap: Callable[[Array], float] | None = None,
) -> Array:
    """`k` of the rows, or as many as are distinct. Each is the best of a few drawn by error.

    `cap` gives, from the squared distances so far, the most that any should count for.
    """
    targets = Targets(rows)
    trials = 2 + int(0.7 * k.bit_length())  # about 2 + ln k
    chosen = list(random.of(0).choose(weights, 1))
    squared = targets.squared_distances(rows[chosen])[0]
    while len(chosen) < k and (squared * weights).any():
        counted = np.minimum(squared, cap(squared) or np.inf) if cap else squared
        tried = random.of(len(chosen)).choose(counted * weights, trials)
        outcomes = targets.squared_distances(rows[tried])
        best = coarsened((np.minimum(outcomes, counted) * weights).sum(axis=1)).argmin()
        chosen.append(tried[best])
        squared = np.minimum(squared, outcomes[best])
    return rows[chosen].astype(np.float64)
