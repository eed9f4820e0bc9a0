"""Reasons not to publish. Most broken loads hardly show in the clusters, but do in the days."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from dclust.segments.job import Gates
from dclust.segments.orders import RECENT_DAYS

Summary = Mapping[str, Any]
Failure = tuple[str, str]
"""The gate's key in the job file, and the reason."""

_LEAST_HISTORY = 14
_LEAST_ROWS = 30
"""A day's shares and averages mean little on fewer."""


@dataclass(frozen=True)
class Night:
    """`days` has the totals of each day, where the input is orders."""

    summary: Summary
    days: pd.DataFrame | None


def failures(gates: Gates, now: Night, before: Night | None) -> list[Failure]:
    found = [*_input(gates, now.summary)]
    # Another window or filter gives other customers and days, by request.
    if (
        before
        and before.summary["definition"]["input"]["filters"]
        != now.summary["definition"]["input"]["filters"]
    ):
        before = None
    if before:
        found += _customers(gates, now.summary, before.summary)
    if now.days is not None:
        comparable = (
            before and before.summary["definition"]["rfm"] == now.summary["definition"]["rfm"]
        )
        published = before.days if before and comparable else None
        found += _old_days(gates, now, published)
        found += _new_days(gates, now, published)
    return found


def _input(gates: Gates, now: Summary) -> Iterator[Failure]:
    if gates.unique_ids and now["repeated_ids"]:
        yield "unique_ids", f"{now['repeated_ids']:,} rows have the id of an earlier row."
    if gates.unique_ids and now["without_id"]:
        yield "unique_ids", f"{now['without_id']:,} rows have no id."
    age = (date.fromisoformat(now["as_of"]) - date.fromisoformat(now["newest"])).days
    if gates.max_age_days is not False and age > gates.max_age_days:
        yield "max_age_days", f"The input's newest data is of {now['newest']}, {age} days old."


def _customers(gates: Gates, now: Summary, before: Summary) -> Iterator[Failure]:
    share = now["changes"]["moved_share"]
    if gates.moved is not False and share > gates.moved and not now["refit_requested"]:
        yield "moved", f"{share:.1%} of customers changed segment, and no refit was asked for."
    had, has = (each["rows"] + each["dropped"] for each in (before, now))
    windowed = (now["definition"]["rfm"] or {}).get("window_days")
    if gates.customer_drop is not False and has < had * (1 - gates.customer_drop) and not windowed:
        yield "customer_drop", f"Customers fell from {had:,} to {has:,}."
    if gates.null_jump is False:
        return
    was, current = _null_shares(before), _null_shares(now)
    for name, share in current.items():
        if share > was.get(name, share) + gates.null_jump:
            yield "null_jump", f"{name} is missing in {share:.1%} of rows, up from {was[name]:.1%}."
    for name in sorted(set(before["features"]) - set(now["features"])):
        if before["definition"] == now["definition"] and not now["refit_requested"]:
            why = now["columns"].get(name, {"reason": "absent"})["reason"]
            yield "null_jump", f"{name!r} was a feature, and is now {why}."


def _null_shares(summary: Summary) -> dict[str, float]:
    if orders := summary.get("orders"):
        rows = orders["rows"] + orders["without_date"]
        return {
            f"The {part}": orders[f"without_{part}"] / rows for part in ("id", "date", "amount")
        }
    rows = summary["rows"] + summary["dropped"]
    return {repr(name): summary["missing"].get(name, 0) / rows for name in summary["features"]}


def _old_days(gates: Gates, now: Night, published: pd.DataFrame | None) -> Iterator[Failure]:
    """Days after the last that had rows are new, even if an earlier run might have had them."""
    if published is None or now.days is None or gates.day_change is False:
        return
    days = published.index.union(now.days.index)
    days = days[days <= published.index[-1]]
    if window := now.summary["definition"]["rfm"]["window_days"]:
        days = days[days > date.fromisoformat(now.summary["as_of"]) - timedelta(window)]
    was, has = (
        each[["rows", "amount"]].reindex(days, fill_value=0) for each in (published, now.days)
    )
    # Against a usual day at least, so that one late row on a quiet Sunday is no alarm.
    scale = was.abs().clip(lower=published[["rows", "amount"]].abs().median() / 2, axis=1)
    changed = days[((has - was).abs() > gates.day_change * scale).any(axis=1)]
    if len(changed):
        first = changed[0]
        yield "day_change", (
            f"{len(changed):,} published day{'s' * (len(changed) > 1)} changed. {first} had "
            f"{was['rows'][first]:,} rows for {was['amount'][first]:,.2f}, and now has "
            f"{has['rows'][first]:,} for {has['amount'][first]:,.2f}."
        )  # fmt: skip


def _new_days(gates: Gates, now: Night, published: pd.DataFrame | None) -> Iterator[Failure]:
    """With nothing published, the last day is judged by those before it."""
    assert now.days is not None
    days = now.days.assign(
        average=now.days["amount"].abs() / now.days["rows"],
        nulls=now.days["unusable"] / now.days["rows"],
        doubled=now.days["duplicates"] / (now.days["rows"] - now.days["unusable"]).clip(lower=1),
    )
    new = days.index == days.index[-1] if published is None else days.index > published.index[-1]
    history, busy = days[~new], days[~new & (days["rows"] >= _LEAST_ROWS)]
    recent = date.fromisoformat(now.summary["as_of"]) - timedelta(RECENT_DAYS)
    usual = np.nan_to_num(history["doubled"][history.index > recent].median())
    for day, line in days[new].iterrows():
        enough = line["rows"] - line["unusable"] >= 10
        if (
            gates.duplicates is not False
            and enough
            and line["doubled"] > usual + gates.duplicates * (1 - usual)
        ):
            yield (
                "duplicates",
                f"{line['doubled']:.0%} of the rows of {day} repeat another. Was it loaded twice?",
            )
        if len(history) < _LEAST_HISTORY:
            continue
        judged = line["rows"] >= _LEAST_ROWS and len(busy) >= _LEAST_HISTORY
        if (
            gates.null_jump is not False
            and judged
            and line["nulls"] > _null_bar(busy["nulls"].max(), gates.null_jump)
        ):
            yield "null_jump", f"{line['nulls']:.0%} of the rows of {day} lack an id or an amount."
        if gates.day_factor is False:
            continue
        for name, most in history[["rows", "amount"]].abs().max().items():
            if abs(line[name]) > gates.day_factor * most:
                yield (
                    "day_factor",
                    f"{day} totals {line[name]:,.0f} in {name}; the most before was {most:,.0f}.",
                )
        low, usual_row, high = busy["average"].quantile([0.05, 0.5, 1])
        if judged and not low / gates.day_factor**2 <= line["average"] <= high * gates.day_factor:
            yield (
                "day_factor",
                f"Rows of {day} average {line['average']:,.2f}, not the usual {usual_row:,.2f}.",
            )


def _null_bar(worst: float, jump: float) -> float:
    """Where guests may order, the share varies much from day to day, so the bar rises with it."""
    return min(2 * worst + jump, (2 + worst) / 3)
