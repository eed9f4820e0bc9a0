"""From input units to the space that is clustered in, and back."""

from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.stats.moments import Moments

SCALES = ("standard", "none")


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

    def apply(self, values: Array, out: Array) -> None:
        """Prepare rows of `values` into `out`, which rounds them if it is float32."""
        if self.scale == "none":
            out[:] = values
        else:
            np.divide(values - self.offsets, self.divisors, out=out, casting="same_kind")

    def in_input_units(self, centers: Array) -> Array:
        return np.asarray(centers * self.divisors + self.offsets)
