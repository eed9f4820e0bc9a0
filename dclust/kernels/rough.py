"""The rough distance: in float32, and yet the same number on every CPU.

Column j goes to the running sum j modulo 32, without fused multiply-add, and those sums are added
in pairs. It is ten times as quick as the distance that defines a label, so it ranks the centres
wherever a near-tie may go either way.
"""

from typing import NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numpy.typing import DTypeLike

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.panel import Frame
from dclust.kernels.vectors import F32, Buffer, Code, Value, generated

_SUMS = 32
_NO_CENTER = np.uint32(2**32 - 1)

UNDERFLOW = 2.0**-100
"""A squared distance may lose this much, where its terms are too small for float32."""


class RoughCenters(NamedTuple):
    """Centres in the units of a `Frame`, as float32, with columns of 0 to fill the last run."""

    values: Array
    origin: Array
    scale: float
    slack: float

    @classmethod
    def of(cls, centers: Array, dtype: DTypeLike) -> "RoughCenters":
        """For rows of `dtype`."""
        centers = frozen(centers, np.float64)
        frame = Frame.around(centers, dtype)
        values = aligned((len(centers), _SUMS * -(-centers.shape[1] // _SUMS)), np.float32)
        _place_all(centers, frame.origin, frame.scale, values)
        return cls(values, frame.origin.astype(dtype), frame.scale, frame.slack)

    def room_for(self, rows: int) -> Array:
        """For `place` to fill."""
        return aligned((rows, self.values.shape[1]), np.float32)

    def are_apart(self, nearer: Array, farther: Array, norms: Array) -> Array:
        """Whether two rough distances of each row are sure to be in the order of the true ones.

        `norms` are the rows' squared lengths. One that overflowed leaves the order open.
        """
        with np.errstate(invalid="ignore"):
            sizes = norms.astype(np.float64) + farther
            return np.asarray(farther - nearer > 4 * self.slack * sizes + UNDERFLOW)

    def in_input_units(self, squared: Array) -> Array:
        """Squared distances. One that overflowed counts as the largest float32."""
        finite = np.minimum(squared, np.finfo(np.float32).max, dtype=np.float64)
        return finite / self.scale / self.scale


@subroutine
def place(row: Array, origin: Array, scale: float, out: Array) -> None:
    """A row in the units of the frame. It subtracts first, in the row's own precision."""
    for column in range(len(row)):
        out[column] = (row[column] - origin[column]) * scale
    for column in range(len(row), len(out)):
        out[column] = 0


@kernel
def _place_all(rows: Array, origin: Array, scale: float, out: Array) -> None:
    for row in range(len(rows)):
        place(rows[row], origin, scale, out[row])


@generated(types.float32)
def rough_distance(code: Code, placed: Buffer, row: Value, centers: Buffer, center: Value) -> Value:
    """Squared, from a row that was placed."""
    b = code.ir
    sums = code.variable(ir.VectorType(F32, _SUMS)(0.0))
    first, second = placed.at(row), centers.at(center)
    with code.loop(0, centers.shape[1], _SUMS) as column:
        apart = b.fsub(code.load(first, _SUMS, column), code.load(second, _SUMS, column))
        b.store(b.fadd(b.load(sums), b.fmul(apart, apart)), sums)
    return code.folded(b.load(sums), b.fadd)


@subroutine
def clear_ranks(labels: Array, squared: Array) -> None:
    for at in range(len(labels)):
        labels[at], squared[at] = _NO_CENTER, np.inf


@subroutine
def rank(center: int, distance: np.float32, labels: Array, squared: Array) -> None:
    """Put a centre among the nearest so far, if it is one: after those that it ties with."""
    at = len(labels) - 1
    if distance >= squared[at] and labels[at] != _NO_CENTER:
        return
    while at and (distance < squared[at - 1] or labels[at - 1] == _NO_CENTER):
        labels[at], squared[at] = labels[at - 1], squared[at - 1]
        at -= 1
    labels[at], squared[at] = center, distance
