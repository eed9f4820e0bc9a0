"""Refuse a CSV file whose last row adds up the others, as a spreadsheet's often does."""

import logging
import re

import numpy as np
import pyarrow as pa

from dclust.engine.tasks import map_in_shares
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.tables import text
from dclust.tables.arrays import numbers
from dclust.tables.csv_file import CsvSource

_TOTAL = re.compile(r"(grand |sub)?totals?:?( \(.*\))?|sum|summe|gesamt", re.IGNORECASE)
_ROUNDING = 0.01
_OUTSIZED = 1.5
"""Where subtotals swell the sum, or rows have been cut out, a total still dwarfs every row."""
_ENOUGH_ROWS = 10
"""Among fewer, any row may dwarf the others."""


def _label(source: CsvSource) -> str | None:
    """The first word of the last row, if it is one for a total."""
    label = next(filter(None, map(str.strip, source.last_row)), "")
    return label if _TOTAL.fullmatch(label) else None


def _adds_up(source: CsvSource) -> bool:
    """Whether the last row bears its label out. It may instead be a customer called Total."""
    names, others = source.dialect.names, sum(source.group_rows) - 1
    last = {mark: _numbers(pa.array(source.last_row), mark) for mark in text.MARKS}
    if all(np.isnan(values).all() for values in last.values()):
        return True  # a footer, or a sum that was saved without its value
    for mark, values in last.items():
        sums, largest = np.zeros(len(names)), np.zeros(len(names))
        for _, batch in source.batches(names, 0, others):
            for index in np.flatnonzero(~np.isnan(values)).tolist():
                column = np.nan_to_num(_numbers(batch.column(index), mark))
                sums[index] += column.sum()
                largest[index] = max(largest[index], np.abs(column).max(initial=0))
        is_sum = np.abs(values - sums) <= _ROUNDING * np.abs(sums)
        is_outsized = (np.abs(values) > _OUTSIZED * largest) & (others >= _ENOUGH_ROWS)
        if ((is_sum | is_outsized) & (largest > 0)).any():
            return True
    return False


def refuse_totals(sources: list[CsvSource]) -> None:
    suspects = [source for source in sources if _label(source)]
    for source, is_total in zip(suspects, map_in_shares("totals", _adds_up, suspects), strict=True):
        start = f"The last row of {source.file} starts with {_label(source)!r}"
        if is_total:
            raise InputError(
                f"{start}, and seems to add up the others. Remove it; or if it is data, "
                "move it up a line."
            )
        logging.getLogger("dclust").info("%s, but is no sum, so it is read as data.", start)


def _numbers(cells: pa.Array, mark: str) -> Array:
    return numbers(text.parse(text.cells(cells, ()), mark))
