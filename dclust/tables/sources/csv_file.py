"""Read one CSV file as columns of text.

A plain file is cut at line ends into chunks that tasks read apart. A cut must not fall
inside quotes, so each chunk is parsed with a marker row after it: if the marker does not come
out as a row, the file is read from end to end instead.
"""

import io
import itertools
import lzma
import zipfile
import zlib
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import IO, Any, NamedTuple, Self, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr
from fsspec.utils import infer_compression
from pyarrow import csv

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import LONGEST_LINE
from dclust.options.table import Reading
from dclust.spelling import option
from dclust.tables.arrays import rows_between
from dclust.tables.row_counts import SkippedRows
from dclust.tables.sources.csv_dialect import CsvDialect, as_utf8, not_in_encoding, too_long
from dclust.tables.sources.file_fragment import FileFragment, guarded
from dclust.tables.sources.listing import InputFile
from dclust.tables.sources.stash import RecordBatches

_CHUNK_BYTES = 4 * 2**20
_QUOTE = '"'
_MARKER = "\x02\x03\x02"


class _OpenQuoteError(InputError):
    """The text ends inside a quoted cell."""


class _Parsed(NamedTuple):
    """The rows of some text that are not empty."""

    batch: pa.RecordBatch
    kept_before: Array
    """For each row that is empty, how many rows of `batch` come before it."""


@dataclass(frozen=True, kw_only=True)
class GroupCount:
    """A group's rows, and its stretches of empty ones: the rows before each, and its length."""

    rows: int
    kept_before: Array
    lengths: Array
    last_row: list[str]


class _RaggedRows:
    """Arrow's handler for the rows that have too few or too many cells. It skips them all."""

    def __init__(self, delimiter: str) -> None:
        self._delimiter = delimiter
        self._skipped = 0
        self.filled: list[Any] = []
        self.kept_before_empty: list[int] = []

    def __call__(self, row: Any) -> str:
        if row.text.strip(f'{self._delimiter}" \t\x1a'):
            self.filled.append(row)
        elif row.text.strip(" \t\x1a") or self._delimiter in row.text:  # else a blank line
            self.kept_before_empty.append(row.number - 1 - self._skipped)
        self._skipped += 1
        return "skip"


@dataclass(frozen=True, kw_only=True)
class CsvFragment(FileFragment):
    """One CSV file.

    A group is a chunk, or the whole file if `chunks` is 0. `counted` fills in their rows.
    """

    is_untyped = True

    reading: Reading
    dialect: CsvDialect
    chunks: int
    last_row: tuple[str, ...] = ()

    @classmethod
    def uncounted(cls, file: InputFile, reading: Reading, dialect: CsvDialect, chunks: int) -> Self:
        schema = pa.schema([(name, pa.string()) for name in dialect.names])
        return cls(
            file=file, schema=schema, group_rows=(), reading=reading, dialect=dialect, chunks=chunks
        )

    @property
    def hints_at_decimal_comma(self) -> bool:
        return self.dialect.delimiter == ";"

    def count(self, group: int) -> GroupCount | InputError:
        """A group's rows, or its error, which means nothing if the one before was cut badly."""
        rows = 0
        last_row = []
        kept_before = [np.empty(0, np.int64)]
        try:
            for batch, empty_rows in self._read(group):
                kept_before.append(rows + empty_rows)
                if self.stash and len(batch):
                    self.stash.put(self._part(group), rows, batch)
                rows += len(batch)
                if len(batch):
                    last_row = [column[-1].as_py() for column in batch.columns]
        except InputError as error:
            return error
        starts, lengths = np.unique(np.concatenate(kept_before), return_counts=True)
        return GroupCount(rows=rows, kept_before=starts, lengths=lengths, last_row=last_row)

    def counted(self, counts: Sequence[GroupCount | InputError]) -> "CsvFragment | None":
        """The fragment with its rows filled in, or None if the file must be read whole."""
        group_rows = []
        kept_before = []
        lengths = []
        rows = 0
        last_row: list[str] = []
        for count in counts:
            if isinstance(count, _OpenQuoteError) and self.chunks:
                return None
            if isinstance(count, InputError):
                raise count
            group_rows.append(count.rows)
            kept_before.append(rows + count.kept_before)
            lengths.append(count.lengths)
            rows += count.rows
            last_row = count.last_row or last_row
        skipped = SkippedRows.of(np.concatenate(kept_before), np.concatenate(lengths))
        return replace(
            self, group_rows=tuple(group_rows), skipped=skipped, last_row=tuple(last_row)
        )

    def read(
        self, columns: Sequence[str], start: int, stop: int, keep: bool = False
    ) -> RecordBatches:
        """Counting has parsed every column, and stashed it by group, where there was room."""
        for group, first, wanted in self._groups(start, stop):
            found: list[RecordBatches] = []
            if self.stash:
                found, _ = self.stash.find(self._part(group), columns, wanted.start, wanted.stop)
            if found:
                yield from ((first + at, batch) for at, batch in found[0])
            else:
                yield from self.batches(columns, first + wanted.start, first + wanted.stop)

    def _batches(self, columns: Sequence[str], start: int, stop: int) -> RecordBatches:
        for group, at, _wanted in self._groups(start, stop):
            for batch, _ in self._read(group):
                if at + len(batch) > start:
                    yield rows_between(start, stop, at, batch.select(columns))
                at += len(batch)
                if at >= stop:
                    break

    @cached_property
    def _firsts(self) -> list[int]:
        return list(itertools.accumulate(self.group_rows[:-1], initial=0))

    def _groups(self, start: int, stop: int) -> Iterator[tuple[int, int, range]]:
        """Each group with any of rows start..stop: its first row, and which of its own they are."""
        for group in range(bisect_right(self._firsts, start) - 1, bisect_left(self._firsts, stop)):
            first = self._firsts[group]
            wanted = range(max(0, start - first), min(self.group_rows[group], stop - first))
            if wanted:
                yield group, first, wanted

    def _part(self, group: int) -> str:
        """Its name in the stash. A file that was cut badly is counted again, with no chunks."""
        return f"{self.name} {group}/{self.chunks}"

    def _read(self, group: int) -> Iterator[_Parsed]:
        with opened(self.file, in_order=not self.chunks) as stream:
            if self.chunks:
                yield self._read_chunk(stream, group)
            else:
                # Kept until the file is closed: a wrapper that is dropped closes it, and warns.
                lines = io.TextIOWrapper(stream, self.dialect.encoding, newline="")
                yield from self._read_whole(lines)

    def _read_chunk(self, stream: IO[bytes], chunk: int) -> _Parsed:
        start = chunk * _CHUNK_BYTES
        if start:  # a line belongs to the chunk in which it starts
            stream.seek(start - 1)
            self._rest_of_line(stream)
        data = stream.read(max(0, start + _CHUNK_BYTES - stream.tell()))
        if data and not data.endswith(b"\n"):
            data += self._rest_of_line(stream)
        return self._parse(as_utf8(data, self.dialect.encoding, str(self.file)), first=chunk == 0)

    def _read_whole(self, lines: IO[str]) -> Iterator[_Parsed]:
        """From end to end. Text that stops inside quotes is parsed again with more after it."""
        text = ""
        first = True
        try:
            while more := lines.read(_CHUNK_BYTES):
                text += more + self._rest_of_line(lines)
                try:
                    yield self._parse(text.encode(), first)
                    text = ""
                    first = False
                except _OpenQuoteError:
                    if len(text) > LONGEST_LINE + 8 * _CHUNK_BYTES:
                        raise
        except UnicodeError:
            raise not_in_encoding(str(self.file), self.dialect.encoding) from None
        if text:
            yield self._parse(text.encode(), first)

    def _rest_of_line(self, stream: IO[Any]) -> Any:
        rest = stream.readline(LONGEST_LINE)
        if len(rest) >= LONGEST_LINE:
            raise too_long(str(self.file))
        return rest

    def _parse(self, text: bytes, first: bool) -> _Parsed:
        """Parse whole lines of UTF-8. The `first` of a file start with its title and header."""
        dialect = self.dialect
        if first:
            lines = io.StringIO(text.decode().removeprefix("\ufeff"), newline="")
            for _ in range(dialect.skip):
                lines.readline()
            text = lines.read().encode()
        ragged = _RaggedRows(dialect.delimiter)
        table = self._table_with_marker(text, ragged)
        if ragged.filled and _MARKER not in ragged.filled[0].text:
            row = ragged.filled[0]
            raise InputError(
                f"A line of {self.file} has {row.actual_columns} cells, not {len(dialect.names)}: "
                f"{row.text[:80]!r}. If the file is not cut short or ragged, "
                f"give {option('delimiter')} or {option('skip_lines')}."
            )
        if not len(table) or table[0][-1].as_py() != _MARKER:
            raise _OpenQuoteError(f"{self.file} has a quote that is never closed. Is it cut short?")
        columns = [_whole(column)[:-1] for column in table.columns]
        batch = pa.RecordBatch.from_arrays(columns, list(dialect.names))
        if not self.reading.quote and self._has_quotes(text) and text.count(b"\n") > len(table):
            self._refuse_swallowed_rows(columns)
        return _without_empty_rows(batch, np.array(ragged.kept_before_empty, np.int64))

    def _has_quotes(self, text: bytes) -> bool:
        marks = filter(None, (self.dialect.quote, self.dialect.escape))
        return any(mark.encode() in text for mark in marks)

    def _table_with_marker(self, text: bytes, ragged: _RaggedRows) -> pa.Table:
        dialect = self.dialect
        names = [str(index) for index in range(len(dialect.names))]
        marker_row = _MARKER + dialect.delimiter * (len(names) - 1)
        data = text + f"\n{marker_row}\n".encode()
        try:
            return csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                csv.ParseOptions(
                    delimiter=dialect.delimiter,
                    quote_char=dialect.quote or False,
                    escape_char=dialect.escape or False,
                    newlines_in_values=self._has_quotes(text),
                    invalid_row_handler=ragged,
                ),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(names, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid as error:
            raise InputError(f"Cannot read {self.file} as CSV: {str(error)[:200]}") from None

    def _refuse_swallowed_rows(self, columns: Sequence[pa.Array]) -> None:
        """Between two stray quotes, whole rows look like one cell."""
        marks_in_row = len(columns) - 1
        if not marks_in_row:
            return
        for column in columns:
            spanning = column.filter(pc.match_substring(column, "\n")).to_pylist()
            for cell in spanning:
                first, *middle, last = [
                    line.count(self.dialect.delimiter) for line in cell.split("\n")
                ]
                if first + last == marks_in_row and all(marks == marks_in_row for marks in middle):
                    raise InputError(
                        f"A quoted cell of {self.file} seems to hold whole rows: {cell[:60]!r}. "
                        f"Give {option('quote', 'none')} if the quotes are stray, "
                        f"or {option('quote', _QUOTE)} if it is one cell."
                    )


def _whole(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` would copy even a single one."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def chunks_in(size: int) -> int:
    return -(-size // _CHUNK_BYTES)


def _without_empty_rows(batch: pa.RecordBatch, ragged: Array) -> _Parsed:
    """Drop a batch's empty rows. `ragged` gives the positions in it of those already dropped."""
    if not pc.any(_blank(batch.column(0))).as_py():
        return _Parsed(batch, ragged)
    empty = np.asarray(reduce(pc.and_, map(_blank, batch.columns)))
    kept_before = np.concatenate([[0], np.cumsum(~empty)])
    positions = np.concatenate([np.flatnonzero(empty), ragged])
    return _Parsed(batch.filter(~empty), kept_before[positions])


def _blank(column: pa.Array) -> pa.Array:
    """Empty, or only dashes, as in a rule under the header."""
    return pc.equal(pc.utf8_trim(column, " \t\xa0-"), "")


@contextmanager
def opened(file: InputFile, *, in_order: bool = True) -> Iterator[IO[bytes]]:
    """A stream of the file's bytes, decompressed."""
    damage = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    with guarded(file, "CSV", damage), file.location.open(in_order=in_order) as raw:
        kind = compression_of(file)
        if kind == "zip" and len(zipfile.ZipFile(raw).namelist()) != 1:
            raise InputError(f"{file} must hold exactly one file.")
        if kind == "zstd":
            yield io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
        elif kind:
            yield compr[kind](raw, mode="rb")
        else:  # a remote file of fsspec's cannot read a line up to a limit
            with io.BufferedReader(cast(io.RawIOBase, raw)) as buffered:
                yield buffered


def compression_of(file: InputFile) -> str | None:
    name = file.location.name
    return "zstd" if name.endswith(".zst") else infer_compression(name)
