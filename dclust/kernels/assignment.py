"""Keep a block's labels and sums up to date as the centres move.

A row stays where it is while every gap (see `screen`) exceeds the distance that its
own centre and that group's fastest have travelled since. Travel is added up per
(group, label), and each gap is stored on top of the travel at its time, so a row
that is skipped is never written to.
"""

from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array, frozen, weight_column
from dclust.kernels.compiler import ZERO, kernel, subroutine
from dclust.kernels.distances import row_by_row
from dclust.kernels.panel import Panel
from dclust.kernels.screen import BATCH, PADDING, Scores, at_least, at_most, label_batch, pad, score
from dclust.kernels.sums import Limbs, Sums, add_row
from dclust.kernels.tiles import own_score
from dclust.kernels.vectors import prefetch_row

_CHUNK = 8192
_ROUND_DOWN = np.float32(1 - 2.0**-22)
_EXPIRED = np.float32(-1)


class _Bounds(NamedTuple):
    """`gaps` is groups by rows, and `travel` is groups by labels. Both may be empty."""

    labels: Array
    gaps: Array
    travel: Array


class _Lists(NamedTuple):
    """Working space for one chunk of rows."""

    drawn: Array
    due: Array
    lengths: Array
    failures: Array
    own: Array

    @classmethod
    def for_panel(cls, panel: Panel, rows: int) -> "_Lists":
        room = min(rows, _CHUNK) + PADDING
        lists = np.empty((panel.groups + 2, room), np.uint32)
        lengths, own = np.empty(panel.groups, np.int64), np.empty(room, np.float32)
        return cls(lists[0], lists[2:], lengths, lists[1], own)


@subroutine
def _stored(gap: np.float32, travel: np.float32) -> np.float32:
    return (gap + travel * _ROUND_DOWN) * _ROUND_DOWN if gap > 0 else _EXPIRED


@subroutine
def _list_due(bounds: _Bounds, group: int, start: int, stop: int, out: Array) -> int:
    """The rows whose gap to `group` may have closed."""
    gaps, labels, travel = bounds.gaps[group], bounds.labels, bounds.travel[group]
    count = np.uint64(0)
    for row in range(np.uint64(start), np.uint64(stop)):
        out[count] = row
        count += np.uint64(gaps[row] <= travel[labels[row]])
    return np.int64(count).item()


@subroutine
def _renew(
    rows: Array, start: int, stop: int, panel: Panel, bounds: _Bounds, lists: _Lists, out: Scores
) -> int:
    """Renew the gaps that are due, group by group. Returns how many rows need every group."""
    groups, failures, slack = len(bounds.gaps), lists.failures, panel.slack
    for i in range(stop - start):
        failures[i] = 0
    for group in range(groups):
        lists.lengths[group] = _list_due(bounds, group, start, stop, lists.due[group])
        for i in range(lists.lengths[group]):
            failures[np.uint64(lists.due[group, i] - start)] += 1

    most = groups // 2
    count = ZERO
    for i in range(stop - start):
        lists.drawn[np.uint64(count)] = start + i
        count += (failures[i] > 0) & (failures[i] <= most)
    pad(lists.drawn, count)
    for i in range(count):
        prefetch_row(rows, lists.drawn[i + 8])
        row = lists.drawn[i]
        lists.own[row - start] = own_score(
            rows, row, panel.origin, panel.scale, panel.centred, bounds.labels[row]
        )

    for group in range(groups):
        due, count = lists.due[group], ZERO
        for i in range(lists.lengths[group]):
            row = due[i]
            due[np.uint64(count)] = row
            count += failures[np.uint64(row - start)] <= most
        pad(due, count)
        for first in range(0, count, BATCH):
            size = min(BATCH, count - first)
            score(rows, due, first, size, panel, group, group + 1, out)
            batch, gaps = due[first:], out.gaps[group]
            for i in range(size):
                out.own[i] = lists.own[np.uint64(batch[i] - start)]
                label = out.places[i] = bounds.labels[batch[i]]
                out.travel[i] = bounds.travel[group, label]
                out.winner[group, i] = panel.order[out.winner[group, i]]
            for i in range(size):
                best, second, norm = out.best[group, i], out.second[group, i], out.norms[i]
                rival = second if out.winner[group, i] == out.places[i] else best
                gap = at_least(rival, norm, slack) - at_most(out.own[i], norm, slack)
                gaps[i] = _stored(gap, out.travel[i])
            for i in range(size):
                bounds.gaps[group, batch[i]] = gaps[i]
                failures[np.uint64(batch[i] - start)] |= groups * (gaps[i] < 0)

    count = ZERO
    for i in range(stop - start):
        lists.drawn[np.uint64(count)] = start + i
        count += failures[i] > most
    return count


@kernel
def _assign(
    rows: Array, weights: Array, panel: Panel, bounds: _Bounds, fresh: bool, limbs: Limbs,
    sums: Sums, lists: _Lists, out: Scores,
) -> int:  # fmt: skip
    """Label the rows that need it, and move those that change between sums while in cache."""
    drawn, labels, relabelled = lists.drawn, bounds.labels, 0
    for start in range(0, len(rows), _CHUNK):
        stop = min(start + _CHUNK, len(rows))
        if fresh:
            count = stop - start
            for i in range(count):
                drawn[i] = start + i
        elif len(bounds.gaps) == 1:
            count = _list_due(bounds, ZERO, start, stop, drawn)
        else:
            count = _renew(rows, start, stop, panel, bounds, lists, out)
        pad(drawn, count)
        relabelled += count

        for first in range(0, count, BATCH):
            size = min(BATCH, count - first)
            label_batch(rows, drawn, first, size, panel, out)
            batch, found = drawn[first:], out.places
            for i in range(size if len(out.gaps) > 1 else 0):  # one group is in label order
                found[i] = panel.order[found[i]]
            for group in range(len(bounds.gaps)):
                gaps, travel = out.gaps[group], out.travel
                for i in range(size):
                    travel[i] = bounds.travel[group, found[i]]
                for i in range(size):
                    gaps[i] = _stored(gaps[i], travel[i])
                for i in range(size):
                    bounds.gaps[group, batch[i]] = gaps[i]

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
    return relabelled


@kernel
def _add_travel(moves: Array, order: Array, span: int, travel: Array, rounded: Array) -> None:
    for group in range(len(travel)):
        fastest, top, runner_up = -1, 0.0, 0.0
        for place in range(group * span, min((group + 1) * span, len(order))):
            move = moves[order[place]]
            if move > top:
                fastest, top, runner_up = order[place], move, top
            elif move > runner_up:
                runner_up = move
        for label in range(len(moves)):
            travel[group, label] += moves[label] + (runner_up if label == fastest else top)
            rounded[group, label] = travel[group, label] * (1 + 2.0**-23)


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
        return sum(part.nbytes for part in (*self._bounds, *self.sums, self._travel))

    def update(self, rows: Array, weights: Array | None, panel: Panel) -> "Assignment":
        fresh = not self._follow(panel)
        if fresh:
            self._restart(panel)
        self._panel = panel
        self.scanned = _assign(
            frozen(rows), weight_column(weights), panel, self._bounds, fresh,
            self._limbs or Limbs.unused(), self.sums,
            _Lists.for_panel(panel, len(rows)), Scores.for_panel(panel),
        )  # fmt: skip
        return self

    def _restart(self, panel: Panel) -> None:
        k, columns = panel.centers.shape
        groups = panel.groups if self._bounded else 0
        self._travel = np.zeros((groups, k))
        gaps = np.empty((groups, len(self.labels)), np.float32)
        self._bounds = _Bounds(self.labels, gaps, np.zeros((groups, k), np.float32))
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
        moves = np.sqrt(row_by_row(panel.centers, last.centers)) * panel.scale
        _add_travel(moves, panel.order, panel.span, self._travel, self._bounds.travel)
        return True


def labels_of(rows: Array, panel: Panel) -> Array:
    return Assignment(len(rows)).update(rows, None, panel).labels
