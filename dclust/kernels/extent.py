"""One look at every value: its range in binary digits, and a checksum."""

import math
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel


@dataclass(frozen=True)
class Extent:
    """Every value is a whole multiple of 2^`finest`, and at most `largest` in size.

    `largest` is NaN if any value is. `nonzeros` counts the values that are not 0.
    """

    largest: float
    smallest: float
    digits: int
    nonzeros: int = 0

    @property
    def top(self) -> int:
        return math.frexp(self.largest)[1]

    @property
    def finest(self) -> int:
        return math.frexp(self.smallest)[1] - self.digits

    def merge(self, other: "Extent") -> "Extent":
        return Extent(
            float(np.maximum(self.largest, other.largest)),
            min(self.smallest, other.smallest),
            max(self.digits, other.digits),
            self.nonzeros + other.nonzeros,
        )


@kernel
def _inspect(bits: Array, magnitude: np.uint64) -> tuple[np.uint64, ...]:
    # As integers, magnitudes keep their order, with NaN above infinity.
    one = np.uint64(1)
    most = union = nonzeros = checksum = salt = np.uint64(0)
    below_least = ~most
    for i in range(len(bits)):
        size = bits[i] & magnitude
        most = max(most, size)
        below_least = min(below_least, size - one)  # zero wraps round, and so is left out
        union |= size
        nonzeros += min(size, one)
        salt += np.uint64(0x9E3779B97F4A7C15)
        checksum += bits[i] ^ salt
    return most, below_least + one, union, nonzeros, checksum


def inspect(values: Array) -> tuple[Extent, int]:
    """The extent of float32 or float64 values, and a checksum that depends on their order."""
    bits = frozen(values).reshape(-1).view(f"u{values.itemsize}")
    magnitude = np.uint64(np.iinfo(bits.dtype).max >> 1)
    most, least, union, nonzeros, checksum = _inspect(bits, magnitude)
    largest, smallest = np.array([most, least], bits.dtype).view(values.dtype).tolist()
    stored = np.finfo(values.dtype).nmant
    used = int(union) | 1 << stored
    digits = stored + 2 - (used & -used).bit_length()
    return Extent(largest, smallest or math.inf, digits, int(nonzeros)), int(checksum)
