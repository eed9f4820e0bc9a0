"""Read a table of orders as lines: who, which order, on what day, and for how much."""

from dataclasses import dataclass
from datetime import date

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


@dataclass(frozen=True)
class Lines:
    """`days` count from 1970. Days and amounts are NaN where they are missing.

    `orders` and `prints` are hashes: of the order, and of a recent row's every cell (else 0).
    """

    ids: pa.ChunkedArray
    orders: Array
    unnumbered: Array
    days: Array
    amounts: Array
    prints: Array


@dataclass(frozen=True)
class OrderReader:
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
        wanted = [
            DateFeature(schema[rfm.date].name),
            *(NumberFeature(schema[n].name) for n in rfm.amount),
        ]
        named = [schema[name].name for name in filter(None, (id, rfm.order, rfm.date, *rfm.amount))]
        if len(set(named)) < len(named):
            raise InputError("input.id, rfm.order, rfm.date and rfm.amount name a column twice.")
        evidence = gather(table, [feature.name for feature in wanted], reading)
        judge = Judge.of(table, evidence.values(), reading)
        day, *factors = (judge.adapted(f, schema[f.name], evidence[f.name]) for f in wanted)
        orders = None
        if rfm.order:
            column = schema[rfm.order]
            kind = pa.string() if column.has(is_text) else Keys.of(table, column.name, reading).type
            orders = Keys(column.name, kind, tuple(reading.nulls), column.untyped)
        # A second load may lie in another folder, or have another index.
        compared = tuple(
            name
            for name, column in schema.columns.items()
            if not (column.in_folders or name in schema.indexes or column.has(is_nested))
        )
        ids, last_day = Keys.of(table, id, reading), (as_of - EPOCH).days
        return cls(ids, orders, day, tuple(factors), rfm.timezone, last_day, compared)

    def read(self, span: Span) -> Lines:
        keyed = {keys.name: (keys, list[pa.Array]()) for keys in (self.ids, self.orders) if keys}
        factors = {feature.name: feature for feature in self.factors}
        days, amounts = np.empty(span.rows), np.ones(span.rows)
        for batch in span.batches([*keyed, self.day.name, *factors]):
            here = slice(batch.offset, batch.offset + len(batch.columns))
            for name, column in zip(batch.names, batch.columns.columns, strict=True):
                if name in keyed:
                    keyed[name][1].append(keyed[name][0](column))
                elif name in factors:
                    amounts[here] *= _numbers(factors[name], column, batch.locate)
                else:
                    days[here] = self._days(column, batch.locate)
        ids, *orders = (pa.chunked_array(parts, keys.type) for keys, parts in keyed.values())
        own = np.arange(span.start, span.start + span.rows, dtype=np.uint64)
        unnumbered = np.asarray(orders[0].is_null()) if orders else np.zeros(span.rows, bool)
        order = np.where(unnumbered, own, hashes(orders[0])) if orders else own
        recent = (days > self.last_day - RECENT_DAYS) & (days <= self.last_day)
        return Lines(ids, order, unnumbered, days, amounts, self._prints(span, recent))

    def _days(self, column: pa.Array, locate: Locate) -> Array:
        """A time with a zone is moved to the job's. One without is taken to be in it."""
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, self.zone))
        days = _numbers(self.day, column, locate)
        if is_text(column.type):
            cells = pc.utf8_trim_whitespace(column.cast(pa.string()))
            zoned = np.asarray(pc.match_substring_regex(cells, _WITH_OFFSET).fill_null(False))
            if zoned.any():
                iso = pc.replace_substring_regex(cells.filter(zoned), " ?UTC$", "Z")
                iso = pc.replace_substring_regex(iso, r"(:\d\d)(\.\d+)? ?([Z+-][\d:]*)$", r"\1\3")
                try:
                    moments = iso.cast(pa.timestamp("s", self.zone))
                except pa.ArrowInvalid as error:
                    raise InputError(f"Column {self.day.name!r} has a bad time: {error}") from None
                days[zoned] = _numbers(self.day, moments, locate)
        days[days < (date.min - EPOCH).days] = np.nan  # year 0 and -infinity stand for no date
        return days

    def _prints(self, span: Span, recent: Array) -> Array:
        prints = np.zeros(span.rows, np.uint64)
        for batch in span.batches(self.compared) if recent.any() else ():
            if len(chosen := np.flatnonzero(recent[batch.offset :][: len(batch.columns)])):
                for name, column in zip(batch.names, batch.columns.columns, strict=True):
                    if column.null_count < len(column):
                        factor = np.uint64(2 * self.compared.index(name) + 0x9E3779B97F4A7C15)
                        prints[batch.offset + chosen] += hashes(column.take(chosen)) * factor
        return prints


def _numbers(feature: Feature, column: pa.Array, locate: Locate) -> Array:
    values = np.empty((1, len(column)))
    feature.encode(column, values, locate)
    check_values(values.T, [feature], locate, missing_allowed=True)
    return values[0]
