"""What a first look at the rows finds. Values that cannot be clustered stop here."""

import math
import zlib
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.extent import Extent, inspect
from dclust.kernels.packed_rows import narrow_type_of, unpacked
from dclust.kernels.sparse_rows import SparseRows, is_sparse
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
    is_sparse: bool = False
    narrow_type: str | None = None
    """What the rows are held as, if that is narrower than the `dtype` that a pass sees."""

    @classmethod
    def of(
        cls,
        held: Any,
        weights: Array | None,
        missing_allowed: bool = False,
        derived: bool = False,
    ) -> "Survey":
        """`derived` rows were made from the user's, and may pass the limits that those keep."""
        largest_value, largest_weight = LARGEST_VALUE, LARGEST_WEIGHT
        if derived:
            largest_value *= 1e3  # a row may be turned, so that one column has its whole length
            largest_weight *= 1e12  # a sampled row weighs as much as all that it stands for
        rows = unpacked(held)
        count, columns = rows.shape
        if isinstance(rows, SparseRows):
            values, checksum = inspect(rows.values)
            checksum ^= zlib.crc32(rows.columns, zlib.crc32(rows.starts))
        elif columns > MOST_COLUMNS:
            raise InputError(
                f"X has {columns:,} columns; the limit is {MOST_COLUMNS:,}, unless it is sparse."
            )
        else:
            values, checksum = inspect(rows)
        if missing_allowed and math.isnan(values.largest):
            values = replace(values, largest=LARGEST_VALUE)
        if not values.largest <= largest_value:
            column = _column_of_largest(rows)
            raise InputError(
                f"X contains {describe(values.largest)} in column {column}, counting from 0."
            )
        unweighted = cls(
            rows=count,
            weighted_rows=count,
            columns=columns,
            dtype=rows.dtype.name,
            values=values,
            weights=None,
            checksum=checksum,
            is_sparse=is_sparse(rows),
            narrow_type=narrow_type_of(held),
        )
        if weights is None:
            return unweighted

        extent, weight_checksum = inspect(weights)
        if not extent.largest <= largest_weight:
            raise InputError(f"sample_weight contains {describe(extent.largest, largest_weight)}.")
        if (weights < 0).any():
            raise InputError(f"sample_weight contains a negative value, {weights.min():g}.")
        return replace(
            unweighted,
            weighted_rows=int(np.count_nonzero(weights)),
            weights=extent,
            checksum=checksum ^ weight_checksum,
            whole_weights=bool((weights == np.rint(weights)).all()),
        )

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
        if self.is_sparse != other.is_sparse:
            raise InputError("Some blocks of X are sparse, and some dense. Make them all alike.")
        return Survey(
            self.rows + other.rows,
            self.weighted_rows + other.weighted_rows,
            self.columns,
            self.dtype,
            self.values.merge(other.values),
            self.weights and other.weights and self.weights.merge(other.weights),
            self.checksum ^ other.checksum,
            self.whole_weights and other.whole_weights,
            self.is_sparse,
            self.narrow_type if self.narrow_type == other.narrow_type else None,
        )

    @property
    def values_held(self) -> int:
        return self.values.nonzeros if self.is_sparse else self.rows * self.columns

    @property
    def weight_unit(self) -> float:
        """A power of two, of which all the weights together are under 2^62."""
        return 2.0 ** (self.weights.top + self.rows.bit_length() - 62) if self.weights else 1.0

    @property
    def limbs(self) -> Limbs:
        """The fixed-point form in which sums of these rows are exact."""
        return Limbs.fitting(self.rows, self.values, self.weights)


def _column_of_largest(rows: Array) -> int:
    if isinstance(rows, SparseRows):
        return int(rows.columns[np.abs(rows.values).argmax()])
    return int(np.abs(rows).max(axis=0).argmax())


def describe(value: float, limit: float = LARGEST_VALUE) -> str:
    """A bad value, in words."""
    if math.isnan(value):
        return "a missing value (NaN)"
    if math.isinf(value):
        return "infinity"
    return f"{value:g}, which is past the limit of {limit:g}"
