"""From input units to the space that is clustered in, and back."""

from dataclasses import dataclass

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.layout import scale_into_rows
from dclust.stats.moments import Moments

_SCALES = ("standard", "none")


def check_scale(scale: str) -> None:
    if scale not in _SCALES:
        raise InputError(f"--scale must be one of {', '.join(_SCALES)}; got {scale!r}.")


@dataclass(frozen=True)
class Preparation:
    """Each feature becomes (value - offset) / divisor, in float64."""

    features: tuple[str, ...]
    scale: str
    offsets: Array
    divisors: Array

    @classmethod
    def unscaled(cls, features: tuple[str, ...]) -> "Preparation":
        return cls(features, "none", np.zeros(len(features)), np.ones(len(features)))

    @classmethod
    def standard(cls, features: tuple[str, ...], moments: Moments) -> "Preparation":
        """A constant column becomes 0, and so counts for nothing."""
        deviations = moments.deviations()
        return cls(features, "standard", moments.means(), np.where(deviations > 0, deviations, 1))

    def apply(self, columns: Array, out: Array, first: int = 0) -> None:
        """Prepare features `first` and up, given as `columns`, into the rows of `out`."""
        scale_into_rows(columns, self.offsets, self.divisors, out, first)

    def in_input_units(self, centers: Array) -> Array:
        return np.asarray(centers * self.divisors + self.offsets)
