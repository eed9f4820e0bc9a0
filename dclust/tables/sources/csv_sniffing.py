"""Find the dialect of a CSV file from its first lines.

Its libraries are slow to import, so this module is loaded only once CSV has been met.
"""

import csv
import io
import re
import statistics
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import islice
from typing import NamedTuple

import chardet
import clevercsv
import numpy as np
import pyarrow as pa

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
_DELIMITERS = ",;\t|"
_QUOTED_CELL = re.compile(f'(?<![^{_DELIMITERS}\r\n]) *("[^"]*")+')
_CONTROLS_AS_SPACES = bytes.maketrans(bytes(range(32)), b" " * 32)
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")


Sniffed = dict[Hashable, clevercsv.dialect.SimpleDialect | None]
"""For one input. Its files are alike, and a sniff takes longer than reading a small one."""


def inspect(file: InputFile, options: Reading, sniffed: Sniffed) -> CsvFragment:
    """The file, with its dialect and its number of chunks. Its rows are not yet counted."""
    with opened(file, in_order=compression_of(file) is not None) as stream:
        head = stream.read(_HEAD_BYTES)
        if head.count(b"\n") < 20:
            head += stream.read(LONGEST_LINE)
        whole = not stream.read(1)
    dialect = _dialect(head, whole, options, str(file), sniffed)
    plain = b"\n" in head and b"\0" not in head and not compression_of(file)
    size = file.location.fs.size(file.location.path) if plain and not whole else 0
    return CsvFragment.uncounted(file, options, dialect, chunks_in(size))


def _dialect(head: bytes, whole: bool, options: Reading, file: str, sniffed: Sniffed) -> CsvDialect:
    """From the first bytes of a file, which are the `whole` of a small one."""
    encoding, lines = _first_lines(head, whole, options, file)
    filled = list(islice(filter(str.strip, lines), _HEAD_LINES))
    delimiter, escape = _sniff(filled, options.delimiter, file, sniffed)
    # A sniffed ' is as likely to be an apostrophe, and would swallow the rows up to the next.
    quote = None if options.quote == "none" else options.quote or '"'

    csv.field_size_limit(LONGEST_LINE)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, escapechar=escape)
    rows = [
        _Row([cell.strip() for cell in cells], reader.line_num)
        for cells in islice(filter(None, reader), _HEAD_LINES)
    ]
    rows = [row for row in rows if any(row.cells)] or rows
    table = [row.cells for row in rows]
    top = _below_title(table) if options.skip_lines is None else 0
    has_header = options.header
    if has_header is None:
        has_header = _is_header(table[top], table[top + 1 :], options, file)

    skip = options.skip_lines or 0
    if has_header:
        names = [name or f"Unnamed: {index}" for index, name in enumerate(table[top])]
        skip += rows[top].last_line
    else:
        names = [f"column_{index + 1}" for index in range(len(table[0]))]
    if len(names) > MOST_COLUMNS:
        raise InputError(f"{file} has {len(names):,} columns; the limit is {MOST_COLUMNS:,}.")
    return CsvDialect(
        encoding=encoding,
        delimiter=delimiter,
        quote=quote,
        escape=escape,
        skip=skip,
        names=tuple(names),
        has_header=has_header,
    )


class _Row(NamedTuple):
    cells: list[str]
    last_line: int


def _first_lines(head: bytes, whole: bool, options: Reading, file: str) -> tuple[str, list[str]]:
    """The encoding, and the lines below any that the user said to skip."""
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
    return encoding, lines


def _encoding(head: bytes) -> str:
    if b"\0" not in head:  # a few control bytes, as in bar codes, would pass for a binary file
        head = head.translate(_CONTROLS_AS_SPACES)
    found = chardet.detect(
        head, include_encodings=_ENCODINGS, max_bytes=LONGEST_LINE, compat_names=False
    )["encoding"]
    # A file that starts as plain ASCII may go on as UTF-8. None is for bytes that are not text.
    return "utf-8" if found is None or found == "ascii" else found


def _sniff(
    lines: Sequence[str], given: str | None, file: str, sniffed: Sniffed
) -> tuple[str, str | None]:
    """The delimiter, and the backslash if that escapes quotes."""
    has_escapes = any('\\"' in line for line in lines)
    if given and not has_escapes:
        return given, None
    unquoted = _QUOTED_CELL.sub('""', "".join(lines).replace('\\"', "")).splitlines()
    candidates = given or _most_regular(unquoted)
    likeness = lines[0], candidates, has_escapes
    if likeness not in sniffed:
        detector = clevercsv.Detector()
        sniffed[likeness] = detector.detect("".join(lines), delimiters=candidates)
    found = sniffed[likeness]
    escape = "\\" if has_escapes and found and found.escapechar == "\\" else None
    if given:
        return given, escape

    if found is None and any(mark in line for line in unquoted for mark in _DELIMITERS):
        raise InputError(f"Cannot tell how {file} is delimited. Give {option('delimiter')}.")
    delimiter = found.delimiter if found and found.delimiter else ","  # one column has none
    _require_no_rival(delimiter, [line for line in unquoted if delimiter in line], file)
    return delimiter, escape


def _most_regular(lines: Sequence[str]) -> str:
    """The marks that the most lines have equally often. A title is then one line against many."""
    agreeing = {}
    for mark in _DELIMITERS:
        usual, times = Counter(line.count(mark) for line in lines).most_common(1)[0]
        agreeing[mark] = times if usual else 0
    return "".join(mark for mark in _DELIMITERS if agreeing[mark] == max(agreeing.values()))


def _require_no_rival(delimiter: str, lines: Sequence[str], file: str) -> None:
    """`1,5;2,5` may be two numbers with decimal commas, or three cells."""
    for rival in ";\t":
        counts = {(line.count(","), line.count(rival)) for line in lines}
        if len(counts) != 1:
            continue
        commas, rivals = counts.pop()
        if rivals and (delimiter == "," or (delimiter == rival and commas >= rivals)):
            raise InputError(
                f"Both ',' and {rival!r} could delimit {file}. Give {option('delimiter')}."
            )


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
