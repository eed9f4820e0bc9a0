"""Write a span's labels beside its ids."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.storage.location import Location
from dclust.tables.schema import Schema, is_number
from dclust.tables.table import Batch, Span


@dataclass(frozen=True)
class Ids:
    """The input column that names each row; with none, rows are counted from `first_row`."""

    column: str | None
    type: pa.DataType
    first_row: int = 0

    @classmethod
    def of(cls, schema: Schema, column: str | None) -> "Ids":
        if column and column.lower() in ("cluster", "distance"):
            raise InputError(f"The id column {column!r} has the name of a label column. Rename it.")
        return cls(column, schema[column].common_type() if column else pa.int64())

    def checked(self, schema: Schema) -> "Ids":
        """For a later table, whose ids must fit the type that is already in use."""
        if self.column and is_number(kind := schema[self.column].common_type()) != is_number(
            self.type
        ):
            raise InputError(f"Column {self.column!r} is {kind}, but was {self.type} at first.")
        return self

    def read(self, span: Span) -> pa.ChunkedArray:
        if self.column is None:
            start = self.first_row + span.start
            return pa.chunked_array([arrow(np.arange(start, start + span.rows))])
        return pa.chunked_array(map(self._cast, span.batches([self.column])), self.type)

    def _cast(self, batch: Batch) -> pa.Array:
        ids = batch.columns.column(self.column)
        try:
            return ids if ids.type == self.type else ids.cast(self.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"Column {self.column!r} is {ids.type} in {batch.file} but {self.type} elsewhere, "
                f"and its ids would change ({error}). Give it one type."
            ) from None


def write_labels(file: Location, ids: Ids, span: Span, clusters: Array, distances: Array) -> None:
    table = pa.Table.from_arrays(
        [ids.read(span), arrow(clusters), arrow(distances)],
        [ids.column or "row", "cluster", "distance"],
    )
    compression = {table.column_names[0]: "snappy", "cluster": "snappy", "distance": "none"}
    with file.writing() as stream:
        pq.write_table(table, stream, use_dictionary=["cluster"], compression=compression)


def arrow(values: Array) -> pa.Array:
    """A view of NumPy numbers. `pyarrow.array` would import pandas, which is slow."""
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values.ravel())])
