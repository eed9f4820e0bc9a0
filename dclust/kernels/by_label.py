"""For each label: its count, its lowest keys, and its distance from some points."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.distances import Targets


@kernel
def _count_labels(labels: Array, counts: Array) -> None:
    for label in labels:
        counts[label] += 1


def count_labels(labels: Array, k: int) -> Array:
    """`numpy.bincount`, without its copy of the labels and its hold on the GIL."""
    counts = np.zeros(k, np.int64)
    _count_labels(frozen(labels.view(np.uint32)), counts)
    return counts


@subroutine
def _after(keys: Array, ties: Array, a: int, b: int) -> bool:
    return bool(keys[a] > keys[b] or (keys[a] == keys[b] and ties[a] > ties[b]))


@kernel
def _keep_few(
    keys: Array, ties: Array, labels: Array, starts: Array, bars: Array, heaps: Array
) -> None:
    """Each label has a heap with its highest key on top. A free slot is -1, and above any key."""
    for row in range(len(keys)):
        label = labels[row]
        if not keys[row] <= bars[label] or keys[row] == np.inf:
            continue
        heap, at = heaps[starts[label] : starts[label + 1]], 0
        if heap[0] >= 0 and _after(keys, ties, row, heap[0]):
            continue
        while 2 * at + 1 < len(heap):
            child = 2 * at + 1
            if child + 1 < len(heap) and heap[child] >= 0:  # noqa: SIM102
                if heap[child + 1] < 0 or _after(keys, ties, heap[child + 1], heap[child]):
                    child += 1
            if heap[child] >= 0 and _after(keys, ties, row, heap[child]):
                break
            heap[at] = heap[child]
            at = child
        heap[at] = row
        bars[label] = keys[heap[0]] if heap[0] >= 0 else np.inf


def few_by_label(keys: Array, ties: Array, labels: Array, k: int, quota: int | Array) -> Array:
    """The rows with each label's `quota` lowest finite keys. `ties` orders equal ones."""
    labels = frozen(labels, np.uint32)
    starts = np.cumsum([0, *np.minimum(count_labels(labels, k), quota)])
    heaps = np.full(starts[-1], -1)
    _keep_few(frozen(keys), frozen(ties, np.int64), labels, starts, np.full(k, np.inf), heaps)
    return np.sort(heaps[heaps >= 0])


@kernel
def _add_roots(squared: Array, labels: Array, weights: Array, sums: Array) -> None:
    for row in range(len(squared)):
        source, target, weight = squared[row], sums[labels[row]], weights[row]
        for column in range(len(target)):
            target[column] += weight * np.sqrt(source[column])


def distance_sums(rows: Array, labels: Array, weights: Array, k: int, points: Array) -> Array:
    """Labels by points: the weighted sum of distances from the point to that label's rows."""
    targets, sums = Targets(points), np.zeros((k, len(points)))
    labels, weights = frozen(labels, np.uint32), frozen(weights, np.float64)
    for batch in targets.batches(len(rows)):
        squared = frozen(targets.squared_distances(rows[batch]))
        _add_roots(squared, labels[batch], weights[batch], sums)
    return sums
