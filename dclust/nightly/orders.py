"""Read a table of orders as lines: who, which order, on what day, and for how much."""

from dataclasses import dataclass
from datetime import date
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.nightly.job import Rfm
from dclust.options.table import Reading
from dclust.tables.arrays import is_nested, is_text
from dclust.tables.feature_kinds import DateFeature, NumberFeature
from dclust.tables.features import Feature, Locate, check_values
from dclust.tables.inference.evidence import gather
from dclust.tables.inference.judging import Judge
from dclust.tables.keys import Keys, hashes
from dclust.tables.table import Span, Table

EPOCH = date(1970, 1, 1)
RECENT_DAYS = 35
"""Rows of these last days are compared whole, to find a load that ran twice."""
_WITH_OFFSET = r"^\d{4}-\d\d-\d\d[T ][\d:.]+ ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"


@dataclass(frozen=True, kw_only=True)
class Lines:
    """The order lines of one span, by column. Days and amounts are NaN where they are missing."""

    ids: pa.ChunkedArray
    orders: Array
    """A hash of the order's number. A line without one is an order of its own."""
    unnumbered: Array
    """Whether it lacks its number, where the others have one."""
    is_own_order: Array
    """Whether it has no number, or no line has."""
    days: Array
    """Since 1970."""
    amounts: Array
    prints: Array
    """A hash of every cell of a recent row, and 0 for the others."""


@dataclass(frozen=True)
class OrderReader:
    """Reads spans as `Lines`. An amount is the product of the `factors`.

    Rows are duplicates if they agree in the `compared` columns.
    """

    ids: Keys
    orders: Keys | None
    day: Feature
    factors: tuple[Feature, ...]
    zone: str
    last_day: int
    compared: tuple[str, ...]

    @classmethod
    def of(cls, table: Table, id: str, rfm: Rfm, reading: Reading, as_of: date) -> "OrderReader":
        schema = table.schema
        wanted: list[Feature] = [DateFeature(schema[rfm.date].name)]
        wanted += [NumberFeature(schema[name].name) for name in rfm.amount]
        named = [schema[name].name for name in filter(None, (id, rfm.order, rfm.date, *rfm.amount))]
        if len(set(named)) < len(named):
            raise InputError("input.id, rfm.order, rfm.date and rfm.amount name a column twice.")
        evidence = gather(table, [feature.name for feature in wanted], reading)
        judge = Judge.of(table, evidence.values(), reading)
        day, *factors = (judge.adapted(f, schema[f.name], evidence[f.name]) for f in wanted)
        orders = _order_keys(table, rfm.order, reading) if rfm.order else None
        # A second load may lie in another folder, or have another index.
        compared = tuple(
            name
            for name, column in schema.columns.items()
            if not (column.in_folders or name in schema.indexes or column.has(is_nested))
        )
        return cls(
            ids=Keys.of(table, id, reading),
            orders=orders,
            day=day,
            factors=tuple(factors),
            zone=rfm.timezone,
            last_day=(as_of - EPOCH).days,
            compared=compared,
        )

    def read(self, span: Span) -> Lines:
        keyed = {keys.name: keys for keys in (self.ids, self.orders) if keys}
        factors = {feature.name: feature for feature in self.factors}
        chunks: dict[str, list[pa.Array]] = {name: [] for name in keyed}
        days = np.empty(span.rows)
        numbers = {name: np.empty(span.rows) for name in factors}
        for batch in span.batches([*keyed, self.day.name, *factors]):
            here = slice(batch.offset, batch.offset + len(batch.columns))
            for name, column in zip(batch.names, batch.columns.columns, strict=True):
                if name in keyed:
                    chunks[name].append(keyed[name](column))
                elif name in factors:
                    numbers[name][here] = _numbers(factors[name], column, batch.locate)
                else:
                    days[here] = self._days(column, batch.locate)

        orders = np.arange(span.start, span.start + span.rows, dtype=np.uint64)
        if self.orders:
            written = pa.chunked_array(chunks[self.orders.name], self.orders.type)
            unnumbered = np.asarray(written.is_null())
            orders = np.where(unnumbered, orders, hashes(written))
        else:
            unnumbered = np.zeros(span.rows, bool)
        recent = (days > self.last_day - RECENT_DAYS) & (days <= self.last_day)
        return Lines(
            ids=pa.chunked_array(chunks[self.ids.name], self.ids.type),
            orders=orders,
            unnumbered=unnumbered,
            is_own_order=unnumbered | (self.orders is None),
            days=days,
            amounts=reduce(np.multiply, numbers.values()),  # in one order, however they were read
            prints=self._prints(span, recent),
        )

    def _days(self, column: pa.Array, locate: Locate) -> Array:
        """Days since 1970, in the job's zone. A time without a zone is taken to be in it."""
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, self.zone))
        days = _numbers(self.day, column, locate)
        if is_text(column.type):
            cells = pc.utf8_trim_whitespace(column.cast(pa.string()))
            zoned = np.asarray(pc.match_substring_regex(cells, _WITH_OFFSET).fill_null(False))
            if zoned.any():
                moments = self._moments(cells.filter(zoned))
                days[zoned] = _numbers(self.day, moments, locate)
        days[days < (date.min - EPOCH).days] = np.nan  # year 0 and -infinity stand for no date
        return days

    def _moments(self, with_offset: pa.Array) -> pa.Array:
        """Text such as `2026-03-31 23:30:00.5 +02:00`, as whole seconds in the job's zone."""
        iso = pc.replace_substring_regex(with_offset, " ?UTC$", "Z")
        iso = pc.replace_substring_regex(iso, r"(:\d\d)(\.\d+)? ?([Z+-][\d:]*)$", r"\1\3")
        try:
            return iso.cast(pa.timestamp("s", self.zone))
        except pa.ArrowInvalid as error:
            raise InputError(f"Column {self.day.name!r} has a bad time: {error}") from None

    def _prints(self, span: Span, recent: Array) -> Array:
        prints = np.zeros(span.rows, np.uint64)
        if not recent.any():
            return prints
        for batch in span.batches(self.compared):
            chosen = np.flatnonzero(recent[batch.offset : batch.offset + len(batch.columns)])
            if not len(chosen):
                continue
            for name, column in zip(batch.names, batch.columns.columns, strict=True):
                if column.null_count < len(column):
                    factor = np.uint64(2 * self.compared.index(name) + 0x9E3779B97F4A7C15)
                    prints[batch.offset + chosen] += hashes(column.take(chosen)) * factor
        return prints


def _order_keys(table: Table, name: str, reading: Reading) -> Keys:
    """Order numbers are only hashed, so text stays text, which spares a pass over it."""
    column = table.schema[name]
    kind = pa.string() if column.has(is_text) else Keys.of(table, column.name, reading).type
    return Keys(column.name, kind, nulls=tuple(reading.nulls), untyped=column.untyped)


def _numbers(feature: Feature, column: pa.Array, locate: Locate) -> Array:
    values = np.empty((1, len(column)))
    feature.encode(column, values, locate)
    check_values(values.T, [feature], locate, missing_allowed=True)
    return values[0]
