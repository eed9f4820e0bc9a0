"""Rows that are held in less room than a pass needs, and unpacked for one task at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from llvmlite import ir

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import LANES, kernel
from dclust.kernels.directions import divided
from dclust.kernels.sparse_rows import SparseRows
from dclust.kernels.vectors import F32, I32, Buffer, Code, generated

NARROW_TYPES = ("float16", "int8", "uint8")
"""float32 holds each of their values exactly."""


@dataclass(frozen=True)
class PackedRows:
    """`values` are of a narrow type, or sparse. `divisors` make them unit vectors."""

    values: Any
    divisors: Array | None = None

    @classmethod
    def if_lossless(cls, rows: Array, narrow_type: str | None) -> Any:
        """float32 rows, packed if the type holds them all."""
        if narrow_type is None:
            return rows
        with np.errstate(invalid="ignore", over="ignore"):
            packed = cls(rows.astype(narrow_type))
        return packed if np.array_equal(packed.unpacked(), rows) else rows

    @property
    def nbytes(self) -> int:
        return int(self.values.nbytes + (0 if self.divisors is None else self.divisors.nbytes))

    def unpacked(self) -> Array:
        if isinstance(self.values, SparseRows):
            return self.values.dense()
        rows = aligned(self.values.shape, np.float32)
        if self.values.dtype == np.float16:
            _widen(frozen(self.values).reshape(-1).view(np.uint16), rows.reshape(-1))
        else:
            rows[:] = self.values
        return rows if self.divisors is None else divided(rows, self.divisors, np.float32)


def unpacked(rows: Any) -> Array:
    """Rows in any form, as a pass takes them: sparse, or a read-only array of floats."""
    if isinstance(rows, SparseRows):
        return rows  # type: ignore[return-value]
    return frozen(rows.unpacked() if isinstance(rows, PackedRows) else rows)


def narrow_type_of(rows: Any) -> str | None:
    name = rows.values.dtype.name if isinstance(rows, PackedRows) else None
    return name if name in NARROW_TYPES else None


@generated()
def _widen_run(code: Code, halves: Buffer, out: Buffer) -> None:
    """By their bits. Numba has no float16, and not every CPU has an instruction for it."""
    b = code.ir
    for at, width in code.strips(halves.shape[0], (LANES, 1)):
        words, floats = ir.VectorType(I32, width), ir.VectorType(F32, width)
        half = b.zext(code.load(halves.at(at), width), words)
        size = b.and_(half, words(0x7FFF))
        is_finite = b.icmp_signed("<", size, words(0x7C00))
        exponent_shift = b.select(is_finite, words(127 - 15 << 23), words(255 - 31 << 23))
        normal = b.add(b.shl(size, words(13)), exponent_shift)
        tiny = b.bitcast(b.fmul(b.sitofp(size, floats), floats(2.0**-24)), words)
        bits = b.select(b.icmp_signed("<", size, words(0x400)), tiny, normal)
        sign = b.shl(b.xor(half, size), words(16))
        code.store(b.bitcast(b.or_(bits, sign), floats), out.at(at))


@kernel
def _widen(halves: Array, out: Array) -> None:
    _widen_run(halves, out)
