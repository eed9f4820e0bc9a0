"""Columns whose names hint that they are no measures. The table's first rows bear that out or not.

`phone` may be a number to call or a yes or no, and `order_number` a key or a customer's count.
"""

from collections.abc import Iterable, Sequence
from enum import Enum
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine import tasks
from dclust.kernels.buffers import Array
from dclust.limits import MOST_COUNTED_LEVELS
from dclust.options.table import Reading
from dclust.tables import text
from dclust.tables.arrays import is_number, is_text, numbers
from dclust.tables.inference import reasons
from dclust.tables.inference.evidence import gather
from dclust.tables.inference.naming import Hint, hint_in, is_measure_name
from dclust.tables.names import folded
from dclust.tables.schema import Column
from dclust.tables.table import Span, Table

_ROWS = 2000
_FEW_VALUES = 30
_MOSTLY = 0.98
_SURELY_UNIQUE = 30
"""This many values without a repeat are no accident."""

_YES_OR_NO = {"yes", "no", "y", "n", "true", "false", "t", "f", "good", "bad"}
_SERIAL_DAYS = {Hint.DATE: (7_000, 55_000), Hint.MAYBE_DATE: (40_000, 48_000)}
"""A spreadsheet's days: 1919 to 2050, or for a vaguer name 2009 to 2031."""
_OTHER_DATES = (
    (1900_01_01, 2100_12_31),
    (6e8, 2.6e9),  # seconds since 1970, 1989 to 2052; and then in ever finer units
    (6e11, 2.6e12),
    (6e14, 2.6e15),
    (6e17, 2.6e18),
)
_NO_END = 9999_12_31, 2_958_465


class Suspicion(Enum):
    """The value is the reason to give."""

    KEY = reasons.NAMED_KEY
    CODE = "codes"
    POSTAL_CODE = "postal codes"
    PHONE = "phone numbers"
    OUTCOME = reasons.OUTCOME
    DATE = "dates, as numbers"


def suspicions(table: Table, names: Iterable[str], options: Reading) -> dict[str, Suspicion]:
    """Those that are borne out."""
    suspects = [name for name in names if hint_in(name) and _is_plain(table.schema[name])]
    if table.schema.names.find("x"):  # then y is a coordinate, and no outcome
        suspects = [name for name in suspects if folded(name) != "y"]
    if not suspects:
        return {}
    cells = first_cells(table, suspects, options)

    # The first rows of a sorted table may show too little.
    unclear = [name for name in suspects if len(cells[name].unique()) <= 2 and table.rows > _ROWS]
    for name, found in gather(table, (), options, counted=unclear).items():
        if found.levels is not None:
            twice = [level for level, rows in found.levels.items() for _ in range(min(2, rows))]
            cells[name] = text.cells(pa.array(twice, pa.string()), ()).drop_null()
        elif hint_in(name) is Hint.OUTCOME:
            del cells[name]
    borne_out = {name: _borne_out(name, own) for name, own in cells.items()}
    return {name: suspicion for name, suspicion in borne_out.items() if suspicion}


def first_cells(table: Table, names: Sequence[str], options: Reading) -> dict[str, pa.Array]:
    """Those of each column that are filled in the table's first rows, as text."""
    if not names:
        return {}
    read = partial(_cells, names, options.nulls)
    (cells,) = tasks.map_in_shares("first", read, [table.head(_ROWS)])
    return cells


def seldom_repeating(table: Table, names: Sequence[str], reading: Reading) -> set[str]:
    """Those whose first rows show that they are neither numbers nor categories.

    To judge every cell of such a column can take longer than the fit does.
    """
    texts = [name for name in names if table.schema[name].has(is_text)]
    return {
        name
        for name, cells in first_cells(table, texts, reading).items()
        if len(cells.unique()) > MOST_COUNTED_LEVELS
        and all(2 * text.parse(cells, mark).null_count > len(cells) for mark in text.MARKS)
    }


def _is_plain(column: Column) -> bool:
    return all(is_number(kind) or is_text(kind) for kind in column.types)


def _cells(names: Sequence[str], nulls: Sequence[str], head: Span) -> dict[str, pa.Array]:
    parts: dict[str, list[pa.Array]] = {name: [] for name in names}
    for batch in head.batches(names):
        for name, column in zip(batch.names, batch.columns.columns, strict=True):
            parts[name].append(text.cells(column, nulls).drop_null())
    return {name: pa.concat_arrays(cells) for name, cells in parts.items()}


def _borne_out(name: str, cells: pa.Array) -> Suspicion | None:
    hint = hint_in(name)
    distinct = len(cells.unique())
    values = numbers(text.parse(cells, ".").drop_null())
    are_numbers = 2 * len(values) > len(cells)
    if hint is Hint.OUTCOME:
        are_answers = set(pc.utf8_lower(cells.unique()).to_pylist()) <= _YES_OR_NO
        is_outcome = distinct == 2 and (are_numbers or are_answers or folded(name) == "y")
        return Suspicion.OUTCOME if is_outcome else None
    if hint in _SERIAL_DAYS:
        is_date = are_numbers and _are_dates(values, _SERIAL_DAYS[hint])
        return Suspicion.DATE if is_date and not is_measure_name(name) else None
    if are_numbers and not (np.isfinite(values) & (values == np.rint(values))).all():
        return None

    digits = numbers(pc.count_substring_regex(cells, r"\d"))
    if hint is Hint.POSTAL_CODE:
        is_flag = 0 < distinct <= 2 and digits.max() < 3
        return None if is_flag else Suspicion.POSTAL_CODE
    if hint is Hint.PHONE:
        return Suspicion.PHONE if len(cells) and np.median(digits) >= 7 else None
    if hint is Hint.MAYBE_KEY:
        return Suspicion.KEY if distinct == len(cells) >= _SURELY_UNIQUE else None
    if hint is Hint.KEY and is_measure_name(name):
        return None

    is_long = are_numbers and np.quantile(digits, 0.1) >= 5 and (values % 100).any()
    hardly_repeats = len(cells) > 2 and distinct > _MOSTLY * len(cells)
    if hardly_repeats or (is_long and (hint is Hint.KEY or distinct > _FEW_VALUES)):
        return Suspicion.KEY
    return Suspicion.CODE if hint is Hint.CODE and are_numbers and distinct > 2 else None


def _are_dates(values: Array, serial_days: tuple[float, float]) -> bool:
    """Some may be 0 or the year 9999, for no date."""
    values = values[(values > 0) & ~np.isin(values, _NO_END)]
    if not len(values):
        return False
    ranges = serial_days, *_OTHER_DATES
    return any(((values >= low) & (values <= high)).mean() > _MOSTLY for low, high in ranges)
