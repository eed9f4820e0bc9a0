"""Exact sums by label of sparse rows: the limbs of `sums.py`, for only the cells that have any."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.compiler import kernel
from dclust.kernels.sparse_rows import SparseRows
from dclust.kernels.sums import Limbs, Sums


@dataclass
class SparseSums:
    """`cells` rise, and are each a label times `width` plus a column. `values` has their limbs.

    `masses` are sums of no columns, and so have each label's count and weight.
    """

    masses: Sums
    cells: Array
    values: Array
    width: int

    @classmethod
    def of(
        cls, rows: SparseRows, weights: Array | None, labels: Array, k: int, limbs: Limbs
    ) -> "SparseSums":
        masses = Sums.of(np.empty((len(rows), 0), rows.dtype), weights, labels, k, limbs)
        keys = np.repeat(labels.astype(np.int64) * rows.width, rows.lengths)
        keys += rows.columns
        keys, order = _sorted(keys, k * rows.width)
        places = np.empty(len(keys), np.uint32)
        cells = keys[: _number_cells(keys, places)].copy()
        by_value = None if weights is None else np.repeat(weights, rows.lengths)[order]
        values = Sums.of(rows.values[order, None], by_value, places, len(cells), limbs).values
        return cls(masses, cells, values, rows.width)

    @classmethod
    def zeros(cls, k: int, width: int, limbs: Limbs) -> "SparseSums":
        values = np.empty((0, limbs.depth, 1), np.int64)
        return cls(Sums.zeros(k, 0, limbs), np.empty(0, np.int64), values, width)

    @property
    def counts(self) -> Array:
        return self.masses.counts

    @property
    def nbytes(self) -> int:
        return self.cells.nbytes + self.values.nbytes

    def merge(self, other: "SparseSums") -> "SparseSums":
        room = len(self.cells) + len(other.cells)
        cells = np.empty(room, np.int64)
        values = np.empty((room, *self.values.shape[1:]), np.int64)
        count = _merge(self.cells, self.values, other.cells, other.values, cells, values)
        masses = self.masses.merge(other.masses.resized(len(self.counts)))
        return SparseSums(masses, cells[:count], values[:count], self.width)

    def add(
        self,
        rows: Any,
        weights: Array | None,
        chosen: Array,
        labels: Array,
        limbs: Limbs,
        sign: int = 1,
    ) -> None:
        """As `Sums.add`."""
        weights = None if weights is None else weights[chosen]
        part = SparseSums.of(rows[chosen], weights, labels, len(self.counts), limbs)
        masses = Sums(*(sign * each for each in part.masses))
        self.absorb(SparseSums(masses, part.cells, sign * part.values, self.width))

    def absorb(self, other: "SparseSums") -> None:
        """As `merge`, in place."""
        self.__dict__ = vars(self.merge(other))

    def resized(self, k: int) -> "SparseSums":
        """As `Sums.resized`."""
        held = slice(np.searchsorted(self.cells, k * self.width))
        return SparseSums(self.masses.resized(k), self.cells[held], self.values[held], self.width)

    def occupied(self) -> Array:
        return self.masses.occupied()

    def means(self, limbs: Limbs) -> tuple[SparseRows, Array]:
        """Each label's mean (NaN where it has no weight) and total weight."""
        _, mass = self.masses.means(limbs)
        firsts = np.arange(len(mass) + 1) * self.width
        starts = np.searchsorted(self.cells, firsts)
        values = self.masses.means_of_runs(self.values, starts, limbs)
        columns = self.cells - np.repeat(firsts[:-1], np.diff(starts))
        means = SparseRows(starts, columns, values, self.width).without_zeros()
        return means.with_nan_rows(~self.occupied()), mass


def sums_by_label(rows: Array, weights: Array | None, labels: Array, k: int, limbs: Limbs) -> Any:
    """`Sums`, or `SparseSums` if the rows are sparse."""
    if isinstance(rows, SparseRows):
        return SparseSums.of(rows, weights, labels, k, limbs)
    return Sums.of(rows, weights, labels, k, limbs)


def _sorted(keys: Array, limit: int) -> tuple[Array, Array]:
    """Keys under `limit`, which are spent, in rising order; and where each was."""
    bits = len(keys).bit_length()
    if limit.bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    keys <<= bits  # with its place in it, since NumPy sorts five times as fast as it argsorts
    keys |= np.arange(len(keys))
    keys.sort()
    order = keys & (2**bits - 1)
    keys >>= bits
    return keys, order


@kernel
def _number_cells(keys: Array, places: Array) -> int:
    """Move the distinct ones of rising keys to the front, and give each key its place there."""
    count, last = 0, -1
    for at in range(len(keys)):
        count += keys[at] != last
        last = keys[count - 1] = keys[at]
        places[at] = count - 1
    return count


@kernel
def _merge(
    first: Array, first_values: Array, second: Array, second_values: Array, cells: Array,
    values: Array,
) -> int:  # fmt: skip
    """A cell whose limbs come to 0 is left out. Returns how many are left."""
    a = b = count = 0
    while a < len(first) or b < len(second):
        left = first[a] if a < len(first) else 2**62
        right = second[b] if b < len(second) else 2**62
        cells[count] = min(left, right)
        digits = 0
        for limb in range(values.shape[1]):
            total = first_values[a, limb, 0] if left <= right else 0
            total += second_values[b, limb, 0] if right <= left else 0
            values[count, limb, 0] = total
            digits |= total
        count += digits != 0
        a += left <= right
        b += right <= left
    return count
