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
        days = totals[_DAY_COUNTS].astype(np.int64).assign(amount=_money(totals))
        dates = totals.index.to_numpy("datetime64[D]").tolist()
        return days.set_axis(pd.Index(dates, name="day"))


def aggregate(
    table: Table, reader: OrderReader, window: int | None, folder: Location
) -> OrderTotals:
    """Write a row for each customer into `folder`, in an order that depends on the ids alone."""
    groups = -(-table.rows // _GROUP_LINES)
    before = reader.last_day - window if window else -np.inf
    send = partial(_send, reader, before, groups)
    senders = [tasks.task("orders", partial(send, span)) for span in table.spans(64)]
    folder.make_folder()
    jobs = [
        tasks.task("customers", partial(_customers, reader, folder / f"part-{n}.parquet"), group)
        for n, group in enumerate(regrouped(senders, groups))
    ]
    totals: OrderTotals = tasks.merge_results(jobs, "Summing orders")
    return totals


def _send(reader: OrderReader, before: float, groups: int, span: Span) -> dict[int, list[Any]]:
    """Deal a span's usable lines, those after the day `before`, to the groups of their ids.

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
    money = _exact(np.nan_to_num(lines.amounts[inside]))
    by_day = _by_day(
        lines.days[inside],
        rows=None,
        incomplete=(nameless | priceless | lines.unnumbered)[inside],
        **money,
    )
    totals = OrderTotals(Counter({why: int(rows.sum()) for why, rows in counts.items()}), by_day)
    parcels: dict[int, list[Any]] = {span.number % groups: [totals]}
    usable = np.flatnonzero(inside & ~nameless & ~priceless)
    ids = lines.ids.combine_chunks()
    for group, members in by_group(shares_of(hashes(ids.take(usable)), groups)):
        at = usable[members]
        columns = {
            ID: ids.take(at),
            "order": lines.orders[at],
            "amount": lines.amounts[at],
            "day": lines.days[at].astype(np.int32),
            "print": lines.prints[at],
        }
        parcels.setdefault(group, []).append(pa.table(columns))
    return parcels


def _customers(reader: OrderReader, file: Location, parcels: list[list[Any]]) -> OrderTotals:
    """Write the features of one group's customers, and return the totals."""
    contents = [content for parcel in parcels for content in parcel]
    totals = [content for content in contents if isinstance(content, OrderTotals)]
    tables = [content for content in contents if isinstance(content, pa.Table)]
    if not tables:
        return merged(OrderTotals(Counter(), _by_day(np.empty(0))), *totals)
    lines = pa.concat_tables(tables)
    days = np.asarray(lines["day"])
    everyone = _summed(_orders(lines, days), [ID])
    buyers = _in_hash_order(everyone.filter(everyone["day"].is_valid()))
    recency = reader.last_day - np.asarray(buyers["day"], np.int64)
    features = [recency, buyers["frequency"], _money(buyers)]
    with file.writing() as stream:
        pq.write_table(pa.table([buyers[ID], *features], [ID, *FEATURES]), stream)

    prints = np.asarray(lines["print"])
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


def _orders(lines: pa.Table, days: Array) -> pa.Table:
    """A row for each order. Only one whose total is above 0 has a day, and a `frequency` of 1."""
    amounts = np.asarray(lines["amount"])
    columns = {
        ID: lines[ID],
        "order": lines["order"],
        # A return under an order's own number must not make the order look more recent.
        "day": pa.array(days, mask=amounts <= 0),
        **_exact(amounts),
        "lines": np.ones(len(lines), np.int64),
    }
    orders = _summed(pa.table(columns), [ID, "order"])
    is_purchase = pa.array(_money(orders) > 0)
    return (
        orders.drop_columns(["order", "day"])
        .append_column("frequency", is_purchase.cast("i8"))
        .append_column("day", pc.if_else(is_purchase, orders["day"], None))
    )


def _in_hash_order(customers: pa.Table) -> pa.Table:
    keys = pa.table({"hash": hashes(customers[ID]), ID: customers[ID]})
    return customers.take(pc.sort_indices(keys, [("hash", "ascending"), (ID, "ascending")]))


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
    """The sums of `values` for each day. A value of None counts the rows."""
    codes, distinct = pd.factorize(days.astype(np.int64))
    sums = {name: np.bincount(codes, column, len(distinct)) for name, column in values.items()}
    return pd.DataFrame(sums, distinct, dtype=float).reindex(columns=_DAY_TOTALS, fill_value=0.0)
