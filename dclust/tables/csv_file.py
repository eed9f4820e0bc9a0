"""Read one CSV file as columns of text.

A plain file is cut at line ends into chunks that tasks read apart. A line end inside
quotes is no place to cut, so each chunk is parsed with a marker row after it: if the
marker does not come out as a row, the file is read from end to end instead.
"""

import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from fsspec.compression import compr
from fsspec.utils import infer_compression
from pyarrow import csv

from dclust.errors import InputError
from dclust.limits import LONGEST_LINE
from dclust.storage.retry import is_failure_of_storage
from dclust.tables.csv_dialect import Dialect, decoded, not_in_encoding, too_long
from dclust.tables.listing import InputFile

_CHUNK_BYTES = 4 * 2**20
_MARKER = "\x02\x03\x02"
_TOTAL = re.compile(r"(grand |sub)?totals?:?( \(.*\))?|sum|summe|gesamt", re.IGNORECASE)


class _OpenQuoteError(InputError):
    """The text ends inside a quoted cell."""


@dataclass(frozen=True)
class CsvSource:
    """A group is a chunk, or the whole file if `chunks` is 0. `counted` fills in their rows."""

    file: InputFile
    dialect: Dialect
    chunks: int
    group_rows: tuple[int, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, pa.string()) for name in self.dialect.names])

    def count(self, group: int) -> int | InputError:
        """A group's rows, or its error, which means nothing if the one before was cut badly."""
        rows, last = 0, None
        try:
            for batch in self._read(group):
                rows, last = rows + len(batch), batch if len(batch) else last
            if last and group >= self.chunks - 1:
                self._refuse_total(last)
        except InputError as error:
            return error
        return rows

    def counted(self, counts: Sequence[int | InputError]) -> "CsvSource | None":
        """None if the file must be read whole."""
        for count in counts:
            if isinstance(count, _OpenQuoteError) and self.chunks:
                return None
            if isinstance(count, InputError):
                raise count
        return replace(self, group_rows=tuple(n for n in counts if isinstance(n, int)))

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Rows start..stop, a few at a time, each with its first row."""
        for group, at in enumerate(accumulate(self.group_rows[:-1], initial=0)):
            if at < stop and at + self.group_rows[group] > start:
                for batch in self._read(group):
                    if at + len(batch) > start:
                        part = batch.slice(0, stop - at).slice(max(0, start - at))
                        yield max(at, start), part.select(columns)
                    at += len(batch)
                    if at >= stop:
                        break
        self.file.check_unchanged()

    def _read(self, group: int) -> Iterator[pa.RecordBatch]:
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

    def _parse(self, text: str, first: bool) -> pa.RecordBatch:
        dialect, odd = self.dialect, []
        if first:
            lines = io.StringIO(text.removeprefix("\ufeff"), newline="")
            for _ in range(dialect.skip):
                lines.readline()
            text = lines.read()
        data = f"{text}\n{_MARKER}{dialect.delimiter * (len(dialect.names) - 1)}\n".encode()

        def note(row: Any) -> str:
            if row.text.strip(f'{dialect.delimiter}" \t\x1a'):
                odd.append(row)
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
                "give --delimiter or --skip-lines."
            )
        if not len(table) or table[0][-1].as_py() != _MARKER:
            raise _OpenQuoteError(f"{self.file} has a quote that is never closed. Is it cut short?")
        columns = [column.combine_chunks()[:-1] for column in table.columns]
        batch = pa.RecordBatch.from_arrays(columns, list(dialect.names))
        if not dialect.quote_given and text.count("\n") > len(table):
            self._refuse_swallowed_rows(columns)
        if pc.any(_blank(columns[0])).as_py():
            return batch.filter(pc.invert(reduce(pc.and_, map(_blank, columns))))
        return batch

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
                        "Give --quote none if the quotes are stray, "
                        "or --quote '\"' if it is one cell."
                    )

    def _refuse_total(self, last: pa.RecordBatch) -> None:
        label = next(cell for column in last.columns if (cell := column[-1].as_py().strip()))
        if _TOTAL.fullmatch(label):
            raise InputError(
                f"The last row of {self.file} starts with {label!r}, so it seems to add up the "
                "others. Remove it."
            )


def chunks_in(size: int) -> int:
    return -(-size // _CHUNK_BYTES)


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
