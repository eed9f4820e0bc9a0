"""What a first look at the rows finds. Values that cannot be clustered stop here."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.extent import Extent, inspect
from dclust.kernels.sums import Limbs
from dclust.limits import LARGEST_VALUE, LARGEST_WEIGHT, MOST_COLUMNS, SMALLEST_WEIGHT


@dataclass(frozen=True)
class Survey:
    """`weights` is None when every row weighs 1. `weighted_rows` have a weight above 0."""

    rows: int
    weighted_rows: int
    columns: int
    dtype: str
    values: Extent
    weights: Extent | None
    checksum: int
    whole_weights: bool = True
    """Whether a weight can be taken as so many repeats of its row."""

    @classmethod
    def of(
        cls,
        rows: Array,
        weights: Array | None,
        missing_allowed: bool = False,
        derived: bool = False,
    ) -> "Survey":
        """`derived` rows were made from the user's, and may pass the limits that those keep."""
        largest_value, largest_weight = LARGEST_VALUE, LARGEST_WEIGHT
        if derived:
            largest_value *= 1e3  # a row may be turned, so that one column has its whole length
            largest_weight *= 1e12  # a sampled row weighs as much as all that it stands for
        count, columns = rows.shape
        if columns > MOST_COLUMNS:
            raise InputError(f"X has {columns:,} columns; the limit is {MOST_COLUMNS:,}.")
        values, checksum = inspect(rows)
        if missing_allowed and math.isnan(values.largest):
            values = replace(values, largest=LARGEST_VALUE)
        if not values.largest <= largest_value:
            column = int(np.abs(rows).max(axis=0).argmax())
            raise InputError(
                f"X contains {describe(values.largest)} in column {column}, counting from 0."
            )
        if weights is None:
            return cls(count, count, columns, rows.dtype.name, values, None, checksum)

        extent, weight_checksum = inspect(weights)
        if not extent.largest <= largest_weight:
            raise InputError(f"sample_weight contains {describe(extent.largest, largest_weight)}.")
        if (weights < 0).any():
            raise InputError(f"sample_weight contains a negative value, {weights.min():g}.")
        weighted = int(np.count_nonzero(weights))
        checksum ^= weight_checksum
        whole = bool((weights == np.rint(weights)).all())
        return cls(count, weighted, columns, rows.dtype.name, values, extent, checksum, whole)

    def require_weight(self) -> None:
        """Of all the rows together."""
        if not self.weighted_rows:
            raise InputError("Every weight is zero; at least one must be above zero.")
        if self.weights and self.weights.largest < SMALLEST_WEIGHT:
            raise InputError(
                f"The largest weight is {self.weights.largest:g}, under the limit of "
                f"{SMALLEST_WEIGHT:g}. Multiply all weights by one factor."
            )

    def merge(self, other: "Survey") -> "Survey":
        return Survey(
            self.rows + other.rows,
            self.weighted_rows + other.weighted_rows,
            self.columns,
            self.dtype,
            self.values.merge(other.values),
            self.weights and other.weights and self.weights.merge(other.weights),
            self.checksum ^ other.checksum,
            self.whole_weights and other.whole_weights,
        )

    @property
    def weight_unit(self) -> float:
        """A power of two, of which all the weights together are under 2^62."""
        return 2.0 ** (self.weights.top + self.rows.bit_length() - 62) if self.weights else 1.0

    @property
    def limbs(self) -> Limbs:
        """The fixed-point form in which sums of these rows are exact."""
        return Limbs.fitting(self.rows, self.values, self.weights)


def describe(value: float, limit: float = LARGEST_VALUE) -> str:
    """A bad value, in words."""
    if math.isnan(value):
        return "a missing value (NaN)"
    if math.isinf(value):
        return "infinity"
    return f"{value:g}, which is past the limit of {limit:g}"
