"""Write a span's labels beside its ids."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.storage.location import Location
from dclust.tables import text
from dclust.tables.arrays import arrow, is_number, is_text
from dclust.tables.batches import Batch
from dclust.tables.inference.evidence import Evidence
from dclust.tables.names import output_name
from dclust.tables.schema import Schema
from dclust.tables.table import Span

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
_BYTES_AT_ONCE = 8 * 2**20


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

    def runs(self, span: Span, *, keep: bool = False) -> Iterator[pa.ChunkedArray]:
        """The span's ids in order, only so many at a time as are easily held however long."""
        if self.column is None:
            yield pa.chunked_array([arrow(self.first_row + span.row_numbers())])
            return
        chunks = []
        size = 0
        for batch in span.batches([self.column], keep=keep):
            chunks.append(self._cast(batch))
            size += chunks[-1].nbytes
            if size > _BYTES_AT_ONCE:
                yield pa.chunked_array(chunks, self.type)
                chunks = []
                size = 0
        if chunks:
            yield pa.chunked_array(chunks, self.type)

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


def write_labels(file: Location, parts: Iterable[pa.Table]) -> None:
    """Write one file of labels, with the ids first, from at least one run of rows."""
    parts = iter(parts)
    part = next(parts)
    schema = part.schema
    floats = {each.name for each in schema if pa.types.is_floating(each.type)}
    compression = {name: "none" if name in floats else "snappy" for name in schema.names}
    repetitive = [name for name in schema.names[1:] if name not in floats]
    with (
        file.writing() as stream,
        pq.ParquetWriter(stream, schema, use_dictionary=repetitive, compression=compression) as out,
    ):
        out.write_table(part)
        for part in parts:
            out.write_table(part)
