"""Each row's nearest centre, by whichever screen suits the shape. All give the same labels."""

import numpy as np

from dclust.kernels import sparse_distances
from dclust.kernels.assignment import labels_of
from dclust.kernels.buffers import Array
from dclust.kernels.distances import nearest_of_few, to_own_center
from dclust.kernels.integer_screen import IntegerScreen
from dclust.kernels.panel import pack
from dclust.kernels.sparse_rows import SparseRows, is_sparse

_FEW_TERMS = 2**15
"""Up to this many rows by centres by columns, packing the centres takes longer than it saves."""

# The integer screen pays from about these sizes on.
_LEAST_ROWS = 256
_LEAST_CENTERS = 128
_LEAST_COLUMNS = 32
_LEAST_VALUES = 2**15


def nearest_labels(rows: Array, centers: Array) -> Array:
    k, columns = centers.shape
    if is_sparse(rows, centers) or len(rows) * centers.size <= _FEW_TERMS:
        return nearest(rows, centers)[0]
    is_large = k >= _LEAST_CENTERS and columns >= _LEAST_COLUMNS and centers.size >= _LEAST_VALUES
    if is_large and len(rows) >= _LEAST_ROWS:
        return _by_integers(rows, centers)
    return labels_of(rows, pack(centers, rows.dtype))


def nearest(rows: Array, centers: Array) -> tuple[Array, Array]:
    """The labels, and the squared distances."""
    if is_sparse(rows, centers):
        return sparse_distances.nearest(SparseRows.of(rows), SparseRows.of(centers))[:2]
    if len(rows) * centers.size <= _FEW_TERMS:
        return nearest_of_few(rows, centers)
    labels = nearest_labels(rows, centers)
    return labels, to_own_center(rows, centers, labels)


def _by_integers(rows: Array, centers: Array) -> Array:
    """The nearest by the rough distance, unless the next is too close to tell."""
    screen = IntegerScreen(centers, rows.dtype)
    found = screen.nearest(rows, 2)
    labels = found.labels[:, 0].copy()
    best, second = found.squared.T
    unsure = np.flatnonzero(~screen.centers.are_apart(best, second, found.norms))
    if len(unsure):
        labels[unsure] = labels_of(rows[unsure], pack(centers, rows.dtype))
    return labels
