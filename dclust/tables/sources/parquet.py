"""Read one Parquet file: its footer, or a range of its rows."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.engine.tasks import map_in_shares
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.storage.location import Location
from dclust.tables.arrays import BYTE_STRINGS, is_date, rows_between
from dclust.tables.sources.file_fragment import FileFragment, guarded
from dclust.tables.sources.listing import InputFile
from dclust.tables.sources.stash import Stash

_MAGIC = b"PAR1"
_SUFFIXES = (".parquet", ".parq", ".pq")
_BATCH_VALUES = 2**18
_BATCH_BYTES = 8 * 2**20
_LIST_ROWS = 2048
_FEW_ROWS = 4096
_MANY_FILES = 64
_TINY_BYTES = 2**17
_PLAIN_BYTES = 4
"""The least that a text takes in a file, unless it is stored through a dictionary."""
_CODED = {"PLAIN", "PLAIN_DICTIONARY", "RLE_DICTIONARY", "RLE", "BIT_PACKED"}
_COLUMNS_AT_ONCE = 16
"""The reader holds a page and a dictionary for each, which take megabytes."""
_INT96_UNIT = "us"
"""INT96 times are instants in UTC. As nanoseconds, Arrow's default, they wrap round after 2262."""


def open_parquet(files: Sequence[InputFile], reading: Reading) -> list["ParquetFragment"]:
    stash = Stash.new()
    are_many = len(files) > _MANY_FILES
    if are_many:
        stash.open_on_workers()
    inspect = partial(ParquetFragment.inspect, stash=stash if are_many else None)
    inspected = map_in_shares("inspect", inspect, files)
    return [replace(fragment, stash=stash) for fragment in inspected if fragment]


class _Text(NamedTuple):
    """How a column of text is stored. One that `is_coded` is quickest to read as a dictionary."""

    row_bytes: float
    is_coded: bool


@dataclass(frozen=True, kw_only=True)
class ParquetFragment(FileFragment):
    @classmethod
    def inspect(cls, file: InputFile, stash: Stash | None = None) -> "ParquetFragment | None":
        """Read the footer. None for a file that is not Parquet, by its name or its first bytes.

        A tiny file goes into the `stash` whole, since opening it takes longer than reading it.
        """
        with _opened(file) as stream:
            suffix = posixpath.splitext(file.location.name)[1].lower()
            if suffix not in _SUFFIXES and stream.read(4) != _MAGIC:
                return None
            footer = _reader(stream)
            groups = list(map(footer.metadata.row_group, range(footer.num_row_groups)))
            fragment = cls(
                file=file,
                schema=_schema(footer),
                group_rows=tuple(group.num_rows for group in groups),
            )
            is_tiny = sum(group.total_byte_size for group in groups) <= _TINY_BYTES
            if stash and is_tiny and sum(fragment.group_rows) <= _FEW_ROWS:
                fragment._stash_whole(footer, stash)
            return fragment

    def _stash_whole(self, reader: pq.ParquetFile, stash: Stash) -> None:
        with suppress(pa.ArrowException, OSError):  # the damage may be in a column that is unused
            table = reader.read(use_threads=False)
            if table.schema.types == self.schema.types and len(table) == sum(self.group_rows):
                table.validate(full=True)
                for batch in table.combine_chunks().to_batches():
                    stash.put(self.name, 0, batch)
                self.file.check_unchanged()

    def ends(self, column: str, group: int) -> pa.Array | None:
        """A group's least and greatest value, from the footer.

        That is never sure of floats, as it does not count NaN among the nulls.
        """
        if column not in self.schema.names:
            return None
        kind = self.schema.field(column).type
        if not (pa.types.is_signed_integer(kind) or is_date(kind)):
            return None
        row_group = _footer(self.file).row_group(group)
        chunks = map(row_group.column, range(row_group.num_columns))
        # The column `a.b` has the same path as the field `b` of a struct `a`.
        chunk, *namesakes = [each for each in chunks if each.path_in_schema == column]
        statistics = chunk.statistics
        if namesakes or not (statistics and statistics.has_min_max and statistics.null_count == 0):
            return None
        try:
            least, most = statistics.min, statistics.max
        except (OverflowError, ValueError):  # a date such as `infinity`, which Python lacks
            return None
        return pa.array([least, most], kind)

    def _batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        edges = list(accumulate(self.group_rows, initial=0))
        groups = [g for g in range(len(edges) - 1) if edges[g] < stop and edges[g + 1] > start]
        with _opened(self.file, in_order=len(columns) > _COLUMNS_AT_ONCE) as stream:
            # From afar, a column's chunk comes in one request; from a disk, a page at a time.
            buffer = 2**16 if self.file.location.is_local else 0
            reader = _reader(stream, buffer_size=buffer)
            texts = self._texts(reader.metadata, columns, groups)
            if coded := [name for name, text in texts.items() if text.is_coded]:
                reader = _reader(
                    stream, buffer_size=buffer, metadata=reader.metadata, read_dictionary=coded
                )
            for first in range(0, len(columns), _COLUMNS_AT_ONCE):
                names = list(columns[first : first + _COLUMNS_AT_ONCE])
                at = edges[groups[0]]
                size = min(self._batch_rows(names, texts), stop - at)
                for batch in reader.iter_batches(size, groups, names, use_threads=False):
                    if at + len(batch) > start:
                        first_row, part = rows_between(start, stop, at, batch)
                        yield first_row, self._as_in_schema(part.select(names), coded)
                    at += len(batch)
                    if at >= stop:
                        break
                else:
                    raise InputError(f"{self.file} has fewer rows than its footer says.")

    def _texts(
        self, footer: pq.FileMetaData, columns: Sequence[str], groups: Sequence[int]
    ) -> dict[str, _Text]:
        names = {name for name in columns if self.schema.field(name).type in BYTE_STRINGS}
        rows = sum(self.group_rows[group] for group in groups)
        if not names or rows < _FEW_ROWS:
            return {}
        texts = {}
        for index, column in enumerate(footer.schema):
            if column.path in names and column.name == column.path:
                chunks = [footer.row_group(group).column(index) for group in groups]
                row_bytes = sum(chunk.total_uncompressed_size for chunk in chunks) / rows
                encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
                is_coded = row_bytes < _PLAIN_BYTES and encodings <= _CODED
                texts[column.path] = _Text(row_bytes, is_coded)
        return texts

    def _batch_rows(self, names: Sequence[str], texts: Mapping[str, _Text]) -> int:
        if any(pa.types.is_nested(self.schema.field(name).type) for name in names):
            return _LIST_ROWS
        row_bytes = sum(texts[name].row_bytes for name in names if name in texts)
        return max(1, min(_BATCH_VALUES // len(names), int(_BATCH_BYTES / (1 + row_bytes))))

    def _as_in_schema(self, batch: pa.RecordBatch, coded: Sequence[str]) -> pa.RecordBatch:
        for column in batch.columns:
            if pa.types.is_dictionary(column.type):  # Arrow's reader does not check the codes
                _require_known_codes(column)
        wanted = pa.schema(
            each if each.name in coded else self.schema.field(each.name) for each in batch.schema
        )
        return batch if batch.schema.types == wanted.types else batch.cast(wanted)


def _require_known_codes(column: pa.DictionaryArray) -> None:
    least, most = pc.min_max(column.indices).as_py().values()
    if least is not None and not 0 <= least <= most < len(column.dictionary):
        raise pa.ArrowInvalid("a code is not in its dictionary")


def _reader(stream: pa.NativeFile, **options: Any) -> pq.ParquetFile:
    return pq.ParquetFile(
        stream,
        pre_buffer=False,
        coerce_int96_timestamp_unit=_INT96_UNIT,
        page_checksum_verification=True,
        **options,
    )


def _schema(footer: pq.ParquetFile) -> pa.Schema:
    """Arrow's, but for the times of Spark and Hive, and the types that Arrow can do little with."""
    schema = footer.schema_arrow
    int96 = set()
    if any(map(pa.types.is_timestamp, schema.types)):
        int96 = {column.path for column in footer.schema if column.physical_type == "INT96"}
    for index, field in enumerate(schema):
        if field.name in int96 and pa.types.is_timestamp(field.type) and not field.type.tz:
            schema = schema.set(index, field.with_type(pa.timestamp(_INT96_UNIT, "UTC")))
        elif pa.types.is_string_view(field.type):
            schema = schema.set(index, field.with_type(pa.string()))
        elif pa.types.is_binary_view(field.type):
            schema = schema.set(index, field.with_type(pa.binary()))
    return schema


@lru_cache(maxsize=4)
def _footer(file: InputFile) -> pq.FileMetaData:
    with _opened(file) as stream:
        return pq.read_metadata(stream)


def lacks_footer(file: InputFile) -> bool:
    """Whether the file starts as Parquet does, so far as it goes, but does not end so."""
    with _opened(file) as stream:
        head = stream.read(4)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - 4))
        return _MAGIC.startswith(head) and (size < 12 or stream.read(4) != _MAGIC)


@contextmanager
def _opened(file: InputFile, *, in_order: bool = False) -> Iterator[pa.NativeFile]:
    damage = (pa.ArrowException, UnicodeError)
    with guarded(file, "Parquet", damage), _stream_of(file.location, in_order) as stream:
        yield stream


def _stream_of(location: Location, in_order: bool) -> pa.NativeFile:
    return (
        pa.OSFile(os.fsencode(location.path))
        if location.is_local
        else location.open(in_order=in_order)
    )
