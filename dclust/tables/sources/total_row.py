"""Refuse a CSV file whose last row adds up the others, as a spreadsheet's often does."""

import logging
import re
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from dclust.engine.tasks import map_in_shares
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.tables import text
from dclust.tables.arrays import numbers
from dclust.tables.sources.csv_file import CsvFragment

_TOTAL = re.compile(r"(grand |sub)?totals?:?( \(.*\))?|sum|summe|gesamt", re.IGNORECASE)
_MAY_BE_A_NAME = ("total", "sum")
_ROUNDING = 0.01
_OUTSIZED = 1.5
"""Where rows have been cut out, a total is still this many times the largest that is left."""
_ENOUGH_ROWS = 10
"""Among fewer, any row may dwarf the others."""
_ROWS_WITH_SUBTOTALS = 4
"""Two rows and a subtotal for each. Subtotals double a column's sum."""


def _label(fragment: CsvFragment) -> str:
    """The first cell of the last row, if it is a word for a total; else nothing."""
    label = next(filter(None, map(str.strip, fragment.last_row)), "")
    return label if _TOTAL.fullmatch(label) else ""


def _adds_up(nulls: Sequence[str], fragment: CsvFragment) -> bool:
    """Whether the last row bears its label out. It may instead be a customer called Total."""
    if _label(fragment).lower() not in _MAY_BE_A_NAME:
        return True
    others = sum(fragment.group_rows) - 1
    last = {mark: _numbers(pa.array(fragment.last_row), mark, nulls) for mark in text.MARKS}
    if all(np.isnan(values).all() for values in last.values()):
        return True  # a footer, or a sum that was saved without its value
    for mark, values in last.items():
        filled = np.flatnonzero(~np.isnan(values)).tolist()
        sums, largest = _sums_and_largest(fragment, filled, others, mark, nulls)
        is_sum = np.isclose(values, sums, rtol=_ROUNDING, atol=0)
        if others >= _ROWS_WITH_SUBTOTALS:
            is_half = np.isclose(values, sums / 2, rtol=_ROUNDING, atol=0)
            is_flag = (values == 1) & (largest == 1)
            is_sum |= is_half & ~is_flag & (np.abs(values) >= largest)
        if others >= _ENOUGH_ROWS:
            is_sum |= np.abs(values) > _OUTSIZED * largest
        if (is_sum & (largest > 0)).any():
            return True
    return False


def _sums_and_largest(
    fragment: CsvFragment, columns: Sequence[int], rows: int, mark: str, nulls: Sequence[str]
) -> tuple[Array, Array]:
    """Each column's sum and largest magnitude in the first `rows`; 0 if it is not in `columns`."""
    names = fragment.dialect.names
    sums = np.zeros(len(names))
    largest = np.zeros(len(names))
    for _, batch in fragment.read(names, 0, rows):
        for index in columns:
            column = np.nan_to_num(_numbers(batch.column(index), mark, nulls))
            sums[index] += column.sum()
            largest[index] = max(largest[index], np.abs(column).max(initial=0))
    return sums, largest


def refuse_totals(fragments: list[CsvFragment], nulls: Sequence[str]) -> None:
    suspects = [fragment for fragment in fragments if _label(fragment)]
    verdicts = map_in_shares("totals", partial(_adds_up, nulls), suspects)
    for fragment, is_total in zip(suspects, verdicts, strict=True):
        start = f"The last row of {fragment.file} starts with {_label(fragment)!r}"
        if is_total:
            raise InputError(
                f"{start}, and seems to add up the others. Remove it; or if it is data, "
                "move it up a line."
            )
        logging.getLogger("dclust").info("%s, but is no sum, so it is read as data.", start)


def _numbers(cells: pa.Array, mark: str, nulls: Sequence[str]) -> Array:
    return numbers(text.parse(text.cells(cells, nulls), mark))
