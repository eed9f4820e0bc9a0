"""The report's one table: each segment's size, value, outcomes, rule and stability."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from dclust.limits import MOST_EXPLAINED_CLUSTERS
from dclust.report.page import Cell, Grid, Section, Text, capitalised, clipped
from dclust.report.segments import Segments
from dclust.report.stability import stability_word
from dclust.results.profiles import EVERYONE, IN_NO_CLUSTER, ColumnProfile, Measure
from dclust.results.rules import StatedRule
from dclust.results.summaries import FittedSummary
from dclust.wording import figure, percent

_MOST_OUTCOMES = 3


class _Column(NamedTuple):
    """`cell` is that of a cluster. `note` explains the column, under the table."""

    heading: str
    cell: Callable[[int], str | Cell]
    has_totals: bool = False
    """Whether `cell` also takes `IN_NO_CLUSTER` and `EVERYONE`."""
    is_text: bool = False
    note: str = ""


def overview(segments: Segments, value_name: str | None, note: str, has_examples: bool) -> Section:
    columns = list(_columns(segments, value_name, has_examples))
    lines = [[column.cell(cluster) for column in columns] for cluster in segments.shown]
    for place in (IN_NO_CLUSTER, EVERYONE) if segments.summary.labelling.noise else (EVERYONE,):
        lines.append([column.cell(place) if column.has_totals else "" for column in columns])
    words = [at for at, column in enumerate(columns) if column.is_text]

    notes = [column.note for column in columns]
    if len(segments.shown) < segments.summary.clusters.k:
        k = segments.summary.clusters.k
        notes.insert(0, f"These are the first {len(segments.shown):,} of {k:,} segments.")
    if segments.summary.clusters.k > MOST_EXPLAINED_CLUSTERS:
        notes.append(f"Above {MOST_EXPLAINED_CLUSTERS} segments there are no rules or stability.")
    table = Grid([column.heading for column in columns], lines, words, style="stacked")
    return Section("Segments", [table, Text(" ".join(filter(None, [*notes, note])), "note")])


def _in_figures(rule: StatedRule) -> str:
    return f"precision {percent(rule.precision)}, coverage {percent(rule.coverage)}"


def _columns(segments: Segments, value_name: str | None, has_examples: bool) -> Iterator[_Column]:
    summary = segments.summary
    profile = segments.profile
    sizes = [*profile.sizes, summary.labelling.noise, segments.rows]

    def title(place: int) -> str | Cell:
        if place < 0:
            return "Everyone" if place == EVERYONE else "In no segment"
        return segments.title(place, linked=place in segments.with_cards)

    def size(place: int) -> Cell:
        return _part(sizes[place] / segments.rows, f"{sizes[place]:,}")

    yield _Column("Segment", title, has_totals=True, is_text=True)
    yield _Column("Size", size, has_totals=True)
    if summary.profiles.value:
        yield _value(summary.profiles.value, value_name)
    for outcome in summary.profiles.leading[:_MOST_OUTCOMES]:
        yield _outcome(outcome)

    if len(profile.readable):
        yield (
            _rules(summary.rules, profile.covers_all_rows)
            if summary.rules
            else _contrasts(segments)
        )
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
        name.capitalize() if name else clipped(value.total_title, 40),
        lambda cluster: _part(shares[cluster], figure(value.totals[cluster])),
        has_totals=True,
    )


def _outcome(outcome: ColumnProfile) -> _Column:
    heading, figures = outcome.headline()
    event = outcome.event

    def cell(cluster: int) -> str | Cell:
        if event and event.is_share and not np.isnan(event.means[cluster]):
            return Cell(figures[cluster], bar=event.means[cluster])
        return figures[cluster]

    return _Column(capitalised(clipped(heading, 40)), cell, has_totals=True, is_text=not event)


def _rules(rules: tuple[StatedRule, ...], is_exact: bool) -> _Column:
    basis = "" if is_exact else " Both come from a sample."
    return _Column(
        "Rule",
        lambda cluster: Cell(clipped(rules[cluster].text, 300), _in_figures(rules[cluster])),
        is_text=True,
        note=(
            "A rule comes close to its segment. Its precision is the share of those it picks who "
            f"are in the segment, and its coverage the share of the segment that it picks.{basis}"
        ),
    )


def _contrasts(segments: Segments) -> _Column:
    def cell(cluster: int) -> str:
        contrasts = [
            f"{segments.label(t)} {segments.middle(cluster, t)} ({segments.middle(EVERYONE, t)})"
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
