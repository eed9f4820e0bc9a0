"""Reasons not to publish."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

from dclust.nightly.day_gates import new_days, old_days
from dclust.nightly.job import Gates
from dclust.nightly.summary import Failure, NightFacts


@dataclass(frozen=True)
class Night:
    """`days` has the totals of each day, where the input is orders."""

    facts: NightFacts
    days: pd.DataFrame | None

    @property
    def customers(self) -> int:
        return self.facts.rows + self.facts.dropped

    @property
    def window(self) -> int | None:
        return (self.facts.definition["rfm"] or {}).get("window_days")

    @property
    def first_day(self) -> date:
        return self.facts.as_of - timedelta(self.window - 1) if self.window else date.min


def failures(
    gates: Gates, now: Night, before: Night | None, replaced: Night | None = None
) -> list[Failure]:
    """A run that is `replaced` holds its successor to its customers and to its earlier days."""
    found = list(_input(gates, now.facts))
    if before:
        found += _movement(gates, now, before)
        found += _nulls(gates, now.facts, before.facts)
    for other in (before, replaced):
        if other:
            found += _losses(gates, now, other)
    if now.days is not None:
        found += new_days(gates, now.days, before.days if before else None, now.facts.as_of)
    return list(dict.fromkeys(found))


def _input(gates: Gates, now: NightFacts) -> Iterator[Failure]:
    if gates.unique_ids and now.repeated_ids:
        yield Failure("unique_ids", f"{now.repeated_ids:,} rows have the id of an earlier row.")
    if gates.unique_ids and now.without_id:
        yield Failure("unique_ids", f"{now.without_id:,} rows have no id.")
    age = (now.as_of - now.newest).days
    if gates.max_age_days is not False and age > gates.max_age_days:
        yield Failure(
            "max_age_days", f"The input's newest data is of {now.newest}, {age} days old."
        )


def _movement(gates: Gates, now: Night, before: Night) -> Iterator[Failure]:
    changes = now.facts.changes
    assert changes is not None
    has_moved = gates.moved is not False and changes.moved_share > gates.moved
    if has_moved and not now.facts.refit_requested:
        reason = f"{changes.moved_share:.1%} of customers changed segment"
        if (nights := (now.facts.as_of - before.facts.as_of).days) > 1:
            reason += f" in {nights} days"
        reason += ", and no refit was asked for."
        if added := sorted(set(now.facts.features) - set(before.facts.features)):
            reason += f" New features: {', '.join(map(repr, added[:5]))}."
        yield Failure("moved", reason)

    slid = 0.0  # the share of the window that has passed, taking its customers with it
    if now.window:
        slid = max(0, (now.first_day - before.first_day).days / (before.window or 1))
    if gates.gone is not False and changes.gone > (gates.gone + slid) * before.customers:
        reason = f"{changes.gone:,} of {before.customers:,} ids are gone. Has their form changed?"
        yield Failure("gone", reason)


def _losses(gates: Gates, now: Night, other: Night) -> Iterator[Failure]:
    fell = now.customers < other.customers * (1 - gates.customer_drop)
    if gates.customer_drop is not False and fell and not now.window:
        reason = f"Customers fell from {other.customers:,} to {now.customers:,}."
        yield Failure("customer_drop", reason)
    if now.days is not None and other.days is not None:
        first = max(now.first_day, other.first_day)
        yield from old_days(gates, now.days, other.days, first, now.facts.as_of - timedelta(1))


def _nulls(gates: Gates, now: NightFacts, before: NightFacts) -> Iterator[Failure]:
    if gates.null_jump is False:
        return
    was = _null_shares(before)
    if now.refit_requested:  # it may have found placeholders that were there all along
        found = {
            name: rows for name, rows in now.placeholders.items() if name not in before.placeholders
        }
        missing = {name: rows - found.get(name, 0) for name, rows in now.missing.items()}
        now = now.model_copy(update={"missing": missing})
    for name, share in _null_shares(now).items():
        if name in was and share > was[name] + gates.null_jump:
            reason = f"{name} is missing in {share:.1%} of rows, up from {was[name]:.1%}."
            yield Failure("null_jump", reason)
    if now.refit_requested or before.definition != now.definition:
        return
    for name in sorted(set(before.features) - set(now.features)):
        why = now.columns[name].reason if name in now.columns else "absent"
        yield Failure("null_jump", f"{name!r} was a feature, and is now {why}.")


def _null_shares(night: NightFacts) -> dict[str, float]:
    if orders := night.orders:
        rows = orders.rows + orders.without_date
        return {
            "The id": orders.without_id / rows,
            "The date": orders.without_date / rows,
            "The amount": orders.without_amount / rows,
        }
    rows = night.rows + night.dropped
    return {repr(name): night.missing.get(name, 0) / rows for name in night.features}
