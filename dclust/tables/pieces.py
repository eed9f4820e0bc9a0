"""Read a span of a table as rows of numbers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from dclust.engine.blocks import Contents, Origin
from dclust.engine.survey import describe
from dclust.errors import InputError
from dclust.kernels.buffers import Array, aligned
from dclust.kernels.layout import into_rows, runs_in_cache
from dclust.limits import LARGEST_WEIGHT
from dclust.tables.batches import Batch
from dclust.tables.features import Feature, check_values, optional_columns, starts, widths
from dclust.tables.inference.roles import Roles
from dclust.tables.originals import Originals
from dclust.tables.preparation.chain import Preparation
from dclust.tables.table import Span, Table


@dataclass(frozen=True)
class Rows:
    """The rows of a span as numbers."""

    values: Array
    weights: Array | None
    originals: Originals

    @property
    def kept(self) -> Array | None:
        return self.originals.kept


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

    def read(self) -> Contents:
        return _as_contents(self.read_rows())

    def read_rows(self) -> Rows:
        values, weights, has_missing = self._read_columns()
        return self._prepared(self._whole(values, weights, has_missing), has_missing)

    def prepared_from(self, has_missing: bool, raw: Contents) -> Contents:
        """What `read` gives, from what it gives without the preparation."""
        if not isinstance(raw.aside, Originals):
            return self.read()
        return _as_contents(self._prepared(Rows(raw.rows, raw.weights, raw.aside), has_missing))

    def recoded_from(
        self, earlier: Sequence[Feature], stored: Sequence[pa.DataType], raw: Contents
    ) -> Contents:
        """What `read` gives, from every row under `earlier` features, which these were made from.

        `stored` has the type of each of these features' columns in the files.
        """
        values = aligned((len(raw.rows), sum(widths(self.features))), self.dtype)
        before = _columns_of(earlier)
        now = _columns_of(self.features)
        for run in runs_in_cache(raw.rows):
            for feature, kind in zip(self.features, stored, strict=True):
                numbers = raw.rows[run, before[feature.name]]
                feature.recode(numbers.T, values[run, now[feature.name]].T, kind)
        is_missing = np.isnan(values).any(axis=0)
        if self.missing == "error" and (is_missing & ~optional_columns(self.features)).any():
            return self.read()  # which refuses them, and knows where they are
        return _as_contents(self._whole(values, raw.weights, bool(is_missing.any())))

    def _whole(self, values: Array, weights: Array | None, has_missing: bool) -> Rows:
        """Without the rows that lack a value, if those are to be dropped."""
        drops = self.missing == "drop"
        originals = Originals.of(values, self.features, has_missing=has_missing, drops=drops)
        kept = originals.kept
        if kept is None:
            return Rows(values, weights, originals)
        return Rows(values[kept], None if weights is None else weights[kept], originals)

    def _prepared(self, raw: Rows, has_missing: bool) -> Rows:
        if self.preparation is None:
            return raw
        values, lost, as_read = self.preparation.apply(raw.values, has_missing)
        originals = replace(raw.originals, lost=np.flatnonzero(lost), values=as_read)
        return Rows(values, raw.weights, originals)

    def _read_columns(self) -> tuple[Array, Array | None, bool]:
        """The rows, their weights, and whether any value is missing."""
        by_name = {feature.name: feature for feature in self.features}
        columns_of = _columns_of(self.features)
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
                targets = [
                    columns_of[f.name].start + index for f in features for index in range(f.width)
                ]
                into_rows(columns, np.array(targets), rows[here])
            if weights is not None and self.weight and self.weight.name in names:
                weights[here] = _weights(self.weight, batch)
        return rows, weights, has_missing


def _as_contents(rows: Rows) -> Contents:
    return Contents(rows.values, rows.weights, aside=rows.originals)


def _columns_of(features: Sequence[Feature]) -> dict[str, slice]:
    """Each feature's columns among them all."""
    pairs = zip(features, starts(features).tolist(), strict=True)
    return {feature.name: slice(first, first + feature.width) for feature, first in pairs}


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
    for feature, place in zip(features, _columns_of(features).values(), strict=True):
        feature.encode(batch.columns.column(feature.name), columns[place], batch.locate)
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
