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
from dclust.tables.features import Feature, check_values, optional_columns, starts, widths
from dclust.tables.inference.roles import Roles
from dclust.tables.preparation.chain import Preparation
from dclust.tables.table import Batch, Span, Table


@dataclass(frozen=True)
class Rows:
    """The rows of a span as numbers, and what became of those that lack a value."""

    values: Array
    weights: Array | None
    missing: Array | None = None
    """For every row of the span, which features it lacks. None if no row lacks any."""
    kept: Array | None = None
    """Which rows of the span are here. None if all are."""
    raw: Array | None = None
    """The values as they were in the files."""


@dataclass(frozen=True)
class FeaturePiece:
    """The features of one span, for a task to read.

    Without a `preparation` the rows are as in the files, with NaN for a missing value.
    """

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
                needed = values[:, ~optional_columns(self.features)]
                kept = np.logical_not(np.isnan(needed).any(axis=1))
                values = values[kept]
                if weights is not None:
                    weights = weights[kept]
        prepared = self.preparation.apply(values, has_missing) if self.preparation else values
        return Rows(frozen(prepared), weights, missing=missing, kept=kept, raw=values)

    def _read_columns(self) -> tuple[Array, Array | None, bool]:
        """The rows, their weights, and whether any value is missing."""
        by_name = {feature.name: feature for feature in self.features}
        firsts = dict(zip(by_name, starts(self.features).tolist(), strict=True))
        wanted = [*by_name, self.weight.name] if self.weight else [*by_name]

        rows = aligned((self.span.rows, sum(widths(self.features))), self.dtype)
        weights = np.empty(len(rows)) if self.weight else None
        has_missing = False
        for batch in self.span.batches(wanted):
            here = slice(batch.offset, batch.offset + len(batch.columns))
            names = batch.names
            features = [by_name[name] for name in names if name in by_name]
            if features:
                columns = encoded(features, batch, self.dtype)
                allowed = self.missing != "error" or optional_columns(features)
                has_missing |= check_values(
                    columns.T, features, batch.locate, missing_allowed=allowed
                )
                targets = [firsts[f.name] + index for f in features for index in range(f.width)]
                into_rows(columns, np.array(targets), rows[here])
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
        FeaturePiece(
            span=span,
            features=roles.features,
            weight=roles.weight,
            dtype=dtype,
            missing=missing,
            preparation=preparation,
        )
        for span in spans
    ]


def float_type(table: Table, features: Sequence[Feature]) -> str:
    """float32 if every feature came so, categories aside, else float64."""
    measures = [feature for feature in features if not feature.is_one_hot]
    are_narrow = [table.schema[feature.name].is_float32 for feature in measures]
    return "float32" if measures and all(are_narrow) else "float64"


def encoded(features: Sequence[Feature], batch: Batch, dtype: str) -> Array:
    """The features' numbers, transposed: a line for each of their columns."""
    columns = np.empty((sum(widths(features)), len(batch.columns)), dtype)
    for feature, first in zip(features, starts(features), strict=True):
        column = batch.columns.column(feature.name)
        feature.encode(column, columns[first : first + feature.width], batch.locate)
    return columns


def _weights(weight: Feature, batch: Batch) -> Array:
    (weights,) = encoded([weight], batch, "float64")
    in_range = (weights >= 0) & (weights <= LARGEST_WEIGHT)
    if not in_range.all():
        row = np.flatnonzero(~in_range)[0]
        bad = weights[row]
        what = f"a negative value, {bad:g}," if bad < 0 else describe(bad, LARGEST_WEIGHT)
        raise InputError(f"Weight column {weight.name!r} has {what} {batch.locate(row)}.")
    return weights
