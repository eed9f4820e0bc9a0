"""Read a span of a table as rows of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dclust.engine.blocks import Origin
from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.layout import into_rows
from dclust.limits import LARGEST_WEIGHT
from dclust.tables.features import Feature, check_values, starts, widths
from dclust.tables.inference.roles import Roles
from dclust.tables.preparation.chain import Preparation
from dclust.tables.table import Batch, Span, Table


@dataclass(frozen=True)
class Rows:
    """`missing` says, for every row of the span, which features it lacks; it is None if none does.

    `kept` says which of those rows are here, or is None if all are. `raw` has the values as
    they were in the files.
    """

    values: Array
    weights: Array | None
    missing: Array | None = None
    kept: Array | None = None
    raw: Array | None = None


@dataclass(frozen=True)
class FeaturePiece:
    """Without a `preparation` the rows are as in the files, with NaN for a missing value."""

    span: Span
    features: tuple[Feature, ...]
    weight: Feature | None
    dtype: str
    missing: str
    preparation: Preparation | None
    origin = Origin.STORED
    labels = None

    def read(self) -> tuple[Array, Array | None]:
        rows = self.read_rows()
        return rows.values, rows.weights

    def read_rows(self) -> Rows:
        values, weights, has_missing = self._read_columns()
        missing = kept = None
        if has_missing:
            missing = np.logical_or.reduceat(np.isnan(values), starts(self.features), axis=1)
            if self.missing == "drop":
                kept = np.logical_not(missing.any(axis=1))
                values, weights = values[kept], None if weights is None else weights[kept]
        prepared = self.preparation.apply(values, has_missing) if self.preparation else values
        return Rows(frozen(prepared), weights, missing, kept, values)

    def _read_columns(self) -> tuple[Array, Array | None, bool]:
        by_name = {feature.name: feature for feature in self.features}
        firsts = dict(zip(by_name, starts(self.features).tolist(), strict=True))
        rows = aligned((self.span.rows, sum(widths(self.features))), self.dtype)
        weights, has_missing = np.empty(len(rows)) if self.weight else None, False
        for batch in self.span.batches([*by_name, self.weight.name] if self.weight else [*by_name]):
            here, names = slice(batch.offset, batch.offset + len(batch.columns)), batch.names
            if features := [by_name[name] for name in names if name in by_name]:
                columns = encoded(features, batch, self.dtype)
                allowed = self.missing != "error"
                has_missing |= check_values(
                    columns.T, features, batch.locate, missing_allowed=allowed
                )
                places = [firsts[f.name] + index for f in features for index in range(f.width)]
                into_rows(columns, np.array(places), rows[here])
            if weights is not None and self.weight and self.weight.name in names:
                weights[here] = _weights(self.weight, batch)
        return rows, weights, has_missing


def feature_pieces(
    table: Table, roles: Roles, missing: str, preparation: Preparation | None = None
) -> list[FeaturePiece]:
    """The table, cut into pieces of a size that suits a task."""
    dtype = float_type(table, roles.features)
    spans = table.spans(sum(widths(roles.features)) * np.dtype(dtype).itemsize)
    return [
        FeaturePiece(span, roles.features, roles.weight, dtype, missing, preparation)
        for span in spans
    ]


def float_type(table: Table, features: Sequence[Feature]) -> str:
    """float32 if every feature came so, else float64."""
    narrow = all(table.schema[feature.name].is_float32 for feature in features)
    return "float32" if narrow else "float64"


def encoded(features: Sequence[Feature], batch: Batch, dtype: str) -> Array:
    """The features' numbers by rows."""
    columns = np.empty((sum(widths(features)), len(batch.columns)), dtype)
    for feature, first in zip(features, starts(features), strict=True):
        column = batch.columns.column(feature.name)
        feature.encode(column, columns[first : first + feature.width], batch.locate)
    return columns


def _weights(weight: Feature, batch: Batch) -> Array:
    (weights,) = encoded([weight], batch, "float64")
    for row in np.flatnonzero(~((weights >= 0) & (weights <= LARGEST_WEIGHT)))[:1]:
        bad = weights[row]
        what = f"a negative value, {bad:g}," if bad < 0 else describe(bad, LARGEST_WEIGHT)
        raise InputError(f"Weight column {weight.name!r} has {what} {batch.locate(row)}.")
    return weights
