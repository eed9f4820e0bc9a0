"""Keep a block's labels and sums up to date as the centres move."""

import numpy as np

from dclust.kernels.buffers import Array, frozen, weight_column
from dclust.kernels.compiler import ZERO, kernel, subroutine
from dclust.kernels.panel import Panel
from dclust.kernels.pruning import Bounds, stored, tagged
from dclust.kernels.renewal import renew
from dclust.kernels.screen import BATCH, PADDING, Scores, label_batch, pad
from dclust.kernels.sums import Limbs, Sums, add_row
from dclust.kernels.vectors import prefetch_value


@subroutine
def _store_gaps(batch: Array, found: Array, out: Scores, bounds: Bounds) -> None:
    for group in range(np.uint64(bounds.gaps.shape[1])):
        gaps, travel = out.gaps[group], out.travel
        for i in range(len(batch)):
            travel[i] = bounds.travel[found[i], group]
        for i in range(len(batch)):
            gaps[i] = tagged(stored(gaps[i], travel[i]), found[i], bounds)
        for i in range(len(batch)):
            bounds.gaps[batch[i], group] = gaps[i]


@kernel
def _assign(
    rows: Array, weights: Array, drawn: Array, count: int, panel: Panel, labels: Array,
    bounds: Bounds, fresh: bool, limbs: Limbs, sums: Sums, out: Scores,
) -> None:  # fmt: skip
    """Label the first `count` drawn rows, and move those that change between sums, in cache."""
    pad(drawn, count)
    for first in range(0, count, BATCH):
        size = min(BATCH, count - first)
        batch, found = drawn[first : first + size], out.places
        for i in range(0 if fresh else size):
            prefetch_value(labels, batch[i])
            prefetch_value(bounds.gaps, batch[i] * bounds.gaps.shape[1])
        label_batch(rows, drawn, first, size, panel, out)
        if len(out.gaps) > 1:  # one group is in label order
            for i in range(size):
                found[i] = panel.order[found[i]]
        _store_gaps(batch, found, out, bounds)

        moving, movers = out.movers, ZERO
        for i in range(size):
            moving[np.uint64(movers)] = i
            movers += fresh | (labels[batch[i]] != found[i])
        for i in moving[:movers]:
            row, label = batch[i], found[i]
            if len(sums.counts):
                add_row(rows, weights, row, 1, limbs, sums, label)
                if not fresh:
                    add_row(rows, weights, row, -1, limbs, sums, labels[row])
            labels[row] = label


class Assignment:
    """The labels of one block of rows and, given `limbs`, their sums by label.

    With `bounded`, each update skips the rows that cannot have changed. The outcome
    is that of a full scan whatever centres came before.
    """

    def __init__(self, rows: int, limbs: Limbs | None = None, *, bounded: bool = False) -> None:
        self.labels = np.empty(rows, np.uint32)
        self.sums = Sums.zeros(0, 0, Limbs.unused())
        self.scanned = 0
        """Rows that the last update scored against every centre."""
        self._limbs, self._bounded = limbs, bounded
        self._panel: Panel | None = None

    @property
    def centers(self) -> Array | None:
        """The centres that the labels belong to."""
        return None if self._panel is None else self._panel.centers

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in (self.labels, self._bounds, *self.sums))

    def update(self, rows: Array, weights: Array | None, panel: Panel) -> "Assignment":
        rows = frozen(rows)
        fresh = not self._follow(panel)
        if fresh:
            self._restart(panel)
            drawn, self.scanned = np.arange(len(rows) + PADDING, dtype=np.uint32), len(rows)
        elif panel.groups == 1:
            drawn, self.scanned = self._bounds.due_rows(self.labels)
        else:
            drawn, self.scanned = renew(rows, self.labels, panel, self._bounds)
        self._panel = panel
        _assign(
            rows, weight_column(weights), drawn, self.scanned, panel, self.labels, self._bounds,
            fresh, self._limbs or Limbs.unused(), self.sums, Scores.for_panel(panel),
        )  # fmt: skip
        return self

    def _restart(self, panel: Panel) -> None:
        k, columns = panel.centers.shape
        self._bounds = Bounds.room_for(len(self.labels), k, panel.groups if self._bounded else 0)
        if self._limbs:
            self.sums = Sums.zeros(k, columns, self._limbs)

    def _follow(self, panel: Panel) -> bool:
        """Charge the centres' moves to the bounds, if these still apply."""
        last = self._panel
        if last is None or not self._bounded:
            return False
        if (last.scale, last.span) != (panel.scale, panel.span):
            return False
        if not np.array_equal(last.order, panel.order):
            return False
        self._bounds.charge(last, panel)
        return True


def labels_of(rows: Array, panel: Panel) -> Array:
    return Assignment(len(rows)).update(rows, None, panel).labels
