"""Rows that are held in less room than a pass needs, and unpacked for one task at a time."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.directions import divided
from dclust.kernels.sparse_rows import SparseRows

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


@kernel
def _widen(halves: Array, out: Array) -> None:
    """From the bits of float16, which Numba lacks and NumPy converts one at a time."""
    for at in range(len(halves)):
        size = np.int32(halves[at] & 0x7FFF)
        exponent_shift = 255 - 31 if size >= 0x7C00 else 127 - 15  # infinity and NaN stay so
        normal = np.int32((size << 13) + (exponent_shift << 23)).view(np.float32)
        value = normal if size >= 0x400 else np.float32(size) * np.float32(2.0**-24)
        out[at] = -value if halves[at] >> 15 else value
