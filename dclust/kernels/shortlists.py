"""Give each row to the nearest of the few centres on its shortlist, by the rough distance."""

from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.chosen import Chosen
from dclust.kernels.compiler import ZERO, kernel
from dclust.kernels.rough import RoughCenters, clear_ranks, place, rank, rough_distance


class Heirs(NamedTuple):
    """Anchor a stands for the centres `labels[starts[a]:starts[a + 1]]`, which are one or more."""

    starts: Array
    labels: Array

    @classmethod
    def of_pairs(cls, anchors: Array, labels: Array) -> "Heirs":
        """Each of `labels` is an heir of the anchor beside it. A pair may repeat."""
        anchors, labels = np.divmod(np.unique(anchors * 2**32 + labels), 2**32)
        starts = np.concatenate([[0], np.cumsum(np.bincount(anchors))])
        return cls(starts, labels.astype(np.uint32))

    @property
    def anchors(self) -> Array:
        """The one beside each of `labels`."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


@kernel
def _choose(
    rows: Array, anchors: Array, heirs: Heirs, centers: RoughCenters, placed: Array, out: Chosen
) -> None:
    for row in range(len(rows)):
        place(rows[row], centers.origin, centers.scale, placed[0])
        label = heirs.labels[heirs.starts[anchors[row, 0]]]
        best = second = np.float32(np.inf)
        for anchor in anchors[row]:
            for center in heirs.labels[heirs.starts[anchor] : heirs.starts[anchor + 1]]:
                distance = rough_distance(placed, ZERO, centers.values, center)
                second = second if center == label else min(second, max(best, distance))
                label = center if distance < best else label
                best = min(best, distance)
        out.labels[row], out.squared[row], out.runner_up[row] = label, best, second


def choose(rows: Array, anchors: Array, heirs: Heirs, centers: RoughCenters) -> Chosen:
    """A row's shortlist is the heirs of its `anchors`. Ties go to the first on the list."""
    squared, runner_up = np.empty((2, len(rows)), np.float32)
    out = Chosen(np.empty(len(rows), np.uint32), squared, runner_up)
    _choose(frozen(rows), anchors, heirs, centers, centers.room_for(1), out)
    return Chosen(out.labels, centers.in_input_units(squared), centers.in_input_units(runner_up))


@kernel
def _narrow(
    rows: Array, order: Array, anchors: Array, heirs: Heirs, centers: RoughCenters, placed: Array,
    squared: Array, out: Array,
) -> None:  # fmt: skip
    for row in order:
        place(rows[row], centers.origin, centers.scale, placed[0])
        clear_ranks(out[row], squared)
        for anchor in anchors[row]:
            for center in heirs.labels[heirs.starts[anchor] : heirs.starts[anchor + 1]]:
                distance = rough_distance(placed, ZERO, centers.values, center)
                rank(center, distance, out[row], squared)


def narrowed(rows: Array, anchors: Array, heirs: Heirs, centers: RoughCenters) -> Array:
    """Of each row's shortlist, as many of the nearest centres as it has anchors."""
    out = np.empty_like(anchors)
    squared = np.empty(anchors.shape[1], np.float32)
    order = np.argsort(anchors[:, 0])  # so that one row's centres are in cache for the next
    _narrow(frozen(rows), order, anchors, heirs, centers, centers.room_for(1), squared, out)
    return out
