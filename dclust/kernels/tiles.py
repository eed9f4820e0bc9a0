"""The innermost float32 loops: copy rows into a column-major tile, and score it."""

import math

from llvmlite import ir

from dclust.kernels.compiler import LANES, REGISTERS
from dclust.kernels.vectors import F32, I32, I64, Buffer, Code, Value, generated

TILE_VECTORS = 2
TILE_ROWS = TILE_VECTORS * LANES
STRIDE = REGISTERS // 4
"""Centres scored at once. Their running sums fill half the registers."""
PANEL_WIDTH = 16
"""A panel holds the centres in blocks of this many, column after column."""

_FLOATS = ir.VectorType(F32, LANES)


def _transposed(code: Code, starts: list[Value], column: Value, width: int) -> list[Value]:
    """Columns `column` to `column + width` (1 or 4) of LANES rows, one vector for each."""
    pieces = [code.load(start, width, column) for start in starts]
    if width == 1:
        return [code.join(pieces)]

    def interleave(first: Value, second: Value, drawn: tuple[int, ...]) -> Value:
        # Shuffles that stay inside 128 bits are single instructions on every target.
        lanes = [at + p % 4 + LANES * (p // 4) for at in range(0, LANES, 4) for p in drawn]
        return code.shuffle(first, second, lanes)

    a, b, c, d = (code.join(pieces[row::4]) for row in range(4))
    pairs = [(interleave(a, b, p), interleave(c, d, p)) for p in ((0, 4, 1, 5), (2, 6, 3, 7))]
    return [interleave(*pair, p) for pair in pairs for p in ((0, 1, 4, 5), (2, 3, 6, 7))]


def centred(code: Code, values: Value, origin: Value, scale: Value) -> Value:
    """(values - origin) * scale as float32. It subtracts first, in the input's precision."""
    element = values.type.element
    factor = code.convert(code.splat(scale, values.type.count), element)
    return code.convert(code.ir.fmul(code.ir.fsub(values, origin), factor), F32)


@generated()
def gather_tile(
    code: Code,
    rows: Buffer,
    drawn: Buffer,
    first: Value,
    origin: Buffer,
    scale: Value,
    tile: Buffer,
    norms: Buffer,
    slot: Value,
) -> None:
    """Centre rows[drawn[first:first + TILE_ROWS]] into `tile`; squared norms go to norms[slot:]."""
    b = code.ir
    with code.loop(0, TILE_ROWS, LANES) as lane:
        picked = drawn.at(b.add(first, lane))
        starts = [rows.at(b.zext(b.load(b.gep(picked, [I64(i)])), I64)) for i in range(LANES)]
        norm = code.variable(_FLOATS(0.0))
        for column, width in code.strips(rows.shape[1], (4, 1)):
            squares = None
            for step, values in enumerate(_transposed(code, starts, column, width)):
                shift = code.broadcast(origin.at(column), LANES, step)
                x = centred(code, values, shift, scale)
                code.store(x, b.gep(tile.data, [b.mul(column, I64(TILE_ROWS))]),
                           b.add(lane, I64(step * TILE_ROWS)))  # fmt: skip
                squares = b.fmul(x, x) if squares is None else code.call("fmuladd", x, x, squares)
            b.store(b.fadd(b.load(norm), squares), norm)
        code.store(b.load(norm), norms.at(slot), lane)


@generated()
def score_tile(
    code: Code,
    tile: Buffer,
    factors: Buffer,
    biases: Buffer,
    start: Value,
    stop: Value,
    best: Buffer,
    second: Buffer,
    winner: Buffer,
    slot: Value,
) -> None:
    """For each row of the tile, the two lowest of |c|² - 2x·c over centres start..stop."""
    b = code.ir
    vectors = range(TILE_VECTORS)
    lowest = [code.variable(_FLOATS(math.inf)) for _ in vectors]
    runner_up = [code.variable(_FLOATS(math.inf)) for _ in vectors]
    places = [code.variable(code.splat(b.trunc(start, I32), LANES)) for _ in vectors]

    with code.loop(start, stop, STRIDE) as center:
        sums = [
            [code.variable(code.broadcast(biases.at(center), LANES, c)) for _ in vectors]
            for c in range(STRIDE)
        ]
        block = factors.at(b.udiv(center, I64(PANEL_WIDTH)), 0, b.urem(center, I64(PANEL_WIDTH)))
        with code.loop(0, tile.shape[0]) as column:
            values = b.gep(tile.data, [b.mul(column, I64(TILE_ROWS))])
            xs = [code.load(values, LANES, v * LANES) for v in vectors]
            row = b.gep(block, [b.mul(column, I64(PANEL_WIDTH))])
            for c in range(STRIDE):
                factor = code.broadcast(row, LANES, c)
                for x, total in zip(xs, sums[c], strict=True):
                    b.store(code.call("fmuladd", x, factor, b.load(total)), total)

        for c in range(STRIDE):
            place = code.splat(b.trunc(b.add(center, I64(c)), I32), LANES)
            for v in vectors:
                score, low, high = b.load(sums[c][v]), b.load(lowest[v]), b.load(runner_up[v])
                wins = b.fcmp_ordered("<", score, low)
                loser = b.select(wins, low, score)
                b.store(b.select(wins, score, low), lowest[v])
                b.store(b.select(wins, place, b.load(places[v])), places[v])
                b.store(b.select(b.fcmp_ordered("<", loser, high), loser, high), runner_up[v])

    for v in vectors:
        for target, found in ((best, lowest), (second, runner_up), (winner, places)):
            code.store(b.load(found[v]), b.gep(target.data, [slot]), v * LANES)
