"""Tables with a column for each segment: of the features, and of the columns that were not."""

from collections.abc import Iterator, Sequence

import numpy as np

from dclust.report.page import Cell, Grid, Section, Text, clipped, in_printable_parts
from dclust.report.segments import Segments
from dclust.results.profiles import ColumnProfile, Measure
from dclust.wording import figure, percent

_MOST_TRAITS = 24
_MOST_COLUMNS = 40
_MOST_LEVELS = 6

_Line = list[str | Cell]


def features_section(segments: Segments) -> Section | None:
    profile = segments.profile
    traits = sorted(profile.most_telling[:_MOST_TRAITS])
    if not traits:
        return None
    lines: list[_Line] = [
        [
            segments.label(trait),
            segments.middle(-1, trait),
            *(
                Cell(segments.middle(cluster, trait), shade=profile.shade(cluster, trait))
                for cluster in segments.in_a_legend
            ),
        ]
        for trait in traits
    ]
    note = f"{segments.basis()} Orange is high among everyone's values, and blue is low."
    if len(traits) < len(profile.readable):
        note += f" These are the {len(traits)} most telling of {len(profile.readable):,}."
    return _section("Columns that were clustered", note, segments, lines)


def other_columns_section(segments: Segments) -> Section | None:
    summary = segments.summary
    features = set(summary.clusters.features)
    others = [each for each in summary.profiles.items if each.feature.name not in features]
    if not others:
        return None
    lines = [
        line for profile in others[:_MOST_COLUMNS] for line in _lines(profile, segments.in_a_legend)
    ]
    note = (
        "These had no say in the segments. Their figures are exact. An index of 200 is twice "
        "everyone's figure, and one of 50 is half."
    )
    if len(others) > _MOST_COLUMNS:
        note += f" These are the first {_MOST_COLUMNS} of {len(others)} columns."
    if any(len(profile.measures) > _MOST_LEVELS for profile in others):
        note += f" A category is shown by its {_MOST_LEVELS} commonest levels at most."
    return _section("Other columns", note, segments, lines)


def _section(title: str, note: str, segments: Segments, lines: Sequence[_Line]) -> Section:
    shown = segments.in_a_legend
    if len(shown) < segments.summary.clusters.k:
        note += f" Only the first {len(shown)} segments are shown."
    grid = Grid(["", "Everyone", *map(segments.title, shown)], lines, style="heat")
    return Section(title, [Text(note, "note"), *in_printable_parts(grid, repeated=2)])


def _lines(profile: ColumnProfile, clusters: Sequence[int]) -> Iterator[_Line]:
    commonest = sorted(profile.measures, key=lambda measure: -measure.totals[-1])[:_MOST_LEVELS]
    for measure in [profile.event] if profile.event else commonest:
        means = (_mean(measure, cluster) for cluster in clusters)
        yield [clipped(measure.title), measure.mean_in_words(-1), *means]
        if measure.feature.is_amount and not measure.is_share:
            totals = (_total(measure, cluster) for cluster in clusters)
            yield [clipped(measure.total_title), figure(measure.totals[-1]), *totals]


def _mean(measure: Measure, cluster: int) -> Cell:
    index = measure.indices[cluster]
    if not np.isfinite(index):
        return Cell(measure.mean_in_words(cluster))
    shade = round(3 * np.log2(np.clip(index / 100, 0.4, 2.5)))
    return Cell(measure.mean_in_words(cluster), note=f"index {index:,.0f}", shade=shade)


def _total(measure: Measure, cluster: int) -> Cell:
    share = measure.shares_of_total[cluster]
    note = "" if np.isnan(share) else f"{percent(share)} of all"
    return Cell(figure(measure.totals[cluster]), note=note)
