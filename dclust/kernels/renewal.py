"""Renew the gaps that are due by scoring rows against those groups alone (Yinyang).

A batch of rows is centred once, and then each group scores the rows that are due with it. So
a row is fetched once, and a group's centres once for a batch.
"""

import math
from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types

from dclust.kernels.buffers import Array, aligned
from dclust.kernels.compiler import LANES, REGISTERS, ZERO, kernel, subroutine
from dclust.kernels.panel import Panel
from dclust.kernels.pruning import Bounds, stored
from dclust.kernels.screen import PADDING, at_least, at_most
from dclust.kernels.tiles import PANEL_WIDTH, centred
from dclust.kernels.vectors import (
    F32,
    I32,
    I64,
    Buffer,
    Code,
    Value,
    count_bits,
    generated,
    lowest_bit,
    prefetch_row,
)

_TILE_ROWS = min(8, REGISTERS * 3 // 4 * LANES // PANEL_WIDTH)
"""Rows scored at once. Their running sums leave a quarter of the registers free."""
_BATCH_VALUES = 2**17
"""So many float32 stay in the cache until every group has seen them."""
_LEAST_BATCH = 64
_ROWS_AHEAD = 6


class _Batch(NamedTuple):
    """Working space. Each row of the batch has a slot, and each group a queue of slots."""

    rows: Array
    due_groups: Array
    placed: Array
    norms: Array
    own: Array
    places: Array
    failed: Array
    queues: Array
    lengths: Array
    rivals: Array

    @classmethod
    def for_panel(cls, panel: Panel, rows: int) -> "_Batch":
        columns = len(panel.origin)
        slots = min(rows + 1, max(_LEAST_BATCH, _BATCH_VALUES // columns))
        return cls(
            rows=np.zeros(slots + _ROWS_AHEAD, np.uint32),
            due_groups=np.empty(slots, np.int64),
            placed=aligned((slots, columns), np.float32),
            norms=np.empty(slots, np.float32),
            own=np.empty(slots, np.float32),
            places=np.empty(slots, np.uint32),
            failed=np.empty(slots, np.bool_),
            queues=np.zeros((panel.groups, slots + _TILE_ROWS), np.uint32),
            lengths=np.empty(panel.groups, np.int64),
            rivals=np.empty(slots + _TILE_ROWS, np.float32),
        )


@generated(types.int64)
def _due_groups(code: Code, gaps: Buffer, row: Value, travel: Buffer, label: Value) -> Value:
    """A bit for each group."""
    b = code.ir
    found = code.variable(I64(0))
    for group, width in code.strips(gaps.shape[1], (16, 4, 1)):
        left = code.load(gaps.at(row, group), width)
        are_due = b.fcmp_ordered("<=", left, code.load(travel.at(label, group), width))
        bits = b.zext(b.bitcast(are_due, ir.IntType(width)), I64)
        b.store(b.or_(b.load(found), b.shl(bits, group)), found)
    return b.load(found)


@generated(types.UniTuple(types.float32, 2))
def _place(
    code: Code, rows: Buffer, row: Value, origin: Buffer, scale: Value, centers: Buffer,
    label: Value, placed: Buffer, slot: Value,
) -> Value:  # fmt: skip
    """Centre a row into its slot. Gives its squared length, and squared distance to its centre."""
    b = code.ir
    widths = (LANES, 1)
    norms, distances = (
        {width: code.variable(ir.VectorType(F32, width)(0.0)) for width in widths} for _ in range(2)
    )
    for column, width in code.strips(rows.shape[1], widths):
        values = code.load(rows.at(row, column), width)
        x = centred(code, values, code.load(origin.at(column), width), scale)
        code.store(x, placed.at(slot, column))
        apart = b.fsub(x, code.load(centers.at(label, column), width))
        for term, total in ((x, norms[width]), (apart, distances[width])):
            b.store(code.call("fmuladd", term, term, b.load(total)), total)

    both = ir.ArrayType(F32, 2)(None)
    for at, totals in enumerate((norms, distances)):
        parts = (code.folded(b.load(total), b.fadd) for total in totals.values())
        both = b.insert_value(both, b.fadd(*parts), at)
    return both


@generated()
def _score_rivals(
    code: Code, placed: Buffer, places: Buffer, queue: Buffer, first: Value, factors: Buffer,
    biases: Buffer, start: Value, stop: Value, rivals: Buffer,
) -> None:  # fmt: skip
    """For a tile of the queue, the least score of places start..stop, each row's own left out."""
    b = code.ir
    floats = ir.VectorType(F32, PANEL_WIDTH)
    lanes = ir.VectorType(I32, PANEL_WIDTH)(list(range(PANEL_WIDTH)))
    turns = [b.add(first, I64(row)) for row in range(_TILE_ROWS)]
    slots = [b.zext(b.load(queue.at(turn)), I64) for turn in turns]
    lowest = [code.variable(floats(math.inf)) for _ in slots]

    with code.loop(start, stop, PANEL_WIDTH) as place:
        sums = [code.variable(code.load(biases.at(place), PANEL_WIDTH)) for _ in slots]
        block = b.udiv(place, I64(PANEL_WIDTH))
        with code.loop(0, placed.shape[1]) as column:
            factor = code.load(factors.at(block, column), PANEL_WIDTH)
            for slot, total in zip(slots, sums, strict=True):
                x = code.broadcast(placed.at(slot, column), PANEL_WIDTH)
                b.store(code.call("fmuladd", x, factor, b.load(total)), total)

        scored = b.add(lanes, code.splat(b.trunc(place, I32), PANEL_WIDTH))
        for slot, total, low in zip(slots, sums, lowest, strict=True):
            is_own = b.icmp_signed("==", scored, code.broadcast(places.at(slot), PANEL_WIDTH))
            score = b.select(is_own, floats(math.inf), b.load(total))
            b.store(code.least(score, b.load(low)), low)

    for turn, low in zip(turns, lowest, strict=True):
        b.store(code.folded(b.load(low), code.least), rivals.at(turn))


@subroutine
def _renew_batch(
    rows: Array, labels: Array, panel: Panel, bounds: Bounds, batch: _Batch, size: int
) -> None:
    """Renew the gaps of the first `size` slots, and mark those whose own centre may be beaten."""
    for group in range(len(batch.lengths)):
        batch.lengths[group] = 0
    for slot in range(np.uint64(size)):
        prefetch_row(rows, batch.rows[slot + np.uint64(_ROWS_AHEAD)])
        row = batch.rows[slot]
        label = labels[row]
        norm, squared = _place(
            rows, row, panel.origin, panel.scale, panel.centred, label, batch.placed, slot
        )
        batch.norms[slot] = norm
        batch.own[slot] = at_most(squared, norm, panel.slack)
        batch.places[slot] = panel.places[label]
        batch.failed[slot] = False
        groups = batch.due_groups[slot]
        while groups:
            due = np.uint64(lowest_bit(groups))
            batch.queues[due, np.uint64(batch.lengths[due])] = slot
            batch.lengths[due] += 1
            groups &= groups - 1

    for group in range(np.uint64(len(batch.lengths))):
        queue, length = batch.queues[group], batch.lengths[group]
        start = np.int64(group) * panel.span
        stop = min(start + panel.span, len(panel.biases))
        for first in range(0, length, _TILE_ROWS):  # past its end a queue has older slots
            _score_rivals(
                batch.placed, batch.places, queue, first, panel.factors, panel.biases, start, stop,
                batch.rivals,
            )  # fmt: skip
        for turn in range(np.uint64(length)):
            slot = queue[turn]
            row = batch.rows[slot]
            gap = at_least(batch.rivals[turn], batch.norms[slot], panel.slack) - batch.own[slot]
            bounds.gaps[row, group] = stored(gap, bounds.travel[labels[row], group])
            batch.failed[slot] |= not gap > 0  # an overflow gives NaN


@kernel
def _renew(
    rows: Array, labels: Array, panel: Panel, bounds: Bounds, batch: _Batch, out: Array
) -> int:
    most = len(batch.lengths) // 2  # a full scan takes little longer, and renews every gap
    size, count = ZERO, ZERO
    for row in range(np.uint64(len(rows))):
        groups = _due_groups(bounds.gaps, row, bounds.travel, labels[row])
        needs_scan = count_bits(groups) > most
        out[np.uint64(count)] = row
        count += needs_scan
        batch.rows[np.uint64(size)] = row
        batch.due_groups[np.uint64(size)] = groups
        size += (groups != 0) & (not needs_scan)

        if size == len(batch.placed) or row == len(rows) - 1:
            _renew_batch(rows, labels, panel, bounds, batch, size)
            for slot in range(size):
                if batch.failed[slot]:
                    out[count] = batch.rows[slot]
                    count += 1
            size = ZERO
    return count


def renew(rows: Array, labels: Array, panel: Panel, bounds: Bounds) -> tuple[Array, int]:
    """Room for a list of the rows that need every group after all, and how many it has."""
    due = np.empty(len(rows) + PADDING, np.uint32)
    return due, _renew(rows, labels, panel, bounds, _Batch.for_panel(panel, len(rows)), due)
