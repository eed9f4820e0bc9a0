"""Read one CSV file as columns of text.

A plain file is cut at line ends into chunks that tasks read apart. A line end inside
quotes is no place to cut, so each chunk is parsed with a marker row after it: if the
marker does not come out as a row, the file is read from end to end instead.
"""

import io
import itertools
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import IO, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr
from fsspec.utils import infer_compression
from pyarrow import csv

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import LONGEST_LINE
from dclust.spelling import option
from dclust.storage.retry import is_failure_of_storage
from dclust.tables.row_counts import SkippedRows
from dclust.tables.sources.csv_dialect import CsvDialect, decoded, not_in_encoding, too_long
from dclust.tables.sources.file_fragment import FileFragment
from dclust.tables.sources.listing import InputFile

_CHUNK_BYTES = 4 * 2**20
_QUOTE = '"'
_MARKER = "\x02\x03\x02"


class _OpenQuoteError(InputError):
    """The text ends inside a quoted cell."""


@dataclass(frozen=True)
class GroupCount:
    """A group's rows, and its runs of empty ones: the rows before each run, and its length."""

    rows: int
    kept_before: Array
    run_lengths: Array
    last_row: list[str]


@dataclass(frozen=True, kw_only=True)
class CsvFragment(FileFragment):
    """A group is a chunk, or the whole file if `chunks` is 0. `counted` fills in their rows."""

    is_untyped = True

    dialect: CsvDialect
    chunks: int
    last_row: tuple[str, ...] = ()

    @classmethod
    def uncounted(cls, file: InputFile, dialect: CsvDialect, chunks: int) -> Self:
        schema = pa.schema([(name, pa.string()) for name in dialect.names])
        return cls(file=file, schema=schema, group_rows=(), dialect=dialect, chunks=chunks)

    @property
    def hints_at_decimal_comma(self) -> bool:
        return self.dialect.delimiter == ";"

    def count(self, group: int) -> GroupCount | InputError:
        """A group's rows, or its error, which means nothing if the one before was cut badly."""
        rows, last_row = 0, []
        kept_before = [np.empty(0, np.int64)]
        try:
            for batch, empty_rows in self._read(group):
                kept_before.append(rows + empty_rows)
                rows += len(batch)
                if len(batch):
                    last_row = [column[-1].as_py() for column in batch.columns]
        except InputError as error:
            return error
        runs, lengths = np.unique(np.concatenate(kept_before), return_counts=True)
        return GroupCount(rows, runs, lengths, last_row)

    def counted(self, counts: Sequence[GroupCount | InputError]) -> "CsvFragment | None":
        """None if the file must be read whole."""
        group_rows, kept_before, lengths = [], [], []
        rows, last_row = 0, list[str]()
        for count in counts:
            if isinstance(count, _OpenQuoteError) and self.chunks:
                return None
            if isinstance(count, InputError):
                raise count
            group_rows.append(count.rows)
            kept_before.append(rows + count.kept_before)
            lengths.append(count.run_lengths)
            rows += count.rows
            last_row = count.last_row or last_row
        skipped = SkippedRows.of(np.concatenate(kept_before), np.concatenate(lengths))
        return replace(
            self, group_rows=tuple(group_rows), skipped=skipped, last_row=tuple(last_row)
        )

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        for group, at in enumerate(itertools.accumulate(self.group_rows[:-1], initial=0)):
            if at < stop and at + self.group_rows[group] > start:
                for batch, _ in self._read(group):
                    if at + len(batch) > start:
                        part = batch.slice(0, stop - at).slice(max(0, start - at))
                        yield max(at, start), part.select(columns)
                    at += len(batch)
                    if at >= stop:
                        break
        self.file.check_unchanged()

    def _read(self, group: int) -> Iterator[tuple[pa.RecordBatch, Array]]:
        file, encoding = str(self.file), self.dialect.encoding
        with opened(self.file) as stream:
            if self.chunks:
                start = group * _CHUNK_BYTES
                if start:  # a line belongs to the chunk in which it starts
                    stream.seek(start - 1)
                    self._rest_of_line(stream)
                data = stream.read(max(0, start + _CHUNK_BYTES - stream.tell()))
                data += self._rest_of_line(stream) if data and not data.endswith(b"\n") else b""
                yield self._parse(decoded(data, encoding, file), first=not group)
                return
            lines, text, first = io.TextIOWrapper(stream, encoding, newline=""), "", True
            try:
                while more := lines.read(_CHUNK_BYTES):
                    text += more + self._rest_of_line(lines)
                    try:
                        yield self._parse(text, first)
                        text, first = "", False
                    except _OpenQuoteError:
                        if len(text) > LONGEST_LINE + 8 * _CHUNK_BYTES:
                            raise
            except UnicodeError:
                raise not_in_encoding(file, encoding) from None
            if text:
                yield self._parse(text, first)

    def _rest_of_line(self, stream: IO[Any]) -> Any:
        if len(rest := stream.readline(LONGEST_LINE)) >= LONGEST_LINE:
            raise too_long(str(self.file))
        return rest

    def _parse(self, text: str, first: bool) -> tuple[pa.RecordBatch, Array]:
        """The rows that are not empty; and for each that is, how many of those come before it."""
        dialect, odd = self.dialect, []
        ragged_empty: list[int] = []
        set_aside = itertools.count()
        if first:
            lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
            for _ in range(dialect.skip):
                lines.readline()
            text = lines.read()
        data = f"{text}\n{_MARKER}{dialect.delimiter * (len(dialect.names) - 1)}\n".encode()

        def note(row: Any) -> str:
            earlier_set_aside = next(set_aside)
            if row.text.strip(f'{dialect.delimiter}" \t\x1a'):
                odd.append(row)
            elif row.text.strip(" \t\x1a") or dialect.delimiter in row.text:  # else a blank line
                ragged_empty.append(row.number - 1 - earlier_set_aside)
            return "skip"

        names = [str(index) for index in range(len(dialect.names))]
        try:
            table = csv.read_csv(
                pa.py_buffer(data),
                csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
                csv.ParseOptions(
                    delimiter=dialect.delimiter, quote_char=dialect.quote or False,
                    escape_char=dialect.escape or False,
                    newlines_in_values=True, invalid_row_handler=note,
                ),
                csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )  # fmt: skip
        except pa.ArrowInvalid as error:
            raise InputError(f"Cannot read {self.file} as CSV: {str(error)[:200]}") from None
        if odd and _MARKER not in odd[0].text:
            raise InputError(
                f"A line of {self.file} has {odd[0].actual_columns} cells, not {len(names)}: "
                f"{odd[0].text[:80]!r}. If the file is not cut short or ragged, "
                f"give {option('delimiter')} or {option('skip_lines')}."
            )
        if not len(table) or table[0][-1].as_py() != _MARKER:
            raise _OpenQuoteError(f"{self.file} has a quote that is never closed. Is it cut short?")
        columns = [column.combine_chunks()[:-1] for column in table.columns]
        batch = pa.RecordBatch.from_arrays(columns, list(dialect.names))
        if not dialect.quote_given and text.count("\n") > len(table):
            self._refuse_swallowed_rows(columns)
        return _without_empty_rows(batch, np.array(ragged_empty, np.int64))

    def _refuse_swallowed_rows(self, columns: Sequence[pa.Array]) -> None:
        """Between two stray quotes, whole rows look like one cell."""
        mark, more = self.dialect.delimiter, len(columns) - 1
        for column in columns if more else ():
            spanning = column.filter(pc.match_substring(column, "\n")).to_pylist()
            for cell in spanning:
                lines = [line.count(mark) for line in cell.split("\n")]
                if lines[0] + lines[-1] == more and set(lines[1:-1]) <= {more}:
                    raise InputError(
                        f"A quoted cell of {self.file} seems to hold whole rows: {cell[:60]!r}. "
                        f"Give {option('quote', 'none')} if the quotes are stray, "
                        f"or {option('quote', _QUOTE)} if it is one cell."
                    )


def chunks_in(size: int) -> int:
    return -(-size // _CHUNK_BYTES)


def _without_empty_rows(batch: pa.RecordBatch, ragged: Array) -> tuple[pa.RecordBatch, Array]:
    """`ragged` gives the places in the batch of empty rows that are not in it."""
    if not pc.any(_blank(batch.column(0))).as_py():
        return batch, ragged
    empty = np.asarray(reduce(pc.and_, map(_blank, batch.columns)))
    kept_before = np.concatenate([[0], np.cumsum(~empty)])
    return batch.filter(~empty), kept_before[np.concatenate([np.flatnonzero(empty), ragged])]


def _blank(column: pa.Array) -> pa.Array:
    """Empty, or only dashes, as in a rule under the header."""
    return pc.equal(pc.utf8_trim(column, " \t\xa0-"), "")


@contextmanager
def opened(file: InputFile) -> Iterator[IO[bytes]]:
    file.check_unchanged()
    try:
        with file.access(), file.location.open() as raw:
            kind = compression_of(file)
            if kind == "zip" and len(zipfile.ZipFile(raw).namelist()) != 1:
                raise InputError(f"{file} must hold exactly one file.")
            if kind == "zstd":
                yield io.BufferedReader(pa.CompressedInputStream(raw, "zstd"))
            else:
                yield compr[kind](raw, mode="rb") if kind else raw
    except (EOFError, OSError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        file.check_unchanged()
        if is_failure_of_storage(error):
            raise
        raise InputError(f"Cannot read {file}: {error}") from None


def compression_of(file: InputFile) -> str | None:
    name = file.location.name
    return "zstd" if name.endswith(".zst") else infer_compression(name)
