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
from dclust.kernels.packed_rows import NARROW_TYPES, PackedRows
from dclust.limits import LARGEST_WEIGHT
from dclust.spelling import option
from dclust.tables.arrays import is_number_list
from dclust.tables.batches import Batch
from dclust.tables.features import (
    Feature,
    check_values,
    held_width,
    optional_columns,
    starts,
    widths,
)
from dclust.tables.inference.roles import Roles
from dclust.tables.originals import Originals
from dclust.tables.preparation.chain import Preparation
from dclust.tables.spark_vectors import SparseFeature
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

    def without_dropped(self) -> "Rows":
        """From every row of the span to those that are `kept`."""
        if self.kept is None:
            return self
        weights = None if self.weights is None else self.weights[self.kept]
        return Rows(self.values[self.kept], weights, self.originals)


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
    narrow_type: str | None = None
    """That of the values in the files, in which the rows are held if it still has room for them."""
    origin = Origin.STORED
    labels = None

    def read(self) -> Contents:
        return self._as_contents(self.read_rows())

    def read_rows(self) -> Rows:
        if isinstance(self.features[0], SparseFeature):
            return self._read_sparse(self.features[0])
        values, weights, has_missing = self._read_columns()
        return self._prepared(self._whole(values, weights, has_missing), has_missing)

    def prepared_from(self, has_missing: bool, raw: Contents) -> Contents:
        """What `read` gives, from what it gives without the preparation."""
        if not isinstance(raw.aside, Originals):
            return self.read()
        return self._as_contents(
            self._prepared(Rows(raw.rows, raw.weights, raw.aside), has_missing)
        )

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
        return self._as_contents(self._whole(values, raw.weights, bool(is_missing.any())))

    def _as_contents(self, rows: Rows) -> Contents:
        held = PackedRows.if_lossless(rows.values, self.narrow_type)
        return Contents(held, rows.weights, aside=rows.originals)

    def _read_sparse(self, feature: SparseFeature) -> Rows:
        """A missing vector counts as all zeros, since the median of a sparse column is 0."""
        parts = []
        is_missing = np.zeros(self.span.rows, bool)
        weights = np.empty(self.span.rows) if self.weight else None
        for batch in self.span.batches([each.name for each in (feature, self.weight) if each]):
            here = slice(batch.offset, batch.offset + len(batch.columns))
            if feature.name in batch.names:
                column = batch.columns.column(feature.name)
                part, is_missing[here] = feature.sparse_rows(column, batch.locate)
                parts.append(part)
                if self.missing == "error" and is_missing[here].any():
                    raise InputError(
                        f"Column {feature.name!r} has a null or empty vector "
                        f"{batch.locate(int(is_missing[here].argmax()))}. "
                        f"Mend such rows, or give {option('missing', 'drop')}."
                    )
            if weights is not None and self.weight and self.weight.name in batch.names:
                weights[here] = _weights(self.weight, batch)
        originals = Originals.of_sparse(is_missing, feature.width, drops=self.missing == "drop")
        return Rows(np.concatenate(parts), weights, originals).without_dropped()

    def _whole(self, values: Array, weights: Array | None, has_missing: bool) -> Rows:
        """Without the rows that lack a value, if those are to be dropped."""
        drops = self.missing == "drop"
        originals = Originals.of(values, self.features, has_missing=has_missing, drops=drops)
        return Rows(values, weights, originals).without_dropped()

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


def _columns_of(features: Sequence[Feature]) -> dict[str, slice]:
    """Each feature's columns among them all."""
    pairs = zip(features, starts(features).tolist(), strict=True)
    return {feature.name: slice(first, first + feature.width) for feature, first in pairs}


def feature_pieces(
    table: Table, roles: Roles, missing: str, preparation: Preparation | None = None
) -> list[FeaturePiece]:
    """The table, cut into pieces of a size that suits a task."""
    dtype = float_type(table, roles.features)
    spans = table.spans(held_width(roles.features) * np.dtype(dtype).itemsize)
    return [
        FeaturePiece(
            span=span,
            features=roles.features,
            weight=roles.weight,
            dtype=dtype,
            missing=missing,
            preparation=preparation,
            narrow_type=_narrow_type(table, roles.features),
        )
        for span in spans
    ]


def float_type(table: Table, features: Sequence[Feature]) -> str:
    """float32 if every feature came so, categories aside, or as narrower lists; else float64."""
    if _narrow_type(table, features):
        return "float32"
    measures = [feature for feature in features if not feature.is_one_hot]
    are_narrow = [table.schema[feature.name].is_float32 for feature in measures]
    return "float32" if measures and all(are_narrow) else "float64"


def _narrow_type(table: Table, features: Sequence[Feature]) -> str | None:
    """That of the values, if all the features are lists of one such type."""
    kinds = {kind for feature in features for kind in table.schema[feature.name].types}
    inner = {kind.value_type if is_number_list(kind) else None for kind in kinds}
    return next((name for name in NARROW_TYPES if inner == {pa.type_for_alias(name)}), None)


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
