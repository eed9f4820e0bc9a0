"""Label rows: float32 scores narrow the candidates, and float64 settles what they cannot.

For each group of centres the screen also yields a *gap*: at least how much farther
from the row that group's centres are than the row's own, which is left out.
"""

from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array, aligned
from dclust.kernels.compiler import subroutine
from dclust.kernels.distances import squared_distance
from dclust.kernels.panel import Panel
from dclust.kernels.tiles import TILE_ROWS, gather_tile, score_tile
from dclust.kernels.vectors import prefetch_eight

BATCH = 256
"""Rows scored between two rounds of bookkeeping."""

PADDING = 3 * TILE_ROWS

_UNDERFLOW = np.float32(2.0**-100)
_NIL, _ONE = np.float32(0), np.float32(1)


class Scores(NamedTuple):
    """Working space for one batch. The 2-D arrays are groups by rows."""

    tile: Array
    norms: Array
    best: Array
    second: Array
    winner: Array
    gaps: Array
    own: Array
    places: Array
    doubt: Array
    travel: Array
    movers: Array

    @classmethod
    def for_panel(cls, panel: Panel) -> "Scores":
        groups = panel.groups
        floats = aligned((3 * groups + 4, BATCH), np.float32)
        norms, own, doubt, travel = floats[:4]
        best, second, gaps = floats[4:].reshape(3, groups, BATCH)
        integers = aligned((groups + 2, BATCH), np.uint32)
        places, movers, winner = integers[0], integers[1], integers[2:]
        tile = aligned((len(panel.origin), TILE_ROWS), np.float32)
        return cls(tile, norms, best, second, winner, gaps, own, places, doubt, travel, movers)


@subroutine
def at_most(squared: np.float32, norm: np.float32, slack: np.float32) -> np.float32:
    """The most that the true distance can be, given a rough squared one."""
    return np.sqrt((squared + norm * slack + _UNDERFLOW) * (_ONE + slack + slack))


@subroutine
def at_least(score: np.float32, norm: np.float32, slack: np.float32) -> np.float32:
    """The least that the true distance can be, given a score (which lacks the norm)."""
    squared = (score + norm * (_ONE - slack) - _UNDERFLOW) * (_ONE - slack)
    return np.sqrt(squared if squared > _NIL and slack < _ONE else _NIL)


@subroutine
def pad(drawn: Array, count: int) -> None:
    """Repeat the last pick, so that a whole tile and the two after it can be read."""
    for extra in range(PADDING if count else 0):
        drawn[count + extra] = drawn[count - 1]


@subroutine
def _score(rows: Array, drawn: Array, first: int, count: int, panel: Panel, out: Scores) -> None:
    """Score rows[drawn[first:first + count]] against every group."""
    for slot in range(0, count, TILE_ROWS):
        at = first + slot
        gather_tile(rows, drawn, at, panel.origin, panel.scale, out.tile, out.norms, slot)
        for ahead in range(at + 2 * TILE_ROWS, at + 3 * TILE_ROWS, 8):
            prefetch_eight(rows, drawn, ahead)
        for group in range(len(out.best)):
            start = group * panel.span
            stop = min(start + panel.span, len(panel.order))
            score_tile(
                out.tile, panel.factors, panel.biases, start, stop,
                out.best, out.second, out.winner, group * BATCH + slot,
            )  # fmt: skip


@subroutine
def label_batch(
    rows: Array, drawn: Array, first: int, count: int, panel: Panel, out: Scores
) -> None:
    """Fill `out.places` and `out.gaps` for rows[drawn[first:first + count]]."""
    groups, slack = len(out.best), panel.slack
    _score(rows, drawn, first, count, panel, out)

    for i in range(count):
        out.own[i], out.places[i], out.doubt[i] = out.best[0, i], out.winner[0, i], _NIL
    for group in range(1, groups):
        for i in range(count):
            low, place, own, held = (
                out.best[group, i],
                out.winner[group, i],
                out.own[i],
                out.places[i],
            )
            out.places[i] = place if low < own else held
            out.own[i] = low if low < own else own
    for i in range(count):
        out.own[i] = at_most(out.own[i] + out.norms[i], out.norms[i], slack)

    for group in range(groups):
        for i in range(count):
            best, second = out.best[group, i], out.second[group, i]
            rival = second if out.winner[group, i] == out.places[i] else best
            gap = at_least(rival, out.norms[i], slack) - out.own[i]
            out.gaps[group, i] = gap
            out.doubt[i] += _NIL if gap > _NIL else _ONE  # an overflow gives NaN: doubt

    doubts = 0
    for i in range(count):
        doubts += out.doubt[i] > _NIL
    for i in range(count if doubts else 0):
        if out.doubt[i]:
            _settle(rows, drawn[first + i], panel, out, i)


@subroutine
def _settle(rows: Array, row: int, panel: Panel, out: Scores, i: int) -> None:
    """Measure exactly against every group in doubt. Ties go to the lowest label."""
    favourite = np.int64(out.places[i])
    label = panel.order[favourite]
    least = squared_distance(rows, row, panel.centers, label)
    for group in range(len(out.gaps)):
        if out.gaps[group, i] > _NIL:
            continue
        for place in range(group * panel.span, min((group + 1) * panel.span, len(panel.order))):
            rival = panel.order[place]
            distance = squared_distance(rows, row, panel.centers, rival)
            if distance < least or (distance == least and rival < label):
                least, label, out.places[i] = distance, rival, place
    if out.places[i] != favourite:
        out.gaps[favourite // panel.span, i] = _NIL
