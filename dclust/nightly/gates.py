"""Reasons not to publish."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import pandas as pd

from dclust.nightly.day_gates import Failure, new_days, old_days
from dclust.nightly.job import Gates

Summary = Mapping[str, Any]


@dataclass(frozen=True)
class Night:
    """`days` has the totals of each day, where the input is orders."""

    summary: Summary
    days: pd.DataFrame | None

    @property
    def as_of(self) -> date:
        return date.fromisoformat(self.summary["as_of"])

    @property
    def customers(self) -> int:
        return int(self.summary["rows"] + self.summary["dropped"])

    @property
    def window(self) -> int | None:
        return (self.summary["definition"]["rfm"] or {}).get("window_days")

    @property
    def first_day(self) -> date:
        return self.as_of - timedelta(self.window - 1) if self.window else date.min


def failures(
    gates: Gates, now: Night, before: Night | None, replaced: Night | None = None
) -> list[Failure]:
    """A run that is `replaced` holds its successor to its customers and to its earlier days."""
    found = [*_input(gates, now.summary)]
    if before:
        found += [*_movement(gates, now, before), *_nulls(gates, now.summary, before.summary)]
    for other in filter(None, (before, replaced)):
        fell = now.customers < other.customers * (1 - gates.customer_drop)
        if gates.customer_drop is not False and fell and not now.window:
            found.append(
                ("customer_drop", f"Customers fell from {other.customers:,} to {now.customers:,}.")
            )
        if now.days is not None and other.days is not None:
            first, last = max(now.first_day, other.first_day), now.as_of - timedelta(1)
            found += old_days(gates, now.days, other.days, first, last)
    if now.days is not None:
        found += new_days(gates, now.days, before.days if before else None, now.as_of)
    return list(dict.fromkeys(found))


def _input(gates: Gates, now: Summary) -> Iterator[Failure]:
    if gates.unique_ids and now["repeated_ids"]:
        yield "unique_ids", f"{now['repeated_ids']:,} rows have the id of an earlier row."
    if gates.unique_ids and now["without_id"]:
        yield "unique_ids", f"{now['without_id']:,} rows have no id."
    age = (date.fromisoformat(now["as_of"]) - date.fromisoformat(now["newest"])).days
    if gates.max_age_days is not False and age > gates.max_age_days:
        yield "max_age_days", f"The input's newest data is of {now['newest']}, {age} days old."


def _movement(gates: Gates, now: Night, before: Night) -> Iterator[Failure]:
    changes, nights = now.summary["changes"], (now.as_of - before.as_of).days
    share, added = (
        changes["moved_share"],
        set(now.summary["features"]) - set(before.summary["features"]),
    )
    if gates.moved is not False and share > gates.moved and not now.summary["refit_requested"]:
        reason = f"{share:.1%} of customers changed segment{f' in {nights} days' * (nights > 1)}"
        cause = f" New features: {', '.join(map(repr, sorted(added)[:5]))}." * bool(added)
        yield "moved", f"{reason}, and no refit was asked for.{cause}"
    slid = (now.first_day - before.first_day).days / (before.window or 1) if now.window else 0
    if gates.gone is not False and changes["gone"] > (gates.gone + max(0, slid)) * before.customers:
        yield (
            "gone",
            f"{changes['gone']:,} of {before.customers:,} ids are gone. Has their form changed?",
        )


def _nulls(gates: Gates, now: Summary, before: Summary) -> Iterator[Failure]:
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
