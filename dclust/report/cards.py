"""A card for each segment: its distributions against everyone's, and some example rows."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from dclust.kernels.buffers import Array
from dclust.methods.distances import Cosine
from dclust.report.distributions import Distributions
from dclust.report.page import Card, Cell, Grid, Histogram, Section, Text, Tiles, clipped, colour
from dclust.report.segments import Segments
from dclust.wording import figure, percent

_TRAITS = 6
_TRAITS_OF_MANY = 3
_MANY = 24
_TRAITS_OF_AN_EXAMPLE = 3


def cards_section(segments: Segments, *, has_examples: bool) -> Section:
    cards = _Cards(segments, has_examples)
    notes = list(_notes(segments, has_examples))
    return Section(
        "Each segment",
        [Text(" ".join(notes), "note"), Tiles(list(map(cards.of, segments.with_cards)))],
    )


def _notes(segments: Segments, has_examples: bool) -> Iterator[str]:
    model = segments.profile.model
    if len(segments.profile.readable):
        yield "In each chart the segment is in colour, and everyone in grey or at the black mark."
        yield segments.basis()
    elif not model.preparation.is_sparse:
        yield "Each chart shows how far rows lie from the segment's centre."
        yield "Its own rows are in colour, and everyone's in grey."
    elif isinstance(model.clusters.distance, Cosine):
        yield "Columns are numbered from 0, as in the vectors, with their value in the unit centre."
    else:
        yield "Columns are numbered from 0, as in the vectors, with their mean in the segment."
    if len(segments.with_cards) < np.count_nonzero(segments.profile.sizes):
        yield f"These are the first {len(segments.with_cards)} segments."
    if has_examples:
        yield "Example rows are real ones from the input, the nearest to the segment's centre."


class _Cards:
    def __init__(self, segments: Segments, has_examples: bool) -> None:
        self._segments = segments
        self._profile = segments.profile
        self._has_examples = has_examples
        self._count = _TRAITS if len(segments.shown) <= _MANY else _TRAITS_OF_MANY
        self._distributions = cache(partial(Distributions.of_trait, segments.profile))

    def of(self, cluster: int) -> Card:
        segments = self._segments
        size = self._profile.sizes[cluster]
        traits = self._traits(cluster)
        blocks = [self._against_everyone(cluster, traits)]
        if self._has_examples:
            blocks.append(self._examples(cluster, traits[:_TRAITS_OF_AN_EXAMPLE]))
        return Card(
            anchor=segments.anchor(cluster),
            swatch=colour(self._profile.model.cluster_ids[cluster]),
            title=segments.title(cluster).text,
            subtitle=f"{size:,} {segments.unit}, {percent(size / segments.rows)}",
            blocks=blocks,
        )

    def _traits(self, cluster: int) -> list[int]:
        """Those that set it apart, and then those in which the segments differ most."""
        profile = self._profile
        by_feature: dict[str, int] = {}
        for trait in (*profile.telling(cluster, self._count), *profile.most_telling):
            by_feature.setdefault(profile.traits[trait].feature.name, trait)
            if len(by_feature) == self._count:
                break
        return list(by_feature.values())

    def _against_everyone(self, cluster: int, traits: list[int]) -> Grid:
        profile = self._profile
        segments = self._segments
        if profile.model.preparation.is_sparse:
            columns, values = profile.heaviest(cluster)
            pairs = zip(map(profile.column_label, columns), map(figure, values), strict=True)
            return Grid(["Heaviest columns", "Value"], list(pairs))
        lines: list[list[str | Cell | Histogram]] = [
            [
                segments.label(trait),
                Cell(segments.middle(cluster, trait), shade=profile.shade(cluster, trait)),
                segments.middle(-1, trait),
                self._chart(cluster, trait),
            ]
            for trait in traits
        ]
        return Grid(["", "Segment", "Everyone", ""], lines or [self._distances(cluster)])

    def _chart(self, cluster: int, trait: int) -> str | Cell | Histogram:
        if self._profile.traits[trait].flag:
            own, everyone = self._profile.middles[[cluster, -1], trait]
            return Cell("", bar=own, mark=everyone) if own >= 0 else ""
        return self._distributions(trait).histogram(cluster, partial(self._segments.value, trait))

    def _distances(self, cluster: int) -> list[str | Cell | Histogram]:
        distances = Distributions.of_distances(self._profile, cluster)
        own, everyone = map(figure, distances.medians(cluster))
        return ["Distance to its centre", own, everyone, distances.histogram(cluster, figure)]

    def _examples(self, cluster: int, traits: list[int]) -> Grid:
        profile = self._profile
        typical = profile.typical_of(cluster)
        headings = ["Example rows", *(clipped(profile.traits[t].feature.name, 24) for t in traits)]
        lines = [[clipped(row_id, 40)] for row_id in typical["ids"]]
        for trait in traits:
            for line, row in zip(lines, typical["raw"], strict=True):
                line.append(self._cell(trait, row))
        if "captions" not in typical:
            return Grid(headings, lines, style="examples")
        for line, caption in zip(lines, typical["captions"], strict=True):
            line.append(clipped(caption, 200))
        return Grid([*headings, ""], lines, words=(0, len(headings)), style="examples")

    def _cell(self, trait: int, row: Array) -> str:
        """A category is shown by the row's own level."""
        feature = self._profile.traits[trait].feature
        if not feature.is_one_hot or feature.width == 1:
            return self._segments.value(trait, row[trait])
        first = trait - self._profile.traits[trait].index
        levels = row[None, first : first + feature.width]
        return clipped(feature.decoded(levels)[0], 30) if (levels > 0.5).any() else "–"
