"""Read a span of a table as prepared rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dclust.engine import tasks
from dclust.engine.blocks import Origin
from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.extent import inspect
from dclust.limits import LARGEST_VALUE, LARGEST_WEIGHT
from dclust.stats.moments import Moments
from dclust.tables.preparation import Preparation
from dclust.tables.schema import plain
from dclust.tables.table import Batch, Span, Table


@dataclass(frozen=True)
class FeaturePiece:
    span: Span
    preparation: Preparation
    weight: str | None
    dtype: str
    origin = Origin.STORED

    def read(self) -> tuple[Array, Array | None]:
        features = self.preparation.features
        rows = aligned((self.span.rows, len(features)), self.dtype)
        weights = np.empty(len(rows)) if self.weight else None
        places = {name: index for index, name in enumerate(features)}
        for batch in self.span.batches([*features, self.weight] if self.weight else features):
            here = slice(batch.offset, batch.offset + len(batch.columns))
            names = [name for name in batch.columns.schema.names if name in places]
            if names:
                values = np.empty((len(names), len(batch.columns)), self.dtype)
                for column, name in zip(values, names, strict=True):
                    column[:] = numbers(batch.columns.column(name))
                check_values(values.T, names, "has", partial(_place, batch))
                self.preparation.apply(values, rows[here], places[names[0]])
            if weights is not None and self.weight in batch.columns.schema.names:
                weights[here] = _weights(batch, str(self.weight))
        if self.preparation.scale != "none":
            check_values(rows, features, "scales to", lambda _: "under the model's scaling")
        return frozen(rows), weights


def feature_pieces(
    table: Table, preparation: Preparation, weight: str | None
) -> list[FeaturePiece]:
    columns = [table.schema[name] for name in preparation.features]
    for column in [*columns, table.schema[weight]] if weight else columns:
        column.require_numbers()
    dtype = "float32" if all(column.is_float32 for column in columns) else "float64"
    spans = table.spans(len(columns) * np.dtype(dtype).itemsize)
    return [FeaturePiece(span, preparation, weight, dtype) for span in spans]


def learn_preparation(
    table: Table, features: tuple[str, ...], weight: str | None, scale: str
) -> Preparation:
    """Standard scaling reads the files once more, which takes no memory for unscaled rows."""
    if scale == "none":
        return Preparation.unscaled(features)
    return Preparation.standard(features, table_moments(table, features, weight))


def table_moments(table: Table, features: tuple[str, ...], weight: str | None) -> Moments:
    pieces = feature_pieces(table, Preparation.unscaled(features), weight)
    jobs = [tasks.task("moments", partial(_moments, piece)) for piece in pieces]
    moments: Moments = tasks.merge_results(jobs, "Scaling")
    if not moments.weight:
        raise InputError(f"Every weight in column {weight!r} is zero.")
    return moments


def numbers(column: pa.Array) -> Array:
    """An Arrow column as NumPy numbers, with NaN for null."""
    kind = plain(column.type)
    column = column.dictionary_decode() if kind != column.type else column
    if pa.types.is_decimal(kind):
        # Through text, because Arrow's direct cast does not always give the nearest float.
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count or pa.types.is_boolean(kind):
        column = column.cast(pa.float64(), safe=False)
    if column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return np.from_dlpack(column)  # to_numpy would import pandas


def check_values(
    values: Array, names: Sequence[str], verb: str, place: Callable[[int], str]
) -> None:
    """`place` says where a row is, for the error."""
    if not inspect(values.ravel("K"))[0].largest <= LARGEST_VALUE:
        row, column = np.argwhere(~(np.abs(values, dtype=np.float64) <= LARGEST_VALUE))[0]
        raise InputError(
            f"Column {names[column]!r} {verb} {describe(values[row, column])} {place(row)}. "
            "Mend or drop such rows, or leave the column out of the fit."
        )


def _weights(batch: Batch, name: str) -> Array:
    weights = numbers(batch.columns.column(name)).astype(np.float64)
    for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST_WEIGHT)))[:1]:
        bad = weights[row]
        what = f"a negative value, {bad:g}," if bad < 0 else describe(bad, LARGEST_WEIGHT)
        raise InputError(f"Weight column {name!r} has {what} {_place(batch, row)}.")
    return weights


def _place(batch: Batch, row: int) -> str:
    return f"in row {batch.first + row + 1:,} of {batch.file}"


def _moments(piece: FeaturePiece) -> Moments:
    return Moments.of(*piece.read())
