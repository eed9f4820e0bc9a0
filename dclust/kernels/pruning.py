"""Bounds that tell which rows cannot have changed label since they were last scored.

A row stays where it is while every gap (see `screen`) exceeds the distance that its
own centre and that group's fastest have travelled since. Travel is added up per
(label, group), and each gap is stored on top of the travel at its time, so a row
that is skipped is never written to. A gap that travel has caught up with is *due*.

With one group and few centres, a gap's lowest bits hold a *tag*: the row's label. A late
iteration then reads 4 bytes a row, and looks the travel up in registers.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from dclust.kernels.buffers import Array, aligned
from dclust.kernels.compiler import LANES, kernel, subroutine
from dclust.kernels.distances import row_by_row
from dclust.kernels.panel import Panel
from dclust.kernels.screen import PADDING
from dclust.kernels.vectors import F32, I32, I64, Buffer, Code, Value, generated, lowest_bit

_TAGS = 32
_CAN_LOOK_UP = LANES > 4
"""Whether one instruction picks lanes by number."""
_RUN = 64
"""Tagged gaps tested at once."""

_ROUND_DOWN = np.float32(1 - 2.0**-22)
_EXPIRED = np.float32(-1)


class Bounds(NamedTuple):
    """`gaps` is rows by groups, and `travel` is labels by groups. Both may be padded."""

    gaps: Array
    travel: Array
    exact_travel: Array
    tag_bits: np.uint32

    @classmethod
    def room_for(cls, rows: int, k: int, groups: int) -> "Bounds":
        is_tagged = groups == 1 and k <= _TAGS and _CAN_LOOK_UP
        gaps = aligned((rows + -rows % _RUN, groups), np.float32)
        gaps[rows:] = np.nan  # never due, not even after infinite travel
        travel = np.zeros((max(k, _TAGS), groups), np.float32)
        return cls(gaps, travel, np.zeros((k, groups)), np.uint32(_TAGS - 1 if is_tagged else 0))

    @property
    def nbytes(self) -> int:
        return self.gaps.nbytes + self.travel.nbytes + self.exact_travel.nbytes

    def charge(self, last: Panel, panel: Panel) -> None:
        """Add the centres' moves from one panel to the next, of the same units and groups."""
        moves = np.sqrt(row_by_row(panel.centers, last.centers)) * panel.scale
        _add_travel(moves, panel.order, panel.span, self.exact_travel, self.travel)

    def due_rows(self, labels: Array) -> tuple[Array, int]:
        """For one group: room for a list of rows, and how many of it are filled."""
        due = np.empty(len(labels) + PADDING, np.uint32)
        return due, _list_due(self, labels, due)


@subroutine
def stored(gap: np.float32, travel: np.float32) -> np.float32:
    return (gap + travel * _ROUND_DOWN) * _ROUND_DOWN if gap > 0 else _EXPIRED


@subroutine
def tagged(gap: np.float32, label: np.uint32, bounds: Bounds) -> np.float32:
    kept = np.float32(gap).view(np.uint32) & ~bounds.tag_bits
    return np.uint32(kept | (label & bounds.tag_bits)).view(np.float32)


@kernel
def _add_travel(moves: Array, order: Array, span: int, travel: Array, rounded: Array) -> None:
    for group in range(travel.shape[1]):
        fastest, top, runner_up = -1, 0.0, 0.0
        for place in range(group * span, min((group + 1) * span, len(order))):
            move = moves[order[place]]
            if move > top:
                fastest, top, runner_up = order[place], move, top
            elif move > runner_up:
                runner_up = move
        for label in range(len(moves)):
            travel[label, group] += moves[label] + (runner_up if label == fastest else top)
            rounded[label, group] = travel[label, group] * (1 + 2.0**-23)


def _looked_up(code: Code, table: Buffer, tags: Value) -> Value:
    """table[tags], lane by lane, in the very form that LLVM turns into permutations."""
    b = code.ir
    lanes = b.and_(tags, tags.type(LANES - 1))
    found = None
    for start in range(0, _TAGS, LANES):
        part = code.load(table.data, LANES, start)
        picked = part.type(None)
        for lane in map(I32, range(LANES)):
            value = b.extract_element(part, b.extract_element(lanes, lane))
            picked = b.insert_element(picked, value, lane)
        is_reached = b.icmp_signed(">=", tags, tags.type(start))
        found = picked if found is None else b.select(is_reached, picked, found)
    return found


@generated(types.int64)
def _due_in_run(code: Code, gaps: Buffer, first: Value, travel: Buffer) -> Value:
    """A bit for each of a run of tagged gaps. Clearing its tag rounds a gap down."""
    b = code.ir
    words = ir.VectorType(I32, LANES)
    are_due = []
    for lane in range(0, _RUN, LANES):
        bits = b.bitcast(code.load(gaps.at(first), LANES, lane), words)
        values = b.bitcast(b.and_(bits, words(-_TAGS)), ir.VectorType(F32, LANES))
        travelled = _looked_up(code, travel, b.and_(bits, words(_TAGS - 1)))
        are_due.append(b.fcmp_ordered("<=", values, travelled))
    return b.bitcast(code.join(are_due), I64)


@kernel
def _list_due(bounds: Bounds, labels: Array, out: Array) -> int:
    count = np.uint64(0)
    if bounds.tag_bits:
        for first in range(0, len(labels), _RUN):
            bits = _due_in_run(bounds.gaps, first, bounds.travel)
            while bits:
                out[count] = first + lowest_bit(bits)
                count += np.uint64(1)
                bits &= bits - 1
    else:
        for row in range(np.uint64(len(labels))):
            out[count] = row
            count += np.uint64(bounds.gaps[row, 0] <= bounds.travel[labels[row], 0])
    return np.int64(count).item()
