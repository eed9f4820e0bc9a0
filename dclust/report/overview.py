"""The report's one table: each segment's size, value, outcomes, rule and stability."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dclust.report.page import Cell, Grid, Section, Text, capitalised, clipped
from dclust.report.segments import Segments
from dclust.report.stability import stability_word
from dclust.results.profiles import ColumnProfile, Measure
from dclust.results.rules import StatedRule
from dclust.results.summaries import FittedSummary
from dclust.wording import figure, percent

_MOST_OUTCOMES = 3
_EVERYONE = -1


class _Column(NamedTuple):
    """`cell` is that of a cluster. `note` explains the column, under the table."""

    heading: str
    cell: Callable[[int], str | Cell]
    everyone: str | Cell = ""
    is_text: bool = False
    note: str = ""


def overview(segments: Segments, value_name: str | None, note: str, has_examples: bool) -> Section:
    columns = list(_columns(segments, value_name, has_examples))
    lines = [[column.cell(cluster) for column in columns] for cluster in segments.shown]
    lines.append([column.everyone for column in columns])
    words = [at for at, column in enumerate(columns) if column.is_text]

    notes = [column.note for column in columns]
    if len(segments.shown) < segments.summary.clusters.k:
        k = segments.summary.clusters.k
        notes.insert(0, f"These are the first {len(segments.shown):,} of {k:,} segments.")
    table = Grid([column.heading for column in columns], lines, words, style="stacked")
    return Section("Segments", [table, Text(" ".join(filter(None, [*notes, note])), "note")])


def _in_figures(rule: StatedRule) -> str:
    return f"precision {percent(rule.precision)}, coverage {percent(rule.coverage)}"


def _columns(segments: Segments, value_name: str | None, has_examples: bool) -> Iterator[_Column]:
    summary = segments.summary
    profile = segments.profile
    yield _Column(
        "Segment",
        lambda cluster: segments.title(cluster, linked=bool(profile.sizes[cluster])),
        everyone="Everyone",
        is_text=True,
    )
    yield _Column(
        "Size",
        lambda cluster: _part(
            profile.sizes[cluster] / segments.rows, f"{profile.sizes[cluster]:,}"
        ),
        everyone=_part(1, f"{segments.rows:,}"),
    )
    if summary.profiles.value:
        yield _value(summary.profiles.value, value_name)
    for outcome in summary.profiles.leading[:_MOST_OUTCOMES]:
        yield _outcome(outcome)

    if len(profile.readable):
        yield _rules(summary.rules) if summary.rules else _contrasts(segments)
    elif has_examples and "captions" in profile.typical.columns:
        yield _captions(segments)
    if isinstance(summary, FittedSummary) and summary.stability:
        yield _stability(summary.stability)


def _part(share: float, amount: str) -> Cell:
    """Every bar of the report runs from 0 to 100%."""
    if np.isnan(share):
        return Cell(amount)
    return Cell(percent(share), note=amount, bar=min(1, max(0, share)))


def _value(value: Measure, name: str | None) -> _Column:
    shares = value.shares_of_total
    return _Column(
        name.capitalize() if name else f"Total {clipped(value.heading, 40)}",
        lambda cluster: _part(shares[cluster], figure(value.totals[cluster])),
        everyone=_part(shares[_EVERYONE], figure(value.totals[_EVERYONE])),
    )


def _outcome(outcome: ColumnProfile) -> _Column:
    heading, figures = outcome.headline()
    event = outcome.event

    def cell(cluster: int) -> str | Cell:
        if event and event.is_share and not np.isnan(event.means[cluster]):
            return Cell(figures[cluster], bar=event.means[cluster])
        return figures[cluster]

    return _Column(capitalised(clipped(heading, 40)), cell, cell(_EVERYONE), is_text=not event)


def _rules(rules: tuple[StatedRule, ...]) -> _Column:
    return _Column(
        "Rule",
        lambda cluster: Cell(clipped(rules[cluster].text, 300), _in_figures(rules[cluster])),
        is_text=True,
        note=(
            "A rule comes close to its segment. Its precision is the share of those it picks who "
            "are in the segment, and its coverage the share of the segment that it picks."
        ),
    )


def _contrasts(segments: Segments) -> _Column:
    def cell(cluster: int) -> str:
        contrasts = [
            f"{segments.label(t)} {segments.middle(cluster, t)} ({segments.middle(_EVERYONE, t)})"
            for t in segments.profile.telling(cluster, 2)
        ]
        return "; ".join(contrasts) or "Nothing much"

    heading = "What sets it apart (everyone's in brackets)"
    return _Column(heading, cell, is_text=True, note=segments.basis())


def _captions(segments: Segments) -> _Column:
    def cell(cluster: int) -> str:
        captions = segments.profile.typical_of(cluster)["captions"]
        return clipped(captions[0], 120) if len(captions) else ""

    return _Column("Example row", cell, is_text=True)


def _stability(overlaps: tuple[float | None, ...]) -> _Column:
    def cell(cluster: int) -> Cell:
        overlap = overlaps[cluster]
        return Cell(stability_word(overlap), note="" if overlap is None else f"{overlap:.2f}")

    note = "Stability, from 0 to 1, is how well a segment comes back in a fit to a resample."
    return _Column("Stability", cell, note=note)
