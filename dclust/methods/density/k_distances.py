"""DBSCAN's eps, from the knee of the k-distance curve (Ester et al. 1996)."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.kdtree import Tree, nearest_rows
from dclust.kernels.random_stream import RandomStream
from dclust.methods.findings import Curve
from dclust.stats.row_sample import draw
from dclust.wording import figure

_SAMPLE_ROWS = 2000
_MOST_DISTANCES = 2**21


@dataclass(frozen=True)
class _Nearest:
    """For each sampled row, the squared distances of the nearest rows, rising."""

    squared: Array

    def merge(self, other: "_Nearest") -> "_Nearest":
        both = np.sort(np.hstack([self.squared, other.squared]), axis=1)
        return _Nearest(both[:, : self.squared.shape[1]])


def k_distances(points: Points, k: int, random: RandomStream) -> Array:
    """For a sample of rows, rising: how far it is to the k-th nearest of all rows, itself first."""
    k = min(k, points.survey.weighted_rows)
    sample = draw(points, max(20, min(_SAMPLE_ROWS, _MOST_DISTANCES // k)), random).rows
    nearest = points.reduce(partial(_nearest, sample, k))
    return np.sort(np.sqrt(nearest.squared[:, -1]))


def knee(curve: Array) -> float:
    """Where the curve lies farthest under its chord. Its very end, an outlier's, is left out."""
    rising = curve[curve > 0]
    if not len(rising):
        return 0.0
    rising = rising[: len(rising) - len(rising) // 200]
    chord = np.linspace(rising[0], rising[-1], len(rising))
    middle = len(rising) // 2
    below = (chord - rising)[middle:]
    return float(rising[middle + below.argmax()])


def eps_for(curve: Array, columns: int) -> float:
    """A ball half as large again as the knee's. At the knee itself, thin clusters break up."""
    return float(knee(curve) * 1.5 ** (1 / columns))


def as_curve(distances: Array, k: int, eps: float) -> Curve:
    percentiles = np.percentile(distances, range(101)).tolist()
    return Curve(
        "k_distances",
        values=percentiles,
        heading="The choice of eps",
        explanation=f"eps = {figure(eps)}, the dashed line, is just past the knee of the "
        "k-distance curve.",
        title=f"Distance within which a row has {k} rows",
        x_title="Percentile of rows",
        level=eps,
        ceiling=max(percentiles[99], 3 * eps),  # the last may be an outlier's
    )


def _nearest(sample: Array, k: int, block: Block) -> _Nearest:
    rows = block.rows if block.weights is None else block.rows[block.weights > 0]
    if not len(rows):
        return _Nearest(np.full((len(sample), k), np.inf))
    return _Nearest(nearest_rows(Tree.of(rows), sample, k)[0])
