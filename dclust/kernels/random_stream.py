"""Random numbers that depend only on a seed, a purpose and a position."""

import hashlib
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.compiler import kernel, subroutine


@subroutine
def scrambled(z: np.uint64) -> np.uint64:
    """The output function of SplitMix64 (Steele, Lea and Flood 2014), which loses no bit."""
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def _uniform(key: np.uint64, start: int, out: Array) -> None:
    for i in range(len(out)):
        z = scrambled(key + np.uint64(start + i) * np.uint64(0x9E3779B97F4A7C15))
        out[i] = (np.int64(z >> np.uint64(12)) + 0.5) * 2.0**-52


@dataclass(frozen=True)
class RandomStream:
    """An endless table of random numbers. `RandomStream(seed).of("purpose")` is another one."""

    key: int

    def of(self, *purpose: str | int) -> "RandomStream":
        digest = hashlib.blake2b("/".join(map(str, (self.key, *purpose))).encode(), digest_size=8)
        return RandomStream(int.from_bytes(digest.digest()))

    def uniform(self, count: int, start: int = 0) -> Array:
        """The numbers at positions `start` and up, strictly between 0 and 1."""
        out = np.empty(count)
        _uniform(np.uint64(int(self.key) % 2**64), start, out)
        return out

    def choose(self, odds: Array, count: int) -> Array:
        """`count` indices, drawn with replacement in proportion to `odds`."""
        running = np.cumsum(odds)
        drawn = np.searchsorted(running, self.uniform(count) * running[-1], side="right")
        return np.minimum(drawn, np.searchsorted(running, running[-1]))
