"""The weight in each occupied cell of a grid."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import MOST_CELLS

_FARTHEST = 2**52


@dataclass(frozen=True)
class CellCounts:
    """The occupied `cells`, as rising rows of integers, and their `counts` in a unit of weight."""

    cells: Array
    counts: Array

    @classmethod
    def of(cls, cells: Array, counts: Array) -> "CellCounts":
        firsts, codes = distinct(cells)
        if len(firsts) > MOST_CELLS:
            raise InputError(f"Over {MOST_CELLS:,} cells of the grid have rows. Make them larger.")
        totals = np.zeros(len(firsts), np.int64)
        np.add.at(totals, codes, counts)
        return cls(cells[firsts], totals)

    def merge(self, other: "CellCounts") -> "CellCounts":
        return CellCounts.of(
            np.vstack([self.cells, other.cells]), np.append(self.counts, other.counts)
        )


def cells_of(rows: Array, size: float, centred: bool = False) -> Array:
    """Each row's cell. Cell n starts at n times `size`, or is `centred` there."""
    with np.errstate(over="ignore"):
        scaled = np.divide(rows, size, dtype=np.float64)
    rounded = np.rint if centred else np.floor
    return rounded(scaled).clip(-_FARTHEST, _FARTHEST).astype(np.int64)


def weigh_cells(points: Points, size: float, centred: bool = False) -> tuple[Array, Array]:
    """The cells that have weight, and their weights."""
    if points.survey.values.largest > size * _FARTHEST:
        raise InputError(f"Cells of {size:g} are too small for values of this size.")
    unit = points.survey.weight_unit
    found = points.reduce(partial(_count, size, centred, unit))
    weighted = found.counts > 0
    return found.cells[weighted], found.counts[weighted] * unit


def distinct(cells: Array) -> tuple[Array, Array]:
    """An index of each distinct row, in rising order, and which of those each row is."""
    codes = np.zeros(len(cells), np.int64)
    room = 1  # every code is under this
    for column in cells.T:
        values = column - column.min(initial=_FARTHEST)
        span = int(values.max(initial=0)) + 1
        if room * span >= 2**63:
            codes = np.unique(codes, return_inverse=True)[1]
            values = np.unique(values, return_inverse=True)[1]
            room = span = len(cells)
        codes = codes * span + values
        room *= span
    if room <= 4 * len(cells):  # a table is quicker than a sort
        holder = np.full(room, -1)
        holder[codes] = np.arange(len(cells))
        return holder[holder >= 0], (np.cumsum(holder >= 0) - 1)[codes]
    _, firsts, which = np.unique(codes, return_index=True, return_inverse=True)
    return firsts, which


def _count(size: float, centred: bool, unit: float, block: Block) -> CellCounts:
    return CellCounts.of(cells_of(block.rows, size, centred), block.whole_weights(unit))
