"""The count and the lowest key of each label."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel


@kernel
def _lowest_by_label(keys: Array, labels: Array, lowest: Array, where: Array) -> None:
    for row in range(len(keys)):
        if keys[row] < lowest[labels[row]]:
            lowest[labels[row]], where[labels[row]] = keys[row], row


def lowest_by_label(keys: Array, labels: Array, k: int) -> tuple[Array, Array]:
    """Each label's lowest key, and the first row that has it."""
    lowest, where = np.full(k, np.inf), np.zeros(k, np.int64)
    _lowest_by_label(frozen(keys), frozen(labels, np.uint32), lowest, where)
    return lowest, where


@kernel
def _count_labels(labels: Array, counts: Array) -> None:
    for label in labels:
        counts[label] += 1


def count_labels(labels: Array, k: int) -> Array:
    """`numpy.bincount`, without its copy of the labels and its hold on the GIL."""
    counts = np.zeros(k, np.int64)
    _count_labels(frozen(labels.view(np.uint32)), counts)
    return counts
