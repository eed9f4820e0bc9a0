"""A nightly run as text for a terminal."""

import json
import sys

from dclust.cli.display import show_table
from dclust.cli.messages import printable
from dclust.nightly.summary import NightSummary, OrderCounts, Unchanged


def show_night(night: NightSummary | Unchanged, as_json: bool) -> None:
    if as_json:
        print(json.dumps(night.to_json(), indent=2))
    elif isinstance(night, Unchanged):
        print(f"Nothing to do: run {night.run} has this date and this input.")
    else:
        show_table(night, str(night.path), of_orders=night.orders is not None)
    if isinstance(night, Unchanged):
        return
    for warning in night.warnings:
        print(printable(warning), file=sys.stderr)
    if not as_json:
        _show_outcome(night)


def _show_outcome(night: NightSummary) -> None:
    if night.orders:
        _show_dropped(night.orders, night.account.row_counts.dropped)
    changes = night.segmentation.changes
    if changes and night.previous:
        print(
            f"Since {night.previous[:10]}: {changes.moved:,} moved "
            f"({changes.moved_share:.2%}), {changes.new:,} new, {changes.gone:,} gone."
        )
    if night.status == "backfill":
        print(f"Published {night.run}, a backfill: the current run stays.")
    else:
        print(f"Published {night.run}.")


def _show_dropped(orders: OrderCounts, total: int) -> None:
    dropped = {
        "after the as-of day": orders.later,
        "before the window": orders.before_window,
        "without a date": orders.without_date,
        "without an id": orders.without_id,
        "without an amount": orders.without_amount,
    }
    dropped["of ids with no order above 0"] = total - sum(dropped.values())
    if reasons := [f"{count:,} {words}" for words, count in dropped.items() if count]:
        print(f"Rows of orders that were dropped: {', '.join(reasons)}.")
