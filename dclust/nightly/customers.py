"""Tonight's table of customers: the input as it is, or summed from its orders."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any

import pandas as pd

from dclust.errors import NoRowsError
from dclust.nightly import rfm
from dclust.nightly.job import Job
from dclust.nightly.orders import OrderReader
from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.storage.location import Location
from dclust.tables.keys import Keys
from dclust.tables.opening import open_table
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.table import Table

_UNUSABLE = ("later", "before_window", "without_date", "without_id", "without_amount")
"""Why a row of orders is dropped, other than that its id has no order. Each has one reason."""
_COUNTS = ("rows", *_UNUSABLE, "ids_without_orders")


@dataclass(frozen=True)
class Customers:
    """`carried` columns are copied into the labels, and `floored` ones count as 0 where below."""

    table: Table
    choice: ColumnChoice
    recipe: Recipe
    reading: Reading
    keys: Keys
    summary: dict[str, Any]
    days: pd.DataFrame | None = None
    carried: Sequence[str] = ()
    floored: Sequence[str] = field(default=())

    @classmethod
    def of(cls, job: Job, snapshot: Snapshot, as_of: date, work: Location) -> "Customers":
        choice, recipe, reading = job.options()
        table = open_table(snapshot, reading)
        if not job.rfm:
            newest = {"newest": str(_last_written(table, as_of))}
            return cls(
                table, choice, recipe, reading, Keys.of(table, job.input.id, reading), newest
            )
        reader = OrderReader.of(table, job.input.id, job.rfm, reading, as_of)
        totals = rfm.aggregate(table, reader, job.rfm.window_days, work)
        counts = {name: totals.counts[name] for name in _COUNTS}
        if not totals.counts["customers"]:
            found = ", ".join(f"{name.replace('_', ' ')}: {n:,}" for name, n in counts.items() if n)
            raise NoRowsError(f"No customer has an order as of {as_of} ({found}).")
        days = totals.days()
        dropped = sum(totals.counts[reason] for reason in (*_UNUSABLE, "of_ids_without_orders"))
        row_counts = table.counts.described(labelled=totals.counts["used"], dropped=dropped)
        return cls(
            open_table(snapshot_of([work]), Reading()),
            ColumnChoice(id=rfm.ID, columns=rfm.FEATURES),
            replace(recipe, log=rfm.FEATURES[1:]),
            Reading(),
            replace(reader.ids, nulls=(), untyped=False),
            {"orders": counts, **row_counts, "newest": str(days.index[-1])},
            days,
            rfm.FEATURES,
            rfm.FEATURES[2:],
        )


def _last_written(table: Table, as_of: date) -> date:
    """The day on which a file was last changed. The search ends at one that is fresh."""
    newest = date.min
    for view in reversed(table.views):
        newest = max(newest, view.fragment.modified().date())
        if newest >= as_of:
            break
    return newest
