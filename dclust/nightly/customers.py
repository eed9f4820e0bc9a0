"""Tonight's table of customers: the input as it is, or summed from its orders."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from datetime import date

import pandas as pd

from dclust.errors import NoRowsError
from dclust.nightly import rfm
from dclust.nightly.job import Job
from dclust.nightly.orders import OrderReader
from dclust.nightly.summary import OrderCounts
from dclust.nightly.sums import ID
from dclust.options.table import ColumnChoice, Profiling, Reading, Recipe
from dclust.results.summaries import RowAccount
from dclust.storage.location import Location
from dclust.tables.keys import Keys
from dclust.tables.opening import open_table
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.table import Table

_DROPPED = (
    "later",
    "before_window",
    "without_date",
    "without_id",
    "without_amount",
    "of_ids_without_orders",
)
"""Why a row of orders is dropped. Each has one reason."""


@dataclass(frozen=True, kw_only=True)
class OrderHistory:
    """What became of the rows of orders, and the totals of each day."""

    counts: OrderCounts
    account: RowAccount
    days: pd.DataFrame


@dataclass(frozen=True, kw_only=True)
class Customers:
    """`carried` columns are copied into the labels, and `floored` ones count as 0 where below."""

    table: Table
    choice: ColumnChoice
    profiling: Profiling
    recipe: Recipe
    reading: Reading
    keys: Keys
    newest: date
    orders: OrderHistory | None = None
    carried: Sequence[str] = ()
    floored: Sequence[str] = ()

    @classmethod
    def of(cls, job: Job, snapshot: Snapshot, as_of: date, work: Location) -> "Customers":
        choice, recipe, reading = job.options()
        table = open_table(snapshot, reading)
        if not job.rfm:
            return cls(
                table=table,
                choice=choice,
                profiling=Profiling.of(job.input),
                recipe=recipe,
                reading=reading,
                keys=Keys.of(table, job.input.id, reading),
                newest=_last_written(table, as_of),
            )

        reader = OrderReader.of(table, job.input.id, job.rfm, reading, as_of)
        totals = rfm.aggregate(table, reader, job.rfm.window_days, work)
        orders = _history(table, totals, as_of)
        return cls(
            table=open_table(snapshot_of([work]), Reading()),
            choice=ColumnChoice(id=ID, columns=rfm.FEATURES),
            profiling=Profiling(value="monetary"),
            recipe=replace(recipe, log=("frequency", "monetary")),
            reading=Reading(),
            keys=replace(reader.ids, nulls=(), untyped=False),
            newest=orders.days.index[-1],
            orders=orders,
            carried=rfm.FEATURES,
            floored=("monetary",),
        )


def _history(table: Table, totals: rfm.OrderTotals, as_of: date) -> OrderHistory:
    counts = {each.name: totals.counts[each.name] for each in fields(OrderCounts)}
    if not totals.counts["customers"]:
        found = [f"{name.replace('_', ' ')}: {count:,}" for name, count in counts.items() if count]
        raise NoRowsError(f"No customer has an order as of {as_of} ({', '.join(found)}).")
    dropped = sum(totals.counts[reason] for reason in _DROPPED)
    account = RowAccount.of(table.counts, labelled=totals.counts["used"], dropped=dropped)
    return OrderHistory(counts=OrderCounts(**counts), account=account, days=totals.days())


def _last_written(table: Table, as_of: date) -> date:
    """The day on which a file was last changed. The search ends at one that is fresh."""
    newest = date.min
    for view in reversed(table.views):
        newest = max(newest, view.fragment.modified().date())
        if newest >= as_of:
            break
    return newest
