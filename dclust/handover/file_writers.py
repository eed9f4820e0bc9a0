"""Write rows, as they come, to a CSV file, a workbook or a Parquet file."""

import logging
import math
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
import xlsxwriter

from dclust.errors import InputError
from dclust.tables.arrays import as_text, is_date, is_number, plain
from dclust.wording import listed

_SHEET_ROWS = 1_048_575
"""Below the headings."""
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767
_SHEET_DIGITS = 15
_FIRST_DAY = date(1900, 3, 1).toordinal()
_CELLS_AT_ONCE = 2**17
_OTHER_FORMATS = "Export to .csv or .parquet."

_FORMULA = r"^[=+\-@\t\r]"
_HARMLESS = r"^[+-]?[\d.,]*([eE][+-]?\d+)?%?$"
"""A sign or a number, which a spreadsheet does not run."""


@dataclass(frozen=True)
class RowStream:
    """So many rows, in `parts` that are read as they are needed."""

    schema: pa.Schema
    count: int
    parts: Iterator[pa.Table]


def write_parquet(rows: RowStream, stream: IO[bytes]) -> None:
    with pq.ParquetWriter(stream, rows.schema) as writer:
        for part in rows.parts:
            writer.write_table(part)


def write_csv(rows: RowStream, stream: IO[bytes]) -> None:
    names = _never_run(pa.array(rows.schema.names)).to_pylist()

    changed: dict[str, None] = {}

    def for_csv(part: pa.Table) -> pa.Table:
        columns = []
        for name, column in zip(rows.schema.names, part.columns, strict=True):
            cells = _simple(column.combine_chunks())
            columns.append(_never_run(cells) if cells.type == pa.string() else cells)
            if columns[-1] is not cells:
                changed[name] = None
        return pa.table(columns, names)

    with pyarrow.csv.CSVWriter(stream, for_csv(rows.schema.empty_table()).schema) as writer:
        for part in rows.parts:
            writer.write_table(for_csv(part))
    if changed:
        logging.getLogger("dclust").warning(
            "Text that a spreadsheet would run got an apostrophe in front, in %s. A .parquet or "
            ".xlsx file has it unchanged.",
            listed([repr(name) for name in changed]),
        )


def write_workbook(rows: RowStream, stream: IO[bytes]) -> None:
    _require_fits_a_sheet(rows)
    with tempfile.TemporaryDirectory(prefix="dclust-") as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "use_zip64": True}
        book = xlsxwriter.Workbook(stream, settings)
        sheet = _Sheet(book, rows.schema)
        for part in rows.parts:
            for batch in part.to_batches(max(1, _CELLS_AT_ONCE // part.num_columns)):
                sheet.append(batch)
        sheet.add_filter()
        book.close()


WRITERS: dict[str, Callable[[RowStream, IO[bytes]], None]] = {
    ".csv": write_csv,
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
}


def _simple(column: pa.Array) -> pa.Array:
    """As numbers, dates or text, with null for NaN."""
    kind = plain(column.type)
    if pa.types.is_floating(kind):
        column = column.cast(pa.float32() if kind == pa.float16() else kind)
        return pc.if_else(pc.is_nan(column), None, column)
    return column.cast(kind) if is_number(kind) or is_date(kind) else as_text(column)


def _never_run(cells: pa.Array) -> pa.Array:
    """With an apostrophe before any text that a spreadsheet would take for a formula."""
    is_formula = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _HARMLESS)
    )
    if not pc.any(is_formula).as_py():
        return cells
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", cells, ""), cells)


def _require_fits_a_sheet(rows: RowStream) -> None:
    for what, count, most in (
        ("rows", rows.count, _SHEET_ROWS),
        ("columns", len(rows.schema), _SHEET_COLUMNS),
    ):
        if count > most:
            raise InputError(
                f"There are {count:,} {what}, and a sheet holds {most:,}. {_OTHER_FORMATS}"
            )


class _Sheet:
    """Each cell is written by its type, so no text becomes a formula or a link.

    A number or a date that a sheet would change is written as text.
    """

    def __init__(self, book: Any, schema: pa.Schema) -> None:
        self._sheet = book.add_worksheet("Segments")
        self._names = schema.names
        self._day = book.add_format({"num_format": "yyyy-mm-dd"})
        self._time = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._whole = book.add_format({"num_format": "0"})
        self._line = 0
        bold = book.add_format({"bold": True})
        for column, name in enumerate(self._names):
            width = 40 if name == "segment" else min(40, max(len(name) + 4, 12))
            is_time = pa.types.is_timestamp(schema.types[column])
            self._sheet.set_column(column, column, 20 if is_time else width)
            self._sheet.write_string(0, column, name, bold)
        self._sheet.freeze_panes(1, 0)

    def append(self, batch: pa.RecordBatch) -> None:
        columns = [_values(_simple(column)) for column in batch.columns]
        for cells in zip(*columns, strict=True):
            self._line += 1
            for column, cell in enumerate(cells):
                if cell is not None:
                    self._write(column, cell)

    def add_filter(self) -> None:
        self._sheet.autofilter(0, 0, self._line, len(self._names) - 1)

    def _write(self, column: int, cell: Any) -> None:
        sheet, line = self._sheet, self._line
        if isinstance(cell, float) and math.isfinite(cell):
            sheet.write_number(line, column, cell)
        elif isinstance(cell, bool):
            sheet.write_boolean(line, column, cell)
        elif isinstance(cell, int) and abs(cell) < 10**_SHEET_DIGITS:
            sheet.write_number(line, column, cell, self._whole)
        elif isinstance(cell, Decimal) and len(cell.normalize().as_tuple().digits) <= _SHEET_DIGITS:
            sheet.write_number(line, column, cell)
        elif isinstance(cell, date) and cell.toordinal() >= _FIRST_DAY:
            form = self._time if isinstance(cell, datetime) else self._day
            sheet.write_datetime(line, column, cell, form)
        else:
            self._write_text(column, str(cell))

    def _write_text(self, column: int, text: str) -> None:
        if len(text) > _CELL_CHARACTERS:
            raise InputError(
                f"Column {self._names[column]!r} has a text of {len(text):,} characters in row "
                f"{self._line:,}, and a cell holds {_CELL_CHARACTERS:,}. {_OTHER_FORMATS}"
            )
        self._sheet.write_string(self._line, column, text)


def _values(column: pa.Array) -> list[Any]:
    """A sheet knows no time zone, so a time is as the clock showed it in its column's."""
    if column.type == pa.float32():  # or 0.1 would show as 0.100000001
        column = column.cast(pa.string()).cast(pa.float64())
    if pa.types.is_timestamp(column.type):
        local = pc.local_timestamp(column) if column.type.tz else column
        column = local.cast(pa.timestamp("us"), safe=False)
    try:
        return list(column.to_pylist())
    except (OverflowError, ValueError):  # a date such as `infinity`, which Python lacks
        return list(as_text(column).to_pylist())
