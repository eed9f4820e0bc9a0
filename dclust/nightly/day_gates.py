"""Gates on the totals of each day. Most broken loads hardly show in the clusters, but do here."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd

from dclust.nightly.job import Gates
from dclust.nightly.orders import RECENT_DAYS

Failure = tuple[str, str]
"""The gate's key in the job file, and the reason."""

_TOTALS = ["rows", "amount"]
_LEAST_HISTORY = 14
_LEAST_ROWS = 30
"""A day's shares and averages mean little on fewer."""


def old_days(
    gates: Gates, days: pd.DataFrame, published: pd.DataFrame, first: date, last: date
) -> Iterator[Failure]:
    """Compares the days from `first` to `last`. The last one published may still grow."""
    if gates.day_change is False:
        return
    changes = _changes(gates.day_change, days, published)
    changes = changes[(changes.index >= first) & (changes.index <= last)]
    changes = changes[(changes.index < published.index[-1]) | (changes["rows"] <= 0)]
    if len(changes):
        day = changes.index[0]
        was, has = (
            each[_TOTALS].reindex([day], fill_value=0).iloc[0] for each in (published, days)
        )
        text = f"{len(changes):,} published day{'s' * (len(changes) > 1)} changed. {day} had "
        text += f"{was['rows']:,.0f} rows for {was['amount']:,.2f}, and now has "
        yield "day_change", f"{text}{has['rows']:,.0f} for {has['amount']:,.2f}."


def new_days(
    gates: Gates, days: pd.DataFrame, published: pd.DataFrame | None, as_of: date
) -> Iterator[Failure]:
    """Judges them by the days before. With nothing published, only the last day is new."""
    new = days.index == days.index[-1]
    if published is not None:
        grown = days.index.isin(_changes(gates.day_change or 0, days, published).index)
        new = (days.index > published.index[-1]) | (grown & (days.index == published.index[-1]))
    days = days.assign(
        average=days["amount"] / days["rows"],
        nulls=days["incomplete"] / days["rows"],
        doubled=days["duplicates"]
        / (days["rows"] - days["incomplete"]).clip(lower=days["duplicates"] + 1),
    )
    history = days[~new]
    usual = np.nan_to_num(
        history["doubled"][history.index > as_of - timedelta(RECENT_DAYS)].median()
    )
    for day, line in days[new].iterrows():
        share = gates.duplicates
        if (
            share is not False
            and line["duplicates"] >= 5
            and line["doubled"] > usual + share * (1 - usual)
        ):
            text = f"{line['doubled']:.0%} of the rows of {day} repeat another."
            yield "duplicates", f"{text} Was it loaded twice?"
        if len(history) >= _LEAST_HISTORY:
            yield from _unlike(gates, day, line, history)


def _changes(share: float, days: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Of the days up to the last that had rows. Any after that are new, even if they come late."""
    both = published.index.union(days.index[days.index <= published.index[-1]])
    was, has = (each[_TOTALS].reindex(both, fill_value=0) for each in (published, days))
    # Against half a usual day at least, so that one late row on a quiet Sunday is no alarm.
    scale = was.abs().clip(lower=published[_TOTALS].abs().median() / 2, axis=1)
    return (has - was)[((has - was).abs() > share * scale).any(axis=1)]


def _unlike(gates: Gates, day: date, line: pd.Series, history: pd.DataFrame) -> Iterator[Failure]:
    busy = history[history["rows"] >= _LEAST_ROWS]
    judged = line["rows"] >= _LEAST_ROWS and len(busy) >= _LEAST_HISTORY
    # Where guests may order, the share varies much from day to day, so the bar rises with it.
    worst = busy["nulls"].max()
    if (
        gates.null_jump is not False
        and judged
        and line["nulls"] > min(2 * worst + gates.null_jump, (2 + worst) / 3)
    ):
        yield "null_jump", f"{line['nulls']:.0%} of the rows of {day} lack an id, order or amount."
    if (factor := gates.day_factor) is False:
        return
    for name, most in history[_TOTALS].abs().max().items():
        if abs(line[name]) > factor * most:
            yield (
                "day_factor",
                f"{day} totals {line[name]:,.0f} in {name}; the most before was {most:,.0f}.",
            )
    if line["rows"] * factor**2 < (few := history["rows"].quantile(0.05)):
        yield "day_factor", f"{day} has only {line['rows']:,.0f} rows; a quiet day has {few:,.0f}."
    low, middle, high = busy["average"].abs().quantile([0.05, 0.5, 1])
    # Fees and returns can take a real day a little below zero, but not to minus a usual one.
    usual = (
        low / factor**2 <= abs(line["average"]) <= high * factor and line["average"] > -middle / 2
    )
    if judged and not usual:
        yield (
            "day_factor",
            f"Rows of {day} average {line['average']:,.2f}, not the usual {middle:,.2f}.",
        )
