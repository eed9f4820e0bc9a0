"""The report: what the segments are and what they are worth, and last how they were found."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from dclust.metrics.silhouettes import Silhouette
from dclust.report.cards import cards_section
from dclust.report.findings import method_sections
from dclust.report.lead import lead
from dclust.report.overview import overview
from dclust.report.page import Page, Section, Text, clipped, render
from dclust.report.profile import Profile
from dclust.report.quality import quality_section, sampled_silhouette
from dclust.report.row_map import map_section
from dclust.report.segments import Segments
from dclust.report.side_by_side import features_section, other_columns_section
from dclust.report.technical import choice_section, columns_section, settings_section
from dclust.results.summaries import FittedSummary, TableSummary
from dclust.storage.location import Location
from dclust.wording import counted

_MOST_BYTES = 1_900_000
_MOST_SEGMENTS = 400
_UNITS = re.compile("customer|client|member|user|subscriber|account|patient|product|store")


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """What one command adds to the report."""

    unit: str
    subtitle: str
    has_examples: bool
    value_name: str | None = None
    """What to call the value, if not by its column."""
    note: str = ""
    """It goes under the table of segments."""
    sections: Sequence[Section] = ()
    technical: Sequence[Section] = ()
    repeat: Sequence[Text] = ()
    """How to get this result again."""
    settings: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of_table(
        cls,
        summary: TableSummary,
        inputs: Sequence[Location],
        has_examples: bool,
        repeat: Sequence[Text] = (),
    ) -> Self:
        """The rows are called after their id, as `customer_id` makes them customers."""
        unit = _UNITS.match((summary.clusters.id or "").lower())
        has_own_rows = unit and not summary.labelling.repeated_ids
        source = clipped(", ".join(each.name for each in inputs), 100)
        return cls(
            unit=f"{unit[0]}s" if unit and has_own_rows else "rows",
            subtitle=f"From {source}" if source else "",
            has_examples=has_examples,
            repeat=repeat,
        )


def report_page(summary: TableSummary, profile: Profile, occasion: Occasion) -> str:
    """Fewer segments are shown if the page would be too large."""
    rows = summary.clusters.rows
    title = f"{rows:,} {occasion.unit} in {counted(summary.clusters.k, 'segment')}"
    if not rows:
        technical = [columns_section(summary)]
        return render(
            Page(title=title, subtitle=occasion.subtitle, opening=[], technical=technical)
        )

    silhouette = sampled_silhouette(profile)
    most = _MOST_SEGMENTS
    while True:
        segments = Segments(summary, profile, occasion.unit, most)
        page = Page(
            title=title,
            subtitle=occasion.subtitle,
            opening=lead(segments, occasion.value_name),
            sections=list(filter(None, _for_everyone(segments, occasion))),
            technical=list(_technical(segments, occasion, silhouette)),
        )
        html = render(page)
        if len(html.encode(errors="replace")) <= _MOST_BYTES or most < 10:
            return html
        most = len(segments.shown) * 2 // 3


def _for_everyone(segments: Segments, occasion: Occasion) -> Iterator[Section | None]:
    yield overview(segments, occasion.value_name, occasion.note, occasion.has_examples)
    yield from occasion.sections
    yield cards_section(segments, has_examples=occasion.has_examples)
    yield other_columns_section(segments)
    yield features_section(segments)


def _technical(
    segments: Segments, occasion: Occasion, silhouette: Silhouette | None
) -> Iterator[Section]:
    summary = segments.summary
    if not segments.profile.model.preparation.is_sparse:  # no two directions say much of a million
        yield map_section(segments)
    if isinstance(summary, FittedSummary):
        if summary.fitting.k_choice:
            yield choice_section(summary.fitting.k_choice)
        yield from method_sections(summary.fitting.findings, segments.legend())
    yield from occasion.technical
    yield quality_section(segments, silhouette)
    yield columns_section(summary)
    yield settings_section(summary, occasion.repeat, occasion.settings)
