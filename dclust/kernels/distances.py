"""The distance that defines a label.

It is the sum of squared differences in float64, in column order, without fused
multiply-add, so it is the same number on every CPU.
"""

from functools import cached_property

import numpy as np
from llvmlite import ir

from dclust.kernels import sparse_distances
from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.sparse_rows import SparseRows, is_sparse
from dclust.kernels.vectors import F64, Buffer, Code, Value, generated, prefetch_row

BUNDLE = 32
"""Targets measured side by side, one to a vector lane, which keeps the column order."""


@subroutine
def squared_distance(rows: Array, row: int, centers: Array, center: int) -> float:
    total = 0.0
    for column in range(rows.shape[1]):
        apart = np.float64(rows[row, column]) - centers[center, column]
        total += apart * apart
    return total


@kernel
def _to_own_center(rows: Array, centers: Array, labels: Array, out: Array) -> None:
    for row in range(len(rows)):
        if rows.shape[1] >= 16:
            prefetch_row(rows, min(row + 8, len(rows) - 1))
        out[row] = squared_distance(rows, row, centers, labels[row])


def to_own_center(rows: Array, centers: Array, labels: Array) -> Array:
    """Each row's squared distance to the centre that its label names."""
    if is_sparse(rows, centers):
        return sparse_distances.to_own_center(SparseRows.of(rows), SparseRows.of(centers), labels)
    out = np.empty(len(rows))
    _to_own_center(frozen(rows), frozen(centers, np.float64), frozen(labels, np.uint32), out)
    return out


@kernel
def _by_every_distance(rows: Array, centers: Array, labels: Array, least: Array) -> None:
    for row in range(len(rows)):
        labels[row], least[row] = 0, np.inf
        for center in range(len(centers)):
            squared = squared_distance(rows, row, centers, center)
            if squared < least[row]:
                labels[row], least[row] = center, squared


def nearest_of_few(rows: Array, centers: Array) -> tuple[Array, Array]:
    """Labels and squared distances by the definition itself, which takes no time to set up."""
    labels, least = np.empty(len(rows), np.uint32), np.empty(len(rows))
    _by_every_distance(frozen(rows), frozen(centers, np.float64), labels, least)
    return labels, least


def row_by_row(first: Array, second: Array) -> Array:
    """The squared distance between each row of `first` and the same row of `second`."""
    if is_sparse(first, second):
        return sparse_distances.row_by_row(SparseRows.of(first), SparseRows.of(second))
    return to_own_center(first, second, np.arange(len(first), dtype=np.uint32))


@generated()
def to_bundle(
    code: Code, rows: Buffer, row: Value, bundles: Buffer, bundle: Value, out: Buffer, slot: Value
) -> None:
    """out[slot, bundle] = the squared distances from a row to the targets of a bundle."""
    b = code.ir
    total = code.variable(ir.VectorType(F64, BUNDLE)(0.0))
    with code.loop(0, rows.shape[1]) as column:
        single = code.convert(code.load(rows.at(row, column), 1), F64)
        x = code.shuffle(single, single, [0] * BUNDLE)
        apart = b.fsub(x, code.load(bundles.at(bundle, column), BUNDLE))
        b.store(b.fadd(b.load(total), b.fmul(apart, apart)), total)
    code.store(b.load(total), out.at(slot, bundle))


@kernel
def _to_bundles(rows: Array, bundles: Array, out: Array) -> None:
    for first in range(0, len(rows), 64):
        for bundle in range(len(bundles)):
            for row in range(first, min(first + 64, len(rows))):
                to_bundle(rows, row, bundles, bundle, out, row)


@kernel
def _roots(rows: Array, bundles: Array, work: Array, squared: Array, out: Array) -> None:
    """`squared` is `work`, with a line for each row."""
    for first in range(0, len(rows), len(work)):
        count = min(len(work), len(rows) - first)
        for bundle in range(len(bundles)):
            for row in range(count):
                to_bundle(rows, first + row, bundles, bundle, work, row)
        for row in range(count):
            source, target = squared[row], out[first + row]
            for index in range(len(target)):
                target[index] = np.sqrt(source[index])


class Targets:
    """Points laid out for measuring rows against every one. They must not change meanwhile."""

    def __init__(self, points: Array) -> None:
        self._points = points
        self._count = len(points)

    @cached_property
    def _bundles(self) -> Array:
        points = self._points
        columns = points.shape[1]
        bundles = -(-self._count // BUNDLE)
        laid_out = aligned((bundles, columns, BUNDLE), np.float64)
        by_target = laid_out.transpose(0, 2, 1)
        full, rest = divmod(self._count, BUNDLE)
        by_target[:full] = points[: full * BUNDLE].reshape(full, BUNDLE, columns)
        by_target[full:, :rest] = points[full * BUNDLE :]
        by_target[full:, rest:] = 0
        return laid_out

    @cached_property
    def _sparse(self) -> SparseRows:
        return SparseRows.of(self._points)

    def squared_distances(self, rows: Array) -> Array:
        """A rows-by-targets matrix. Use `batches` when both are many."""
        if is_sparse(rows, self._points):
            return sparse_distances.to_all(SparseRows.of(rows), self._sparse)
        out = np.empty((len(rows), len(self._bundles), BUNDLE))
        _to_bundles(frozen(rows), self._bundles, out)
        return out.reshape(len(rows), len(self._bundles) * BUNDLE)[:, : self._count]

    def distances(self, rows: Array) -> Array:
        """The roots of `squared_distances`."""
        if is_sparse(rows, self._points):
            return np.sqrt(self.squared_distances(rows))
        out = np.empty((len(rows), self._count))
        work = np.empty((min(64, len(rows) + 1), len(self._bundles), BUNDLE))
        _roots(frozen(rows), self._bundles, work, work.reshape(len(work), -1), out)
        return out

    def batches(self, rows: int) -> list[slice]:
        """Runs of rows whose matrices take about 2 MB each."""
        step = max(8, 2**18 // max(self._count, BUNDLE))
        return [slice(start, start + step) for start in range(0, rows, step)]
