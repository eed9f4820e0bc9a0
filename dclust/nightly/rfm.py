"""Recency, frequency and monetary value of each customer, and the totals of each day.

Lines are regrouped by customer. Those of a *crowd*, an id such as a guest's that has too many for
one group, are dealt to all groups by order, and their sums are put together afterwards.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.engine import tasks
from dclust.engine.groups import by_group
from dclust.engine.shuffle import regrouped
from dclust.engine.sizing import group_count
from dclust.engine.summaries import Totals, merged
from dclust.kernels.buffers import Array
from dclust.kernels.by_key import numbered, total_by_code
from dclust.nightly import sums
from dclust.nightly.orders import Lines, OrderReader
from dclust.nightly.sums import ID, exact, money
from dclust.storage.location import Location
from dclust.tables.arrays import arrow
from dclust.tables.keys import hashes, shares_of
from dclust.tables.table import Span, Table

FEATURES = ("recency", "frequency", "monetary")
_LINE_BYTES = 64
"""Besides the id."""
_PROBED_LINES = 500
_CROWD = 0.25
"""As a share of a group's lines."""
_DAY_COUNTS = ["rows", "incomplete", "duplicates"]
_DAY_TOTALS = [*_DAY_COUNTS, "whole", "millionths"]


@dataclass(frozen=True)
class OrderTotals:
    """What the order lines add up to, apart from the customers' features.

    `counts` says what was left out and why; `by_day` has `_DAY_TOTALS` for each day.
    """

    counts: Counter[str]
    by_day: pd.DataFrame

    def merge(self, other: "OrderTotals") -> "OrderTotals":
        return OrderTotals(self.counts + other.counts, self.by_day.add(other.by_day, fill_value=0))

    def days(self) -> pd.DataFrame:
        """The counts and the amount of each day, by date.

        `incomplete` rows lack an id, order or amount. `duplicates` are of recent days only.
        """
        totals = self.by_day.sort_index()
        days = totals[_DAY_COUNTS].astype(np.int64).assign(amount=money(totals))
        dates = totals.index.to_numpy("datetime64[D]").tolist()
        return days.set_axis(pd.Index(dates, name="day"))


@dataclass(frozen=True)
class _Dealing:
    """Lines go to `groups` by the hash of their id, unless that is one of the `crowds`."""

    groups: int
    crowds: Array
    line_bytes: int

    @classmethod
    def of(cls, table: Table, reader: OrderReader) -> "_Dealing":
        """From the first lines of every span. It changes the memory that is needed, and no sum."""
        spans = table.spans(_LINE_BYTES)
        heads = tasks.map_in_shares("probe", partial(_probe, reader), spans)
        hashed = [own for own, _ in heads]
        line_bytes = _LINE_BYTES + max(id_bytes for _, id_bytes in heads)
        groups = group_count(table.rows, line_bytes)
        probed = [len(own) for own in hashed]
        stands_for = np.repeat([span.rows for span in spans] / np.maximum(probed, 1), probed)
        distinct, which = np.unique(np.concatenate(hashed), return_inverse=True)
        is_crowd = np.bincount(which, stands_for) > _CROWD * table.rows / groups
        return cls(groups, distinct[is_crowd & (groups > 1)], line_bytes)

    def groups_of(self, lines: Lines, ids: pa.Array) -> Array:
        hashed = hashes(ids)
        if len(self.crowds):
            # An order must stay whole, and a line that was loaded twice must meet its twin.
            has_twin = lines.is_own_order & (lines.prints != 0)
            by_order = hashes(arrow(np.where(has_twin, lines.prints, lines.orders)))
            hashed = np.where(np.isin(hashed, self.crowds), by_order, hashed)
        return shares_of(hashed, self.groups)


@dataclass(frozen=True)
class _Summed(Totals):
    """`crowds` has the sums that some groups have of those."""

    totals: OrderTotals
    crowds: list[pa.Table]


def aggregate(
    table: Table, reader: OrderReader, window: int | None, folder: Location
) -> OrderTotals:
    """Write a row for each customer into `folder`, in an order that depends on the ids alone."""
    dealing = _Dealing.of(table, reader)
    before = reader.last_day - window if window else -np.inf
    send = partial(_send, reader, before, dealing)
    spans = table.spans(dealing.line_bytes)
    senders = [tasks.task("orders", partial(send, span)) for span in spans]
    folder.make_folder()
    homes = set(shares_of(dealing.crowds, dealing.groups).tolist())
    jobs = []
    for group, parcels in enumerate(regrouped(senders, dealing.groups)):
        file = _file(folder, group, is_draft=group in homes)
        sum_up = partial(_customers, reader.last_day, dealing.crowds, file)
        jobs.append(tasks.task("customers", sum_up, parcels))
    summed: _Summed = tasks.merge_results(jobs, "Summing orders")

    crowds = None
    counts = summed.totals.counts
    if summed.crowds:
        crowds, own_counts = _buyers(sums.joined(summed.crowds), reader.last_day)
        counts = counts + own_counts
    tasks.map_in_shares("crowds", partial(_complete, folder, dealing.groups, crowds), sorted(homes))
    return OrderTotals(counts, summed.totals.by_day)


def _file(folder: Location, group: int, *, is_draft: bool = False) -> Location:
    """A draft still lacks the group's crowds. Its name hides it from a listing."""
    return folder / (f"_draft-{group}.parquet" if is_draft else f"part-{group}.parquet")


def _probe(reader: OrderReader, span: Span) -> tuple[Array, int]:
    """The hashes of the ids of a span's first lines, and the bytes that one takes."""
    batches = span.head(_PROBED_LINES).batches([reader.ids.name])
    ids = pa.chunked_array([reader.ids(batch.columns[0]) for batch in batches])
    return hashes(ids.drop_null()), ids.nbytes // len(ids)


def _send(
    reader: OrderReader, before: float, dealing: _Dealing, span: Span
) -> dict[int, list[Any]]:
    """Deal a span's usable lines, those after the day `before`, to their groups.

    The span's totals travel with one of those groups.
    """
    lines = reader.read(span)
    inside = (lines.days > before) & (lines.days <= reader.last_day)
    nameless = np.asarray(lines.ids.is_null())
    priceless = np.isnan(lines.amounts)
    counts = {
        "rows": inside,
        "later": lines.days > reader.last_day,
        "before_window": lines.days <= before,
        "without_date": np.isnan(lines.days),
        "without_id": inside & nameless,
        "without_amount": inside & priceless & ~nameless,
    }
    by_day = _by_day(
        lines.days[inside],
        rows=inside[inside],
        incomplete=(nameless | priceless | lines.unnumbered)[inside],
        **exact(np.where(priceless, 0, lines.amounts)[inside]),
    )
    counted = Counter({why: int(np.count_nonzero(rows)) for why, rows in counts.items()})
    parcels: dict[int, list[Any]] = {span.number % dealing.groups: [OrderTotals(counted, by_day)]}
    usable = np.flatnonzero(inside & ~nameless & ~priceless)
    ids = lines.ids.combine_chunks()
    for group, members in by_group(dealing.groups_of(lines, ids)[usable]):
        at = usable[members]
        columns = {
            ID: ids.take(at),
            "order": lines.orders.take(at),
            "amount": lines.amounts.take(at),
            "day": lines.days.take(at).astype(np.int32),
            "print": lines.prints.take(at),
        }
        parcels.setdefault(group, []).append(pa.table(columns))
    return parcels


def _customers(last_day: int, crowds: Array, file: Location, parcels: list[list[Any]]) -> _Summed:
    """Write the features of one group's customers, but for the `crowds`."""
    contents = [content for parcel in parcels for content in parcel]
    totals = [content for content in contents if isinstance(content, OrderTotals)]
    tables = [content for content in contents if isinstance(content, pa.Table)]
    if not tables:
        return _Summed(merged(OrderTotals(Counter(), _by_day(np.empty(0))), *totals), crowds=[])
    lines = pa.concat_tables(tables)
    everyone = sums.by_customer(lines)
    is_crowd = np.isin(hashes(everyone[ID]), crowds)
    buyers, counts = _buyers(everyone.filter(~is_crowd), last_day)
    _write(file, buyers)

    prints = np.asarray(lines["print"])
    recent = np.flatnonzero(prints)
    days = np.asarray(lines["day"])[recent]
    is_repeat = np.ones(len(recent), bool)
    is_repeat[numbered(prints[recent] + days.astype(np.uint64))[1]] = False
    own = OrderTotals(counts, _by_day(days, duplicates=is_repeat))
    return _Summed(merged(own, *totals), [everyone.filter(is_crowd)] if is_crowd.any() else [])


def _buyers(everyone: pa.Table, last_day: int) -> tuple[pa.Table, Counter[str]]:
    """The features of those who have an order, and the counts of them and of the others."""
    buyers = everyone.filter(np.asarray(everyone["day"]) != sums.NO_DAY)
    recency = last_day - np.asarray(buyers["day"], np.int64)
    features = [recency, np.asarray(buyers["frequency"], np.int64), money(buyers)]
    used = int(np.sum(buyers["lines"]))
    counts = Counter(
        customers=len(buyers),
        ids_without_orders=len(everyone) - len(buyers),
        of_ids_without_orders=int(np.sum(everyone["lines"])) - used,
        used=used,
    )
    return pa.table([buyers[ID], *features], [ID, *FEATURES]), counts


def _complete(folder: Location, groups: int, crowds: pa.Table | None, group: int) -> None:
    """Write the file of a group from its draft and its own `crowds`."""
    parts = []
    if crowds is not None:
        parts.append(crowds.filter(shares_of(hashes(crowds[ID]), groups) == group))
    draft = _file(folder, group, is_draft=True)
    if draft.exists():
        with draft.open() as stream:
            parts.append(pq.ParquetFile(stream).read(use_threads=False))
    if parts:
        _write(_file(folder, group), pa.concat_tables(part.cast(parts[0].schema) for part in parts))


def _write(file: Location, buyers: pa.Table) -> None:
    """In order of hash, and of id where two share one."""
    hashed = hashes(buyers[ID])
    order = np.argsort(hashed)
    if not np.diff(hashed[order]).all():
        keys = pa.table({"hash": hashed, ID: buyers[ID]})
        order = pc.sort_indices(keys, [("hash", "ascending"), (ID, "ascending")])
    with file.writing() as stream:
        pq.write_table(buyers.take(order), stream, use_dictionary=False)


def _by_day(days: Array, **values: Array) -> pd.DataFrame:
    """The sums of `values` for each day."""
    whole_days = days.astype(np.int64)
    codes, firsts = numbered(whole_days.view(np.uint64))
    totals = {name: total_by_code(column, codes, len(firsts)) for name, column in values.items()}
    frame = pd.DataFrame(totals, whole_days[firsts], dtype=float)
    return frame.reindex(columns=_DAY_TOTALS, fill_value=0.0)
