"""Read the labels of a result back, with the names of their segments."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.storage.location import Location, at_once

_BATCH_ROWS = 2**16


@dataclass(frozen=True)
class LabelFiles:
    """Files of so many `lengths`, with one `schema`. The id is the first column."""

    files: Sequence[Location]
    lengths: Sequence[int]
    schema: pa.Schema
    names: Mapping[int, str]

    @classmethod
    def of(cls, files: Sequence[Location], names: Mapping[int, str]) -> Self:
        """`names` are by the id of the cluster."""
        if not files:
            raise InputError("The result has no labels. dclust predict writes some for its model.")
        lengths, schemas = zip(*at_once(_footer, files), strict=True)
        schema = with_names(schemas[0].empty_table(), names).schema
        return cls(files, lengths, schema, names)

    @property
    def rows(self) -> int:
        return sum(self.lengths)

    def parts(self) -> Iterator[pa.Table]:
        """All rows, in order, a few at a time."""
        for file in self.files:
            yield from self.parts_of(file)

    def parts_of(self, file: Location) -> Iterator[pa.Table]:
        with _opened(file) as reader:
            for batch in reader.iter_batches(_BATCH_ROWS, use_threads=False):
                yield with_names(pa.Table.from_batches([batch]), self.names)

    def read(self, start: int = 0, stop: int | None = None) -> pa.Table:
        stop = self.rows if stop is None else stop
        parts = [self.schema.empty_table()]
        first = 0
        for file, length in zip(self.files, self.lengths, strict=True):
            low, high = max(0, start - first), min(length, stop - first)
            if low < high:
                with _opened(file) as reader:
                    table = reader.read(use_threads=False).slice(low, high - low)
                parts.append(with_names(table, self.names))
            first += length
        return pa.concat_tables(parts)


class Cursor:
    """Hands out the rows of some tables in runs of any length."""

    def __init__(self, parts: Iterator[pa.Table]) -> None:
        self._parts = parts
        self._waiting: list[pa.Table] = []

    def take(self, rows: int) -> pa.Table:
        """There must be so many left."""
        while sum(map(len, self._waiting)) < rows:
            self._waiting.append(next(self._parts))
        joined = pa.concat_tables(self._waiting)
        self._waiting = [joined.slice(rows)]
        return joined.slice(0, rows)


def with_names(labels: pa.Table, names: Mapping[int, str]) -> pa.Table:
    """With `segment` after `cluster`. It is null for noise."""
    if "segment" in labels.column_names:
        labels = labels.drop_columns("segment")
    found = pc.index_in(labels["cluster"], pa.array(list(names), pa.int32()))
    segments = pa.array(list(names.values()), pa.string()).take(found)
    return labels.add_column(labels.column_names.index("cluster") + 1, "segment", segments)


def _footer(file: Location) -> tuple[int, pa.Schema]:
    with _opened(file) as reader:
        return reader.metadata.num_rows, reader.schema_arrow


@contextmanager
def _opened(file: Location) -> Iterator[pq.ParquetFile]:
    try:
        with file.open() as stream:
            yield pq.ParquetFile(stream)
    except (FileNotFoundError, pa.ArrowInvalid) as error:
        raise InputError(f"The labels in {file} are missing or damaged ({error}).") from None
