"""Spark ML vectors, as Parquet holds them.

Each is a record of `type` (0 for sparse, 1 for dense), `size`, `indices` and `values`. A dense one
has only the values. One column may have both, since Spark keeps whichever is smaller.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.sparse_rows import SparseRows, heaviest
from dclust.limits import LARGEST_VALUE
from dclust.tables.arrays import numbers
from dclust.tables.features import Locate
from dclust.tables.lists import ListFeature

if TYPE_CHECKING:
    from dclust.sql.dialects import SqlDialect

HEAVIEST = 20
"""How many of a sparse centre's columns describe it."""

_PARTS = {
    "type": pa.int64(),
    "size": pa.int64(),
    "indices": pa.large_list(pa.int64()),
    "values": pa.large_list(pa.float64()),
}


def is_vector(kind: pa.DataType) -> bool:
    return bool(pa.types.is_struct(kind)) and {part.name for part in kind} == _PARTS.keys()


class Vectors:
    """A batch of a column. One that is null has no values, and the size 0."""

    def __init__(self, column: pa.Array, name: str, locate: Locate) -> None:
        self._name = name
        self._locate = locate
        parts = dict(zip((part.name for part in column.type), column.flatten(), strict=True))
        try:
            kind, size, self._indices, self._values = (
                parts[part].cast(wanted) for part, wanted in _PARTS.items()
            )
        except pa.ArrowException:
            raise InputError(f"Column {name!r} holds {column.type}, not Spark's vectors.") from None
        self.is_null = np.asarray(column.is_null())
        self.is_sparse = numbers(kind) == 0
        self._refuse(~(self.is_sparse | (numbers(kind) == 1) | self.is_null), "of an unknown type")
        self.lengths = _lengths(self._values)
        self.sizes = np.where(self.is_sparse, numbers(size.fill_null(0)), self.lengths)

    def rows(self, width: int) -> SparseRows:
        is_other_size = (self.sizes != width) & ~self.is_null
        if is_other_size.any():
            self._refuse(
                is_other_size, f"of {self.sizes[is_other_size][0]:,} values, not {width:,},"
            )
        expected = np.where(self.is_sparse, self.lengths, 0)
        self._refuse(_lengths(self._indices) != expected, "without an index for each value")

        starts = np.concatenate([[0], np.cumsum(self.lengths)])
        owners = np.repeat(np.arange(len(self.lengths)), self.lengths)
        columns = np.arange(len(owners)) - starts[owners]
        columns[self.is_sparse[owners]] = numbers(self._indices.flatten().fill_null(-1))
        is_wrong = (columns < 0) | (columns >= width)
        is_wrong[1:] |= (columns[1:] <= columns[:-1]) & (owners[1:] == owners[:-1])
        self._refuse_at(owners[is_wrong], f"whose indices do not rise from 0 to under {width:,}")
        return SparseRows(starts, columns, numbers(self._values.flatten()), width).without_zeros()

    def _refuse(self, is_wrong: Array, what: str) -> None:
        self._refuse_at(np.flatnonzero(is_wrong), what)

    def _refuse_at(self, rows: Array, what: str) -> None:
        if len(rows):
            raise InputError(f"Column {self._name!r} has a vector {what} {self._locate(rows[0])}.")


def _lengths(lists: pa.Array) -> Array:
    return numbers(pc.list_value_length(lists).fill_null(0))


@dataclass(frozen=True, kw_only=True)
class VectorFeature(ListFeature):
    """Vectors that were all dense in the fit, and so are like lists."""

    kind = "vector"
    noun = "Spark ML vector"

    @property
    def explanation(self) -> str:
        return f"vectors of {self.length} numbers"

    def _takes(self, kind: pa.DataType) -> bool:
        return is_vector(kind)

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        vectors = Vectors(column, self.name, locate)
        out[:] = vectors.rows(self.length).dense().T
        out[:, vectors.is_null] = np.nan

    def can_test(self, index: int) -> bool:
        return False

    def sql(self, dialect: "SqlDialect") -> list[str]:
        raise InputError(f"SQL cannot read the Spark ML vectors in {self.name!r}. Use predict.")


@dataclass(frozen=True, kw_only=True)
class SparseFeature(VectorFeature):
    """Vectors that stay sparse, with `usual` values each. It is the only feature of its model."""

    kind = "sparse vector"
    is_sparse = True

    usual: int
    needs_direction: bool = False
    """If so, as for the cosine distance, a vector of zeros is missing."""

    @property
    def held_width(self) -> int:
        return 2 * self.usual  # with their indices

    @property
    def explanation(self) -> str:
        return f"sparse vectors, of {self.length:,} columns"

    def sparse_rows(self, column: pa.Array, locate: Locate) -> tuple[SparseRows, Array]:
        """The rows, and which of them are missing. Those are all zeros."""
        if column.null_count == len(column):
            column = pa.nulls(len(column), pa.struct(_PARTS))
        self._require_taken(column, locate)
        vectors = Vectors(column, self.name, locate)
        rows = vectors.rows(self.length)
        bad = np.flatnonzero(~(np.abs(rows.values) <= LARGEST_VALUE))
        if len(bad):
            raise InputError(
                f"Column {self.name!r} has {describe(rows.values[bad[0]])} "
                f"{locate(rows.owners[bad[0]])}. Mend such rows, or make their vectors null."
            )
        return rows, rows.lengths == 0 if self.needs_direction else vectors.is_null

    def decoded(self, values: Any) -> list[Any]:
        """The heaviest columns of each row."""
        found = map(heaviest_columns, values)
        return [{"columns": columns.tolist(), "values": own.tolist()} for columns, own in found]

    def state(self) -> dict[str, Any]:
        return {**super().state(), "usual": self.usual, "needs_direction": self.needs_direction}


def heaviest_columns(row: SparseRows) -> tuple[Array, Array]:
    """The columns of one row whose values are largest in size, from the largest; and those."""
    top = heaviest(row, HEAVIEST)
    order = np.argsort(-np.abs(top.values), kind="stable")
    return top.columns[order], top.values[order]
