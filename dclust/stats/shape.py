"""The shape of one column, from a sample of it. A few wild values do not change it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dclust.kernels.buffers import Array

_WILD = 0.005
"""This share at each end, and at least one value, counts as if it were the next one in."""


@dataclass(frozen=True)
class Shape:
    ascending: Array

    @classmethod
    def of(cls, values: Array) -> "Shape":
        return cls(np.sort(values.astype(np.float64)))

    @cached_property
    def tamed(self) -> Array:
        """The values, winsorised."""
        wild = min(math.ceil(_WILD * len(self.ascending)), (len(self.ascending) - 1) // 2)
        return self.ascending.clip(self.ascending[wild], self.ascending[-1 - wild])

    @cached_property
    def mean(self) -> float:
        return float(self.tamed.mean())

    @cached_property
    def deviation(self) -> float:
        return float(self.tamed.std())

    @property
    def skewness(self) -> float:
        if not self.deviation:
            return 0.0
        scores = (self.tamed - self.mean) / self.deviation
        return float((scores * scores * scores).mean())  # a power would differ between CPUs

    @property
    def distinct(self) -> int:
        return 1 + int(np.count_nonzero(np.diff(self.ascending)))

    @cached_property
    def departure(self) -> float:
        """How far from the median a value usually lies, of those that are not on it."""
        apart = np.abs(self.ascending - self.ascending[len(self.ascending) // 2])
        return float(np.median(apart[apart > 0])) if apart.any() else 0.0
