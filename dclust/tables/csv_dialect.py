"""How a CSV file is written: its encoding, its delimiter, and where its header is."""

import csv
import io
import re
import statistics
import tempfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from dclust.errors import InputError
from dclust.limits import LONGEST_LINE, MOST_COLUMNS
from dclust.tables.options import Reading

_HEAD_LINES = 200
_NUMBER = re.compile(r"[^\w\s]{0,2}\s?\d[\d.,'\s]*([eE][+-]?\d+)?[^\w\s]{0,2}")

_sniffed: dict[str, tuple[str, str, str]] = {}
"""By first line: the files of a folder share one, and a sniff takes longer than a small file."""


@dataclass(frozen=True)
class Dialect:
    """The first `skip` lines hold any title and the header."""

    encoding: str
    delimiter: str
    quote: str
    escape: str | None
    skip: int
    names: tuple[str, ...]
    has_header: bool

    @classmethod
    def of(cls, head: bytes, whole: bool, options: Reading, file: str) -> "Dialect":
        """From the first bytes of a file, which are the `whole` of a small one."""
        if not whole and b"\0" not in head:
            head = head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1]
        encoding = options.encoding or _encoding(head)
        text = decoded(head, encoding, file).removeprefix("\ufeff")
        if "\0" in text:
            raise InputError(f"{file} is neither Parquet nor text. If it is text, give --encoding.")
        lines = list(islice(io.StringIO(text, newline=""), options.skip_lines or 0, None))
        if not any(line.strip() for line in lines):
            raise InputError(f"{file} is empty.") if whole else too_long(file)

        delimiter, quote, escape = _sniff(lines[:_HEAD_LINES], options.delimiter, file)
        csv.field_size_limit(LONGEST_LINE)
        reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, escapechar=escape)
        rows = [
            ([cell.strip() for cell in row], reader.line_num) for row in islice(reader, _HEAD_LINES)
        ]
        rows = [(row, end) for row, end in rows if any(row)] or rows
        table = [row for row, _ in rows]
        top = _below_title(table) if options.skip_lines is None else 0
        has_header = (
            _is_header(table[top], table[top + 1 :]) if options.header is None else options.header
        )
        first, end = rows[top if has_header else 0]
        if len(first) > MOST_COLUMNS:
            raise InputError(f"{file} has {len(first):,} columns; the limit is {MOST_COLUMNS:,}.")
        names = [
            (name or f"Unnamed: {index}") if has_header else f"column_{index + 1}"
            for index, name in enumerate(first)
        ]
        skip = (options.skip_lines or 0) + (end if has_header else 0)
        return cls(encoding, delimiter, quote, escape, skip, tuple(names), has_header)


def decoded(data: bytes, encoding: str, file: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        raise not_in_encoding(file, encoding) from error


def not_in_encoding(file: str, encoding: str) -> InputError:
    return InputError(f"{file} is not {encoding} text. Give its --encoding, such as cp1252.")


def too_long(file: str) -> InputError:
    return InputError(f"{file} has a line past the limit of {LONGEST_LINE // 2**20} MB.")


def _encoding(head: bytes) -> str:
    from bs4 import UnicodeDammit  # it tries encodings in order, where others guess by statistics

    return UnicodeDammit(head, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"


def _sniff(lines: list[str], given: str | None, file: str) -> tuple[str, str, str | None]:
    # A title misleads the sniffer, so it starts at a line as full as the middle one.
    def marks(line: str) -> int:
        return max(line.count(mark) for mark in ",;\t|")

    lines = [line.rstrip("\r\n") for line in lines if line.strip()]
    usual = marks(lines[len(lines) // 2])
    lines = lines[
        next(at for at, line in enumerate(lines) if 2 * marks(line) > usual or not usual) :
    ]
    if (found := _sniffed.get(lines[0])) is None:
        import duckdb

        with tempfile.TemporaryDirectory() as folder, duckdb.connect() as database:
            sample = Path(folder, "head.csv")
            sample.write_text("\n".join(lines), "utf-8")
            query = (
                "SELECT Delimiter, Quote, Escape FROM sniff_csv(?, all_varchar=true, "
                f"ignore_errors=true, max_line_size={LONGEST_LINE})"
            )
            try:
                found = database.execute(query, [str(sample)]).fetchall()[0]
            except duckdb.Error:
                if not given:
                    raise InputError(
                        f"Cannot tell how {file} is delimited. Give --delimiter."
                    ) from None
                found = (given, '"', '"')
        if len(_sniffed) > 100:
            _sniffed.clear()
        _sniffed[lines[0]] = found
    delimiter, quote, escape = found
    for rival in () if given or delimiter != "," else ";\t":
        if rival in lines[0] and len({line.count(rival) for line in lines}) == 1:
            raise InputError(f"Both ',' and {rival!r} could delimit {file}. Give --delimiter.")
    return given or delimiter, "'" if quote == "'" else '"', "\\" if escape == "\\" else None


def _below_title(rows: list[list[str]]) -> int:
    """The first row that is over half as full as most, or is a header but for its first cell."""
    usual = statistics.median_low(sum(map(bool, row)) for row in rows[len(rows) // 2 :])
    for index, row in enumerate(rows):
        if 2 * sum(map(bool, row)) > usual or (len(row) > 1 and not row[0] and all(row[1:])):
            return index
    return 0


def _is_header(first: list[str], rest: list[list[str]]) -> bool:
    """A first row is data if it has numbers where the rows below do, but for years or 0, 1, 2."""
    above_numbers = [
        cell
        for index, cell in enumerate(first)
        if 2 * sum(index < len(row) and bool(_NUMBER.fullmatch(row[index])) for row in rest)
        > len(rest)
    ]
    if not above_numbers:  # all text: a header's cells do not recur below it
        recurring = sum(
            any(row[i : i + 1] == [cell] for row in rest) for i, cell in enumerate(first)
        )
        return 2 * recurring <= len(first) or first in rest
    numbers = [cell for cell in above_numbers if _NUMBER.fullmatch(cell)]
    if not numbers or any(
        cell and cell.upper() != "NA" for cell in set(above_numbers) - set(numbers)
    ):
        return True
    if len(numbers) < 2 or not all(cell.isdecimal() for cell in numbers):
        return False
    start = int(numbers[0])
    rising = list(map(int, numbers)) == list(range(start, start + len(numbers)))
    return rising and (start == 0 or 1900 <= start <= 2100)
