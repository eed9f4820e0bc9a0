"""The innermost integer loops: dot products of coded rows and centres, and a sweep of the scores.

Codes come in words of 32 bits: four int8, or two int16. One instruction multiplies the codes of
two words and adds them up, where it would multiply one pair of float32.
"""

import math

import numpy as np
from llvmlite import ir
from numba import types

from dclust.kernels.compiler import HAS_BYTE_PRODUCTS, LANES, REGISTERS
from dclust.kernels.vectors import F32, I32, I64, Buffer, Code, Value, generated

_VECTORS = REGISTERS // 8
STRIP = _VECTORS * LANES
"""Centres scored at once, one to a lane."""
TILE_ROWS = 6 if REGISTERS == 32 else 4
CLASSES = 64
"""Centres whose places are equal modulo this are of one class."""

CODE_TYPES = (np.int8, np.int16) if HAS_BYTE_PRODUCTS else (np.int16,)
"""The quickest first."""
BYTE_OFFSET = 128
"""Added to the centres' int8 codes, since the instruction takes one side unsigned."""

_WORDS = ir.VectorType(I32, LANES)


def _add_byte_products(code: Code, total: Value, centers: Value, row: Value) -> Value:
    name = f"llvm.x86.avx512.vpdpbusd.{32 * LANES}"
    return code.intrinsic(name, _WORDS, total, centers, row)


def _add_short_products(code: Code, total: Value, centers: Value, row: Value) -> Value:
    """In the very form that LLVM turns into one instruction, on a CPU that has it."""
    b = code.ir
    shorts = ir.VectorType(ir.IntType(16), 2 * LANES)
    wide = ir.VectorType(I32, 2 * LANES)
    products = b.mul(*(b.sext(b.bitcast(words, shorts), wide) for words in (centers, row)))
    even, odd = (code.shuffle(products, products, range(at, 2 * LANES, 2)) for at in (0, 1))
    return b.add(total, b.add(even, odd))


@generated()
def dot_tile(
    code: Code,
    codes: Buffer,
    first: Value,
    offsets: Buffer,
    steps: Buffer,
    strips: Buffer,
    terms: Buffer,
    strip: Value,
    scores: Buffer,
    slot: Value,
    ceilings: Buffer,
) -> None:
    """Score the rows from `first` against one strip of centres, into scores[row, slot:].

    `terms[strip]` has each centre's factor, bias and span. A score is the dot product, less the
    row's offset, times its step and the factor, plus the bias. `ceilings[row]` keeps the least
    score plus span of each class.
    """
    b = code.ir
    add_products = _add_byte_products if codes.element.width == 8 else _add_short_products
    rows = [b.add(first, I64(row)) for row in range(TILE_ROWS)]
    words = [b.bitcast(codes.at(row), I32.as_pointer()) for row in rows]
    totals = [
        [code.variable(b.neg(code.broadcast(offsets.at(row), LANES))) for _ in range(_VECTORS)]
        for row in rows
    ]
    block = strips.at(strip)
    with code.loop(0, strips.shape[1]) as word:
        line = b.gep(block, [b.mul(word, I64(STRIP))])
        centers = [code.load(line, LANES, vector * LANES) for vector in range(_VECTORS)]
        for start, own in zip(words, totals, strict=True):
            value = code.broadcast(start, LANES, word)
            for center, total in zip(centers, own, strict=True):
                b.store(add_products(code, b.load(total), center, value), total)

    first_class = b.urem(slot, I64(CLASSES))
    for row, own in zip(rows, totals, strict=True):
        step = code.broadcast(steps.at(row), LANES)
        for vector, total in enumerate(own):
            lane = vector * LANES
            factor, bias, span = (code.load(terms.at(strip, at), LANES, lane) for at in range(3))
            dot = b.sitofp(b.load(total), factor.type)
            score = code.call("fmuladd", b.fmul(dot, step), factor, bias)
            code.store(score, scores.at(row, slot), lane)
            ceiling = ceilings.at(row, first_class)
            lower = code.least(b.fadd(score, span), code.load(ceiling, LANES, lane))
            code.store(lower, ceiling, lane)


@generated(types.float32)
def next_ceiling(code: Code, ceilings: Buffer, row: Value, floor: Value) -> Value:
    """The least of a row's ceilings that are above `floor`, or infinity."""
    b = code.ir
    values = code.load(ceilings.at(row), CLASSES)
    is_above = b.fcmp_ordered(">", values, code.splat(floor, CLASSES))
    above = b.select(is_above, values, ir.VectorType(F32, CLASSES)(math.inf))
    return code.folded(above, code.least)


@generated(types.int64)
def sweep(code: Code, scores: Buffer, row: Value, count: Value, bar: Value, out: Buffer) -> Value:
    """List the slots, of the first `count`, whose scores are not above `bar`. Returns how many."""
    b = code.ir
    found = code.variable(I64(0))
    with code.loop(0, count, CLASSES) as slot:
        values = code.load(scores.at(row, slot), CLASSES)
        hits = b.bitcast(b.fcmp_unordered("<=", values, code.splat(bar, CLASSES)), I64)
        left = code.variable(hits)
        with code.loop(0, b.ctpop(hits)):
            bits, at = b.load(left), b.load(found)
            b.store(b.add(slot, b.cttz(bits, ir.IntType(1)(1))), out.at(at))
            b.store(b.add(at, I64(1)), found)
            b.store(b.and_(bits, b.sub(bits, I64(1))), left)
    return b.load(found)
