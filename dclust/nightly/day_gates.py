"""Gates on the totals of each day. Most broken loads hardly show in the clusters, but do here."""

from collections.abc import Iterator
from datetime import date, timedelta

import numpy as np
import pandas as pd

from dclust.nightly.job import Gates
from dclust.nightly.orders import RECENT_DAYS
from dclust.nightly.summary import Failure
from dclust.wording import counted

_TOTALS = ["rows", "amount"]
_LEAST_HISTORY = 14
_LEAST_ROWS = 30
"""A day's shares and averages mean little on fewer."""
_LEAST_DUPLICATES = 5


def old_days(
    gates: Gates, days: pd.DataFrame, published: pd.DataFrame, first: date, last: date
) -> Iterator[Failure]:
    """Compares the days from `first` to `last`. The last one published may still grow."""
    if gates.day_change is False:
        return
    changes = _changes(gates.day_change, days, published)
    changes = changes[(changes.index >= first) & (changes.index <= last)]
    changes = changes[(changes.index < published.index[-1]) | (changes["rows"] <= 0)]
    if not len(changes):
        return
    day = changes.index[0]
    was = published[_TOTALS].reindex([day], fill_value=0).iloc[0]
    has = days[_TOTALS].reindex([day], fill_value=0).iloc[0]
    yield Failure(
        "day_change",
        f"{counted(len(changes), 'published day')} changed. {day} had {was['rows']:,.0f} rows for "
        f"{was['amount']:,.2f}, and now has {has['rows']:,.0f} for {has['amount']:,.2f}.",
    )


def new_days(
    gates: Gates, days: pd.DataFrame, published: pd.DataFrame | None, as_of: date
) -> Iterator[Failure]:
    """Judges them by the days before. With nothing published, only the last day is new."""
    is_new = days.index == days.index[-1]
    if published is not None:
        last_published = published.index[-1]
        has_grown = days.index.isin(_changes(gates.day_change or 0, days, published).index)
        is_new = (days.index > last_published) | (has_grown & (days.index == last_published))
    complete_rows = (days["rows"] - days["incomplete"]).clip(lower=days["duplicates"] + 1)
    days = days.assign(
        average=days["amount"] / days["rows"],
        nulls=days["incomplete"] / days["rows"],
        doubled=days["duplicates"] / complete_rows,
    )
    history = days[~is_new]
    recent = history[history.index > as_of - timedelta(RECENT_DAYS)]
    usually_doubled = np.nan_to_num(recent["doubled"].median())
    for day, line in days[is_new].iterrows():
        yield from _duplicates(gates, day, line, usually_doubled)
        if len(history) >= _LEAST_HISTORY:
            yield from _unlike(gates, day, line, history)


def _changes(share: float, days: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Of the days up to the last that had rows. Any after that are new, even if they come late."""
    both = published.index.union(days.index[days.index <= published.index[-1]])
    was = published[_TOTALS].reindex(both, fill_value=0)
    change = days[_TOTALS].reindex(both, fill_value=0) - was
    # Against half a usual day at least, so that one late row on a quiet Sunday is no alarm.
    scale = was.abs().clip(lower=published[_TOTALS].abs().median() / 2, axis=1)
    return change[(change.abs() > share * scale).any(axis=1)]


def _duplicates(gates: Gates, day: date, line: pd.Series, usual: float) -> Iterator[Failure]:
    if gates.duplicates is False or line["duplicates"] < _LEAST_DUPLICATES:
        return
    if line["doubled"] > usual + gates.duplicates * (1 - usual):
        reason = f"{line['doubled']:.0%} of the rows of {day} repeat another. Was it loaded twice?"
        yield Failure("duplicates", reason)


def _unlike(gates: Gates, day: date, line: pd.Series, history: pd.DataFrame) -> Iterator[Failure]:
    busy = history[history["rows"] >= _LEAST_ROWS]
    can_be_judged = line["rows"] >= _LEAST_ROWS and len(busy) >= _LEAST_HISTORY
    if gates.null_jump is not False and can_be_judged:
        # Where guests may order, the share varies much from day to day, so the bar rises with it.
        worst = busy["nulls"].max()
        if line["nulls"] > min(2 * worst + gates.null_jump, (2 + worst) / 3):
            reason = f"{line['nulls']:.0%} of the rows of {day} lack an id, order or amount."
            yield Failure("null_jump", reason)

    factor = gates.day_factor
    if factor is False:
        return
    for name, most in history[_TOTALS].abs().max().items():
        if abs(line[name]) > factor * most:
            reason = f"{day} totals {line[name]:,.0f} in {name}; the most before was {most:,.0f}."
            yield Failure("day_factor", reason)
    quiet = history["rows"].quantile(0.05)
    if line["rows"] * factor**2 < quiet:
        reason = f"{day} has only {line['rows']:,.0f} rows; a quiet day has {quiet:,.0f}."
        yield Failure("day_factor", reason)

    low, middle, high = busy["average"].abs().quantile([0.05, 0.5, 1])
    is_usual_size = low / factor**2 <= abs(line["average"]) <= high * factor
    # Fees and returns can take a real day a little below zero, but not to minus a usual one.
    if can_be_judged and not (is_usual_size and line["average"] > -middle / 2):
        reason = f"Rows of {day} average {line['average']:,.2f}, not the usual {middle:,.2f}."
        yield Failure("day_factor", reason)
