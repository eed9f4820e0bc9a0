"""Find the dialect of a CSV file from its first lines.

Its libraries are slow to import, so this module is loaded only once CSV has been met.
"""

import csv
import io
import statistics
import tempfile
from itertools import islice
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from bs4 import UnicodeDammit

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import LONGEST_LINE, MOST_COLUMNS
from dclust.options.table import Reading
from dclust.spelling import option
from dclust.tables import text as cell_text
from dclust.tables.arrays import numbers
from dclust.tables.sources.csv_dialect import CsvDialect, decoded, too_long
from dclust.tables.sources.csv_file import CsvFragment, chunks_in, compression_of, opened
from dclust.tables.sources.listing import InputFile

_HEAD_BYTES = 2**18
_HEAD_LINES = 200

_sniffed: dict[tuple[str, bool], tuple[str, str]] = {}
"""The files of a folder start alike, and a sniff takes longer than reading a small one."""


def inspect(file: InputFile, options: Reading) -> CsvFragment:
    """The file, with its dialect and its number of chunks. Its rows are not yet counted."""
    with opened(file) as stream:
        head = stream.read(_HEAD_BYTES)
        if head.count(b"\n") < 20:
            head += stream.read(LONGEST_LINE)
        whole = not stream.read(1)
    dialect = _dialect(head, whole, options, str(file))
    plain = b"\n" in head and b"\0" not in head and not compression_of(file)
    size = file.location.fs.size(file.location.path) if plain and not whole else 0
    return CsvFragment.uncounted(file, dialect, chunks_in(size))


def _dialect(head: bytes, whole: bool, options: Reading, file: str) -> CsvDialect:
    """From the first bytes of a file, which are the `whole` of a small one."""
    if whole and not head:
        raise InputError(f"{file} is empty.")
    if not whole and b"\0" not in head:
        head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
    encoding = options.encoding or _encoding(head)
    text = decoded(head, encoding, file).removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(
            f"{file} is neither Parquet nor text. If it is text, give {option('encoding')}."
        )
    lines = list(islice(io.StringIO(text, newline=""), options.skip_lines or 0, None))
    if not any(line.strip() for line in lines):
        raise InputError(f"{file} is empty.") if whole else too_long(file)

    delimiter, escape = _sniff(lines[:_HEAD_LINES], options.delimiter, file)
    # A sniffed ' is as likely to be an apostrophe, and would swallow the rows up to the next.
    quote = None if options.quote == "none" else options.quote or '"'
    csv.field_size_limit(LONGEST_LINE)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, escapechar=escape)
    rows = [
        ([cell.strip() for cell in row], reader.line_num) for row in islice(reader, _HEAD_LINES)
    ]
    rows = [(row, end) for row, end in rows if any(row)] or rows
    table = [row for row, _ in rows]
    top = _below_title(table) if options.skip_lines is None else 0
    has_header = (
        _is_header(table[top], table[top + 1 :], options, file)
        if options.header is None
        else options.header
    )
    first, end = rows[top if has_header else 0]
    if len(first) > MOST_COLUMNS:
        raise InputError(f"{file} has {len(first):,} columns; the limit is {MOST_COLUMNS:,}.")
    names = [
        (name or f"Unnamed: {index}") if has_header else f"column_{index + 1}"
        for index, name in enumerate(first)
    ]
    skip = (options.skip_lines or 0) + (end if has_header else 0)
    return CsvDialect(
        encoding, delimiter, quote, bool(options.quote), escape, skip, tuple(names), has_header
    )


def _encoding(head: bytes) -> str:
    # It tries the encodings in order, where other libraries guess by statistics.
    return UnicodeDammit(head, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"


def _sniff(lines: list[str], given: str | None, file: str) -> tuple[str, str | None]:
    # A title misleads the sniffer, so it starts at a line as full as the middle one.
    def marks(line: str) -> int:
        return max(line.count(mark) for mark in ",;\t|")

    lines = [line.rstrip("\r\n") for line in lines if line.strip()]
    usual = marks(lines[len(lines) // 2])
    lines = lines[
        next(at for at, line in enumerate(lines) if 2 * marks(line) > usual or not usual) :
    ]
    key = lines[0], any('\\"' in line for line in lines)
    if (found := _sniffed.get(key)) is None:
        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
            sample = Path(folder, "head.csv")
            sample.write_text("\n".join(lines), "utf-8")
            query = (
                "SELECT Delimiter, Escape FROM sniff_csv(?, all_varchar=true, "
                f"ignore_errors=true, max_line_size={LONGEST_LINE})"
            )
            try:
                found = database.execute(query, [str(sample)]).fetchall()[0]
            except duckdb.Error:
                if not given:
                    raise InputError(
                        f"Cannot tell how {file} is delimited. Give {option('delimiter')}."
                    ) from None
                found = (given, '"')
        if len(_sniffed) > 100:
            _sniffed.clear()
        _sniffed[key] = found
    delimiter, escape = found
    for rival in () if given or delimiter != "," else ";\t":
        if rival in lines[0] and len({line.count(rival) for line in lines}) == 1:
            raise InputError(
                f"Both ',' and {rival!r} could delimit {file}. Give {option('delimiter')}."
            )
    return given or delimiter, "\\" if escape == "\\" else None


def _below_title(rows: list[list[str]]) -> int:
    """The first row that is over half as full as most, or is a header but for its first cell."""
    usual = statistics.median_low(sum(map(bool, row)) for row in rows[len(rows) // 2 :])
    for index, row in enumerate(rows):
        if 2 * sum(map(bool, row)) > usual or (len(row) > 1 and not row[0] and all(row[1:])):
            return index
    return 0


def _is_header(first: list[str], rest: list[list[str]], options: Reading, file: str) -> bool:
    """A first row is data if it has no word where the rows below have numbers."""
    rows = [(row + [""] * len(first))[: len(first)] for row in [first, *rest[:20]]]
    cells = cell_text.cells(pa.array([cell for row in rows for cell in row]), options.nulls)
    point, comma = (numbers(cell_text.parse(cells, mark)) for mark in cell_text.MARKS)
    values = np.where(np.isnan(point), comma, point).reshape(len(rows), -1)
    blank = numbers(cells.is_null()).reshape(values.shape) > 0
    numeric = 2 * (~np.isnan(values[1:])).sum(axis=0) > (~blank[1:]).sum(axis=0)
    if not numeric.any():  # all text: a header's cells do not recur below it
        recurring = sum(
            any(row[i : i + 1] == [cell] for row in rest) for i, cell in enumerate(first)
        )
        return 2 * recurring <= len(first) or first in rest
    top, below = values[0, numeric & ~blank[0]], values[1:, numeric]
    if np.isnan(top).any() or not len(top):
        return True

    def years(values: Array) -> bool:
        return bool(((values >= 1900) & (values <= 2100) & (values % 1 == 0)).all())

    counting = len(top) > 1 and (np.diff(top) == 1).all() and not (top % 1).any()
    if (years(top) and not years(below[~np.isnan(below)])) or (counting and top[0] == 0):
        return True
    if counting:
        raise InputError(
            f"The first row of {file} may be names or data. "
            f"Give {option('header', True)} or {option('header', False)}."
        )
    return False
