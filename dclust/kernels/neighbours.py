"""The centres near each centre, and what a row would pay to go to one of them."""

import numpy as np

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.distances import BUNDLE, Targets, to_bundle
from dclust.kernels.sparse_rows import is_sparse
from dclust.kernels.ties import coarsened


@kernel
def _keep_least(squared: Array, first: int, least: Array, others: Array) -> None:
    for row in range(len(squared)):
        for slot in range(len(least)):
            least[slot] = np.inf
        for other in range(squared.shape[1]):
            distance, slot = squared[row, other], len(least) - 1
            if distance < least[slot] and other != first + row:
                while slot and distance < least[slot - 1]:
                    least[slot], others[row, slot] = least[slot - 1], others[row, slot - 1]
                    slot -= 1
                least[slot], others[row, slot] = distance, other


def nearest_others(centers: Array, count: int = BUNDLE) -> Array:
    """For each of two or more centres, up to `count` of the others, nearest first."""
    targets, least = Targets(centers), np.empty(min(count, len(centers) - 1))
    others = np.empty((len(centers), len(least)), np.int64)
    for batch in targets.batches(len(centers)):
        squared = frozen(coarsened(targets.squared_distances(centers[batch])))
        _keep_least(squared, batch.start, least, others[batch])
    return others


@kernel
def _to_runner_up(
    rows: Array, by_label: Array, labels: Array, centers: Array, others: Array, bundle: Array,
    squared: Array, out: Array,
) -> None:  # fmt: skip
    loaded = -1
    for row in by_label:
        if labels[row] != loaded:
            loaded = labels[row]
            for lane in range(BUNDLE):
                other = others[loaded, min(lane, others.shape[1] - 1)]
                for column in range(rows.shape[1]):
                    bundle[0, column, lane] = centers[other, column]
        to_bundle(rows, row, bundle, 0, squared, 0)
        least = squared[0, 0, 0]
        for lane in range(1, BUNDLE):
            least = squared[0, 0, lane] if squared[0, 0, lane] < least else least
        out[row] = least


def to_runner_up(rows: Array, labels: Array, centers: Array, others: Array) -> Array:
    """Each row's squared distance to the nearest of its own centre's `others`."""
    if is_sparse(rows, centers):  # all centres take no longer than a few
        targets = Targets(centers)
        parts = (
            np.take_along_axis(targets.squared_distances(rows[batch]), others[labels[batch]], 1)
            for batch in targets.batches(len(rows))
        )
        return np.concatenate([part.min(axis=1) for part in parts])
    bundle, out = aligned((1, rows.shape[1], BUNDLE), np.float64), np.empty(len(rows))
    by_label = np.argsort(labels.astype(np.uint16), kind="stable")  # a radix sort, for speed only
    _to_runner_up(
        frozen(rows), by_label, frozen(labels, np.uint32), frozen(centers), frozen(others),
        bundle, aligned((1, 1, BUNDLE), np.float64), out,
    )  # fmt: skip
    return out
