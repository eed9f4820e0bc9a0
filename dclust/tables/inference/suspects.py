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
from dclust.options.table import Reading
from dclust.tables import text
from dclust.tables.arrays import is_number, is_text, numbers
from dclust.tables.inference.naming import Hint, hint_in, is_measure_name
from dclust.tables.names import folded
from dclust.tables.table import Span, Table

_ROWS = 2000
_FEW_VALUES = 30
_MOSTLY = 0.9
_DATES_AS_NUMBERS = (
    (7_000, 55_000),  # a spreadsheet's days, 1919 to 2050
    (1900_01_01, 2100_12_31),
    (6e8, 2.6e9),  # seconds since 1970, 1989 to 2052; and then in ever finer units
    (6e11, 2.6e12),
    (6e14, 2.6e15),
    (6e17, 2.6e18),
)


class Suspicion(Enum):
    """The value is the reason to give."""

    KEY = "a key, by its name and values"
    CODE = "codes"
    POSTAL_CODE = "postal codes"
    PHONE = "phone numbers"
    OUTCOME = "named like an outcome"
    DATE = "dates, as numbers"


def suspicions(table: Table, names: Iterable[str], options: Reading) -> dict[str, Suspicion]:
    """Those that are borne out."""
    suspects = [
        name
        for name in names
        if hint_in(name) and all(is_number(t) or is_text(t) for t in table.schema[name].types)
    ]
    if table.schema.names.find("x"):  # then y is a coordinate, and no outcome
        suspects = [name for name in suspects if folded(name) != "y"]
    if not suspects:
        return {}
    look = partial(_look, suspects, options.nulls)
    (found,) = tasks.map_in_shares("suspects", look, [table.head(_ROWS)])
    return found


def _look(names: Sequence[str], nulls: Sequence[str], head: Span) -> dict[str, Suspicion]:
    parts: dict[str, list[pa.Array]] = {name: [] for name in names}
    for batch in head.batches(names):
        for name, column in zip(batch.names, batch.columns.columns, strict=True):
            parts[name].append(text.cells(column, nulls).drop_null())
    found = {name: _borne_out(name, pa.concat_arrays(cells)) for name, cells in parts.items()}
    return {name: suspicion for name, suspicion in found.items() if suspicion}


def _borne_out(name: str, cells: pa.Array) -> Suspicion | None:
    hint = hint_in(name)
    distinct = len(cells.unique())
    values = numbers(text.parse(cells, ".").drop_null())
    are_numbers = 2 * len(values) > len(cells)
    if hint is Hint.OUTCOME:
        return Suspicion.OUTCOME if distinct == 2 else None
    if hint is Hint.DATE:
        is_date = are_numbers and _are_dates(values) and not is_measure_name(name)
        return Suspicion.DATE if is_date else None
    if are_numbers and (values % 1).any():
        return None
    digits = numbers(pc.count_substring_regex(cells, r"\d"))
    if hint is Hint.POSTAL_CODE:
        is_flag = 0 < distinct <= 2 and digits.max() < 3
        return None if is_flag else Suspicion.POSTAL_CODE
    if hint is Hint.PHONE:
        return Suspicion.PHONE if not len(cells) or np.median(digits) >= 7 else None
    if hint is Hint.KEY and is_measure_name(name):
        return None

    is_long = are_numbers and np.median(digits) >= 5 and (values % 100).any()
    hardly_repeats = len(cells) > 2 and distinct > _MOSTLY * len(cells)
    if hardly_repeats or (is_long and (hint is Hint.KEY or distinct > _FEW_VALUES)):
        return Suspicion.KEY
    return Suspicion.CODE if hint is Hint.CODE and are_numbers and distinct > 2 else None


def _are_dates(values: Array) -> bool:
    """Some may be 0 or the like, for no date."""
    values = values[values > 0]
    shares = (((values >= low) & (values <= high)).mean() for low, high in _DATES_AS_NUMBERS)
    return bool(len(values)) and max(shares) > 0.98
