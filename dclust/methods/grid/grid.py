"""Grid clustering: dense cells that touch, even at a corner, are a cluster; the rest is noise."""

import math
from dataclasses import dataclass
from typing import Annotated

import numpy as np

from dclust.bounds import Positive
from dclust.engine.blocks import Labels
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.base import Method
from dclust.methods.checks import are_labelled, require_few
from dclust.methods.connected import connected_parts
from dclust.methods.findings import Estimate
from dclust.methods.models import NOISE, Model
from dclust.methods.result import FitResult
from dclust.spelling import option
from dclust.stats.cells import cells_of, distinct, weigh_cells
from dclust.stats.row_sample import draw

_MOST_COLUMNS = 10
_MOST_PAIRS = 3 * 10**7
_SAMPLE_ROWS = 100_000
_DENSE = 0.4
"""By default a cell is dense with this share of the weight of a typical row's cell."""


@dataclass(frozen=True)
class DenseCells(Model, kind="cells"):
    """A row takes the label of its cell, and is noise if that is not one of `cells`."""

    size: float
    cells: Array
    labels: Array

    @property
    def k(self) -> int:
        return int(self.labels.max(initial=NOISE)) + 1

    def assign(self, rows: Array) -> Labels:
        firsts, codes = distinct(np.vstack([self.cells, cells_of(rows, self.size)]))
        labels = np.full(len(firsts), NOISE, np.int32)
        labels[codes[: len(self.cells)]] = self.labels
        return Labels(labels[codes[len(self.cells) :]])

    def is_sound(self, columns: int) -> bool:
        return self.size > 0 and are_labelled(self.cells, self.labels, columns)


@dataclass(frozen=True)
class GridMethod(Method):
    """The fields are the parameters of `dclust.GridClustering`."""

    has_uneven_clusters = True
    goes_by_density = True
    against_noise = "Lower min_samples, or widen the reach."

    cell_size: Annotated[float | None, Positive()] = None
    min_samples: Annotated[float | None, Positive()] = None

    def fit(self, points: Points, random: RandomStream) -> FitResult[DenseCells]:
        columns = points.survey.columns
        if columns > _MOST_COLUMNS:
            raise InputError(
                f"A grid takes up to {_MOST_COLUMNS} columns, not {columns:,}. "
                f"Try {option('pca', 3)}."
            )
        size = float(self.cell_size or _cell_size(points, random))
        cells, weights = weigh_cells(points, size)
        enough = float(self.min_samples or _DENSE * _typical(weights))
        cells = cells[weights >= enough]
        k, labels = _touching(cells)
        require_few(k, "Raise cell_size or min_samples.")
        findings = [
            Estimate("cell_size", size, shown=True),
            Estimate("min_samples", enough, shown=True),
        ]
        return FitResult(DenseCells(size, cells, labels), findings=findings)


def _typical(weights: Array) -> float:
    """The weight of the median row's cell."""
    rising = np.sort(weights)
    return float(rising[np.searchsorted(np.cumsum(rising), rising.sum() / 2)])


def _cell_size(points: Points, random: RandomStream) -> float:
    """The least at which a typical cell has enough rows of a sample to tell dense from sparse."""
    rows = draw(points, _SAMPLE_ROWS, random).rows
    wanted = max(3, math.sqrt(len(rows)) / 6)
    if rows.shape[1] == 1:  # on a line, one sparse cell cuts a cluster in two
        wanted *= 4
    low, high = np.quantile(rows, [0.01, 0.99], axis=0)
    size = float((high - low).max() or np.ptp(rows, axis=0).max() or np.abs(rows).max() or 1)
    for _ in range(50):
        smaller = 0.87 * size
        counts = np.bincount(distinct(cells_of(rows, smaller))[1])
        if _typical(counts) < wanted:
            break
        size = smaller
    return size


def _touching(cells: Array) -> tuple[int, Array]:
    from scipy.spatial import KDTree

    if not len(cells):
        return 0, np.empty(0, np.int64)
    tree = KDTree(cells)
    some = cells[:: math.ceil(len(cells) / 1000)]
    mean_neighbours = tree.query_ball_point(some, 1, np.inf, return_length=True).mean()
    if mean_neighbours * len(cells) > 2 * _MOST_PAIRS:
        raise InputError(f"Over {_MOST_PAIRS:,} pairs of dense cells touch. Raise cell_size.")
    pairs = tree.query_pairs(1, np.inf, output_type="ndarray")
    return connected_parts(len(cells), pairs)
