"""Distances from sparse rows to sparse centres, and labels that equal those of dense rows.

A squared distance is |x|² + |c|² - 2 x·c, which takes time only for the row's own values. With n
values in the two, it is within 4 (n + 4) 2^-53 (|x|² + |c|²) of the distance that defines a label.
Where that leaves a label in doubt, or the terms all but cancel, the defining sum is worked out. It
need only visit the columns that either has, since the others add exactly 0.
"""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.chosen import Chosen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.sparse_index import Dots, Entries, SparseIndex, all_dots, one_dot, two_least
from dclust.kernels.sparse_rows import SparseRows

_CANCELLED = 1e-4
_UNDERFLOW = 1e-300


@subroutine
def _defined(rows: Entries, row: int, centers: Entries, center: int) -> float:
    a, a_end = rows.starts[row], rows.starts[row + 1]
    b, b_end = centers.starts[center], centers.starts[center + 1]
    total = 0.0
    while a < a_end or b < b_end:
        left = rows.columns[a] if a < a_end else 2**31
        right = centers.columns[b] if b < b_end else 2**31
        apart = np.float64(rows.values[a]) if left <= right else 0.0
        apart -= centers.values[b] if right <= left else 0.0
        total += apart * apart
        a += left <= right
        b += right <= left
    return total


@subroutine
def _squared(
    rows: Entries, row: int, index: SparseIndex, center: int, dot: float, norm: float
) -> float:
    sizes = norm + index.norms[center]
    squared = sizes - 2 * dot
    return squared if squared > _CANCELLED * sizes else _defined(rows, row, index.centers, center)


@subroutine
def _slack(rows: Entries, row: int, index: SparseIndex) -> float:
    return 4 * (index.longest + rows.starts[row + 1] - rows.starts[row] + 4) * 2.0**-53


@kernel
def _nearest(rows: Entries, index: SparseIndex, work: Dots, out: Chosen) -> None:
    for row in range(len(out.labels)):
        norm = all_dots(rows, row, index, work)
        best, second, label = two_least(work.dots, work.norms)
        # A centre at the squared distance D has |c|² <= 2 |x|² + 2 D.
        bar = best + 8 * _slack(rows, row, index) * (2 * norm + abs(best)) + _UNDERFLOW
        if second <= bar:
            least = np.inf
            for center in range(len(index.norms)):
                if index.norms[center] - 2 * work.dots[center] <= bar:
                    squared = _defined(rows, row, index.centers, center)
                    if squared < least:
                        least, label = squared, center
        out.labels[row] = label
        out.squared[row] = _squared(rows, row, index, label, work.dots[label], norm)
        out.runner_up[row] = max(norm + second, out.squared[row])


def nearest(rows: SparseRows, centers: SparseRows) -> Chosen:
    out = Chosen(np.empty(len(rows), np.uint32), np.empty(len(rows)), np.empty(len(rows)))
    _nearest(rows.entries, centers.index, Dots.of(centers.index), out)
    return out


@kernel
def _to_own_center(rows: Entries, index: SparseIndex, labels: Array, out: Array) -> None:
    for row in range(len(out)):
        dot, norm = one_dot(rows, row, index, labels[row])
        out[row] = _squared(rows, row, index, labels[row], dot, norm)


def to_own_center(rows: SparseRows, centers: SparseRows, labels: Array) -> Array:
    out = np.empty(len(rows))
    _to_own_center(rows.entries, centers.index, frozen(labels, np.uint32), out)
    return out


@kernel
def _row_by_row(first: Entries, second: Entries, out: Array) -> None:
    for row in range(len(out)):
        out[row] = _defined(first, row, second, row)


def row_by_row(first: SparseRows, second: SparseRows) -> Array:
    out = np.empty(len(first))
    _row_by_row(first.entries, second.astype(np.float64).entries, out)
    return out


@kernel
def _to_all(rows: Entries, index: SparseIndex, work: Dots, out: Array) -> None:
    for row in range(len(out)):
        norm = all_dots(rows, row, index, work)
        for center in range(out.shape[1]):
            out[row, center] = _squared(rows, row, index, center, work.dots[center], norm)


def to_all(rows: SparseRows, targets: SparseRows) -> Array:
    """Squared distances, rows by targets."""
    out = np.empty((len(rows), len(targets)))
    _to_all(rows.entries, targets.index, Dots.of(targets.index), out)
    return out


@kernel
def _descend(
    rows: Entries, children: Array, routers: SparseIndex, nodes: Array, squared: Array
) -> None:
    for row in range(len(nodes)):
        node = nodes[row]
        while children[node]:
            left = np.int64(children[node]).item()
            left_dot, norm = one_dot(rows, row, routers, left)
            right_dot, _ = one_dot(rows, row, routers, left + 1)
            to_left = _squared(rows, row, routers, left, left_dot, norm)
            to_right = _squared(rows, row, routers, left + 1, right_dot, norm)
            sizes = 2 * norm + routers.norms[left] + routers.norms[left + 1]
            if abs(to_left - to_right) <= _slack(rows, row, routers) * sizes + _UNDERFLOW:
                to_left = _defined(rows, row, routers.centers, left)
                to_right = _defined(rows, row, routers.centers, left + 1)
            node = np.uint32(left + (to_right < to_left))
            squared[row] = min(to_left, to_right)
        nodes[row] = node


def descend(
    rows: SparseRows, children: Array, routers: SparseRows, nodes: Array, squared: Array
) -> None:
    """As the kernel of `descent.py`."""
    _descend(rows.entries, children, routers.index, nodes, squared)
