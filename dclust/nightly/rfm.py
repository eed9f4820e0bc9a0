"""Recency, frequency and monetary value of each customer, and the totals of each day.

Lines are regrouped by customer. Money is summed as whole units and millionths, which is exact, so
no split changes a total and an order that is returned in full comes to 0.
"""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.acero  # which `group_by` would first import inside a task
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dclust.engine import tasks
from dclust.engine.groups import by_group
from dclust.engine.shuffle import regrouped
from dclust.engine.summaries import merged
from dclust.kernels.buffers import Array
from dclust.nightly.orders import OrderReader
from dclust.storage.location import Location
from dclust.tables.keys import hashes, shares_of
from dclust.tables.table import Span, Table

FEATURES = ("recency", "frequency", "monetary")
ID = "id"
_GROUP_LINES = 1_000_000
_MILLION = 1e6
_DAY_TOTALS = ["rows", "incomplete", "duplicates", "whole", "millionths"]


@dataclass(frozen=True)
class OrderTotals:
    """`counts` says what was left out and why; `by_day` has `_DAY_TOTALS` for each day."""

    counts: Counter[str]
    by_day: pd.DataFrame

    def merge(self, other: "OrderTotals") -> "OrderTotals":
        return OrderTotals(self.counts + other.counts, self.by_day.add(other.by_day, fill_value=0))

    def days(self) -> pd.DataFrame:
        """`incomplete` rows lack an id, order or amount. `duplicates` are of recent days only."""
        totals = self.by_day.sort_index()
        days = totals[_DAY_TOTALS[:3]].astype(np.int64).assign(amount=_money(totals))
        return days.set_axis(pd.Index(totals.index.to_numpy("datetime64[D]").tolist(), name="day"))


def aggregate(
    table: Table, reader: OrderReader, window: int | None, folder: Location
) -> OrderTotals:
    """Write a row for each customer into `folder`, in an order that depends on the ids alone."""
    groups = -(-table.rows // _GROUP_LINES)
    send = partial(_send, reader, reader.last_day - window if window else -np.inf, groups)
    senders = [tasks.task("orders", partial(send, span)) for span in table.spans(64)]
    folder.make_folder()
    jobs = [
        tasks.task("customers", partial(_customers, reader, folder / f"part-{n}.parquet"), group)
        for n, group in enumerate(regrouped(senders, groups))
    ]
    totals: OrderTotals = tasks.merge_results(jobs, "Summing orders")
    return totals


def _send(reader: OrderReader, before: float, groups: int, span: Span) -> dict[int, list[Any]]:
    lines = reader.read(span)
    inside = (lines.days > before) & (lines.days <= reader.last_day)
    nameless, priceless = np.asarray(lines.ids.is_null()), np.isnan(lines.amounts)
    counts = {
        "rows": inside,
        "later": lines.days > reader.last_day,
        "before_window": lines.days <= before,
        "without_date": np.isnan(lines.days),
        "without_id": inside & nameless,
        "without_amount": inside & priceless & ~nameless,
    }
    money = _exact(np.nan_to_num(lines.amounts[inside]))
    by_day = _by_day(
        lines.days[inside],
        rows=None,
        incomplete=(nameless | priceless | lines.unnumbered)[inside],
        **money,
    )
    totals = OrderTotals(Counter({why: int(rows.sum()) for why, rows in counts.items()}), by_day)
    parcels: dict[int, list[Any]] = {span.number % groups: [totals]}
    usable, ids = np.flatnonzero(inside & ~nameless & ~priceless), lines.ids.combine_chunks()
    for group, members in by_group(shares_of(hashes(ids.take(usable)), groups)):
        at = usable[members]
        columns = {ID: ids.take(at), "order": lines.orders[at], "amount": lines.amounts[at]}
        columns |= {"day": lines.days[at].astype(np.int32), "print": lines.prints[at]}
        parcels.setdefault(group, []).append(pa.table(columns))
    return parcels


def _customers(reader: OrderReader, file: Location, parcels: list[list[Any]]) -> OrderTotals:
    contents = [content for parcel in parcels for content in parcel]
    totals = [content for content in contents if isinstance(content, OrderTotals)]
    if not (tables := [content for content in contents if isinstance(content, pa.Table)]):
        return merged(OrderTotals(Counter(), _by_day(np.empty(0))), *totals)
    lines = pa.concat_tables(tables)
    amounts, days, prints = (np.asarray(lines[name]) for name in ("amount", "day", "print"))
    # A return under an order's own number must not make the order look more recent.
    bought = pa.array(days, mask=amounts <= 0)
    columns = {ID: lines[ID], "order": lines["order"], "day": bought, **_exact(amounts)}
    columns["lines"] = np.ones(len(lines), np.int64)
    orders = _summed(pa.table(columns), [ID, "order"])
    counts = pa.array(_money(orders) > 0)
    orders = (
        orders.drop_columns(["order", "day"])
        .append_column("frequency", counts.cast("i8"))
        .append_column("day", pc.if_else(counts, orders["day"], None))
    )
    everyone = _summed(orders, [ID])
    buyers = everyone.filter(everyone["day"].is_valid())
    order = pa.table({"hash": hashes(buyers[ID]), ID: buyers[ID]})
    buyers = buyers.take(pc.sort_indices(order, [("hash", "ascending"), (ID, "ascending")]))
    values = (
        reader.last_day - np.asarray(buyers["day"], np.int64),
        buyers["frequency"],
        _money(buyers),
    )
    with file.writing() as stream:
        pq.write_table(pa.table([buyers[ID], *values], [ID, *FEATURES]), stream)
    recent = np.flatnonzero(prints)
    repeats = pd.DataFrame({"day": days[recent], "print": prints[recent]}).duplicated()
    used = int(np.sum(buyers["lines"]))
    counted = Counter(
        customers=len(buyers),
        ids_without_orders=len(everyone) - len(buyers),
        of_ids_without_orders=len(lines) - used,
        used=used,
    )
    return merged(OrderTotals(counted, _by_day(days[recent], duplicates=repeats)), *totals)


def _summed(table: pa.Table, keys: list[str]) -> pa.Table:
    """The last day of each group, and the sums of its other columns."""
    others = [name for name in table.column_names if name not in keys]
    wanted = [(name, "max" if name == "day" else "sum") for name in others]
    found = table.group_by(keys, use_threads=False).aggregate(wanted)
    return found.rename_columns({f"{name}_{how}": name for name, how in wanted})


def _exact(amounts: Array) -> dict[str, Array]:
    whole = np.rint(amounts)
    return {"whole": whole, "millionths": np.rint((amounts - whole) * _MILLION)}


def _money(sums: Any) -> Array:
    return (np.asarray(sums["whole"]) * _MILLION + np.asarray(sums["millionths"])) / _MILLION


def _by_day(days: Array, **values: Any) -> pd.DataFrame:
    codes, distinct = pd.factorize(days.astype(np.int64))
    sums = {name: np.bincount(codes, column, len(distinct)) for name, column in values.items()}
    return pd.DataFrame(sums, distinct, dtype=float).reindex(columns=_DAY_TOTALS, fill_value=0.0)
