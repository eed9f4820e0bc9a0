"""Write a span's labels beside its ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.storage.location import Location
from dclust.tables import text
from dclust.tables.arrays import arrow, is_number, is_text
from dclust.tables.inference.evidence import Evidence
from dclust.tables.names import output_name
from dclust.tables.schema import Schema
from dclust.tables.table import Batch, Span

_OWN_COLUMNS = (
    "cluster",
    "distance",
    "outlier_score",
    "missing",
    "segment",
    "probability",
    "membership",
    "kind",
)


@dataclass(frozen=True)
class Ids:
    """The input column that names each row; with none, rows are counted from `first_row`."""

    column: str | None
    type: pa.DataType
    first_row: int = 0

    @classmethod
    def of(cls, schema: Schema, column: str | None, evidence: Evidence | None) -> "Ids":
        """Ids in CSV are integers if those would print the same, and text otherwise."""
        if column is None:
            return cls(None, pa.int64())
        found = schema[column]
        is_untyped_text = found.untyped and all(map(is_text, found.types))
        are_integers = evidence is not None and evidence.plain_integers
        if is_untyped_text and are_integers and not found.absent_from:
            return cls(column, pa.int64())
        return cls(column, found.common_type())

    @property
    def name(self) -> str:
        """What the column of ids is called in the label files."""
        return output_name(self.column or "row", _OWN_COLUMNS)

    def continuing(self, kind: pa.DataType, first_row: int) -> "Ids":
        """These ids as those of a later table, which must fit the type already in use."""
        if is_number(self.type) != is_number(kind):
            raise InputError(f"Column {self.column!r} is {self.type}, but was {kind} at first.")
        return Ids(self.column, kind, first_row)

    def read(self, span: Span) -> pa.ChunkedArray:
        if self.column is None:
            return pa.chunked_array([arrow(self.first_row + span.row_numbers())])
        return pa.chunked_array(map(self._cast, span.batches([self.column])), self.type)

    def _cast(self, batch: Batch) -> pa.Array:
        ids = batch.columns.column(self.column)
        if is_text(ids.type):
            text.require_whole_ids(ids.cast(pa.string()), str(self.column))
        if is_text(ids.type) and is_number(self.type):
            ids = pc.if_else(pc.equal(ids, ""), None, ids)
        try:
            return ids if ids.type == self.type else ids.cast(self.type)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise InputError(
                f"Column {self.column!r} is {ids.type} {batch.locate(0)} but {self.type} "
                f"elsewhere, and its ids would change ({error}). Give it one type."
            ) from None


def write_labels(file: Location, columns: Mapping[str, Any]) -> None:
    """Write one file of labels. `columns` are Arrow or NumPy arrays, the ids first."""
    arrays = [arrow(c) if isinstance(c, np.ndarray) else c for c in columns.values()]
    table = pa.Table.from_arrays(arrays, list(columns))
    floats = {field.name for field in table.schema if pa.types.is_floating(field.type)}
    compression = {name: "none" if name in floats else "snappy" for name in columns}
    repetitive = [name for name in list(columns)[1:] if name not in floats]
    with file.writing() as stream:
        pq.write_table(table, stream, use_dictionary=repetitive, compression=compression)
