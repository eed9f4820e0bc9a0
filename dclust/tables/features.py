"""A feature: how one input column becomes one or more columns of numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.extent import inspect
from dclust.limits import LARGEST_VALUE
from dclust.tables import text
from dclust.tables.arrays import is_date, is_number, is_number_list, is_text, numbers

Locate = Callable[[int], str]
"""Says where a row is, for an error."""


@dataclass(frozen=True)
class Feature:
    """`kind` is "number", "date" (days since 1970), "category" (one-hot) or "list".

    `reading` is how text becomes a number or a date, and `nulls` are the user's spellings
    of a missing value. A `flag` came as true and false, which SQL must cast in two steps.
    """

    name: str
    kind: str = "number"
    width: int = 1
    levels: Sequence[str] = ()
    reading: str | None = None
    nulls: Sequence[str] = ()
    flag: bool = False

    def encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        """Fill `out`, which is `width` by rows, with NaN where a value is missing."""
        if column.null_count == len(column):
            out[:] = np.nan
        elif self.kind == "category":
            cells = text.cells(column, self.nulls, usual_nulls=False)
            level = numbers(pc.index_in(cells, pa.array(self.levels)))
            out[:] = level == np.arange(self.width)[:, None]  # a level never seen is none of them
            out[:, numbers(cells.is_null()) > 0] = np.nan
        elif self.kind == "list" and is_number_list(column.type):
            self._encode_lists(column, out, locate)
        elif self.kind != "list" and is_text(column.type):
            out[0] = numbers(self._parsed(text.cells(column, self.nulls), locate))
        elif self.kind == "date" and is_date(column.type):
            out[0] = numbers(text.days(column))
        elif self.kind == "number" and is_number(column.type):
            out[0] = numbers(column)
        else:
            raise InputError(
                f"Column {self.name!r} holds {column.type}, not a {self.kind}, {locate(0)}."
            )

    def _parsed(self, cells: pa.Array, locate: Locate) -> pa.Array:
        values = text.parse(cells, self.reading or ("ymd" if self.kind == "date" else "."))
        if values.null_count > cells.null_count:
            row = pc.index(pc.and_(cells.is_valid(), values.is_null()), True).as_py()
            raise InputError(
                f"Column {self.name!r} has {cells[row].as_py()[:60]!r} {locate(row)}, "
                f"which is not a {self.kind}."
            )
        return values

    def _encode_lists(self, column: pa.Array, out: Array, locate: Locate) -> None:
        lengths = numbers(pc.list_value_length(column))
        present = ~np.isnan(lengths)
        for row in np.flatnonzero(present & (lengths != self.width))[:1]:
            raise InputError(
                f"Column {self.name!r} has a list of {lengths[row]:.0f} values, "
                f"not {self.width}, {locate(row)}."
            )
        out[:, ~present] = np.nan
        out[:, present] = numbers(column.flatten()).reshape(-1, self.width).T


def widths(features: Sequence[Feature]) -> list[int]:
    return [feature.width for feature in features]


def starts(features: Sequence[Feature]) -> Array:
    """Each feature's first column among them all."""
    return np.cumsum([0, *widths(features)[:-1]])


def check_values(
    rows: Array,
    features: Sequence[Feature],
    locate: Locate,
    *,
    missing_allowed: bool,
    verb: str = "has",
) -> bool:
    """Refuse infinity and the like. Returns whether any value is missing."""
    if inspect(rows.ravel("K"))[0].largest <= LARGEST_VALUE:
        return False
    sizes = np.abs(rows, dtype=np.float64)
    bad = sizes > LARGEST_VALUE if missing_allowed else ~(sizes <= LARGEST_VALUE)
    for row, column in np.argwhere(bad)[:1]:
        name = features[np.searchsorted(starts(features), column, "right") - 1].name
        raise InputError(
            f"Column {name!r} {verb} {describe(rows[row, column])} {locate(row)}. "
            "Mend or drop such rows, or leave the column out of the fit."
        )
    return True
