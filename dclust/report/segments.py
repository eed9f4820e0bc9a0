"""The sections that show the segments: a list with a card for each, a heat map and a map."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dclust.kernels.buffers import Array
from dclust.report.charts import Chart
from dclust.report.names import segment_names
from dclust.report.page import Card, Cell, Grid, Section, Text, Tiles, clipped, colour, share
from dclust.report.profile import Profile
from dclust.stats.strata import ranks_within
from dclust.tables.preparation.scaling import Scaling
from dclust.wording import figure

_OPEN_CARDS = 12
_CARD_TRAITS = 5
_HEAT_TRAITS = 24
_MAP_DOTS = 4000


class Segments:
    """Shows the `most` largest clusters of a profile of `rows` rows."""

    def __init__(self, profile: Profile, rows: int, most: int) -> None:
        self._profile, self._rows, self._ids = profile, max(1, rows), profile.model.cluster_ids
        self.shown: list[int] = np.argsort(-profile.sizes, kind="stable")[:most].tolist()
        self._names = segment_names(profile)
        self._scales = _blur(profile)

    def title(self, cluster: int, *, linked: bool = False) -> Cell:
        number = self._ids[cluster]
        text = f"{number} · {clipped(self._names[cluster], 90)}"
        return Cell(text, swatch=colour(number), link=f"segment-{number}" if linked else None)

    def overview(self) -> Section:
        profile, sizes = self._profile, self._profile.sizes
        lines: list[list[str | Cell]] = [
            [
                self.title(c, linked=True),
                f"{sizes[c]:,}",
                Cell(share(sizes[c] / self._rows), bar=sizes[c] / max(1, sizes.max())),
                "; ".join(self._contrast(c, t) for t in profile.telling(c, 2)) or "Nothing much",
            ]
            for c in self.shown
        ]
        note = "Figures are medians, or shares where a column is yes or no. They"
        note += (
            " cover every row."
            if profile.is_exact
            else (f" come from a sample of {len(profile.stands_for):,} rows; sizes are exact.")
        )
        if len(lines) < len(sizes):
            note += f" These are the {len(lines):,} largest of {len(sizes):,} segments."
        headings = ["Segment", "Rows", "Share", "What sets it apart (everyone's in brackets)"]
        cards = Tiles([self._card(cluster) for cluster in self.shown if sizes[cluster]])
        return Section("Segments", [Grid(headings, lines, (0, 3)), Text(note, "note"), cards])

    def heat_map(self) -> Section:
        profile, traits = self._profile, sorted(self._most_telling[:_HEAT_TRAITS])
        shades = np.rint(11 * profile.standings).clip(-5, 5).astype(int).tolist()
        lines: list[list[str | Cell]] = [
            [self.title(c), *(Cell(self._middle(c, t), shades[c][t]) for t in traits)]
            for c in self.shown
        ]
        everyone = ["Everyone", *(self._middle(-1, trait) for trait in traits)]
        note = "Orange where a segment's rows rank high among everyone's, blue where they rank low."
        note += " Scroll sideways for more." * (len(traits) > 12)
        if len(traits) < len(profile.traits):
            note += f" These are the {len(traits)} most telling of {len(profile.traits):,} columns."
        headings = ["Segment", *(clipped(profile.traits[t].label, 40) for t in traits)]
        return Section(
            "Profile", [Text(note, "note"), Grid(headings, [everyone, *lines], heat=True)]
        )

    def map(self) -> Section:
        sample, sizes = self._profile.sample, self._profile.sizes
        # In proportion to size, but with a few dots for even the smallest segment.
        quota = _MAP_DOTS * np.append(sizes, self._rows - sizes.sum()) / self._rows
        least = min(20, _MAP_DOTS // len(quota))
        chosen = np.flatnonzero(
            ranks_within(sample.labels) < np.maximum(quota, least)[sample.labels]
        )
        dots = sample.at(chosen[:: -(-len(chosen) // (2 * _MAP_DOTS))])
        (xs, ys), titles, note = self._plane(dots.columns["raw"], dots.columns["rows"], dots.keys)
        chart = Chart(f"{len(xs):,} rows", *titles, xs, ys, 880, 560).axes()
        colours = np.array([*map(colour, self._ids), colour(-1)])[dots.labels]
        for shade in sorted(set(colours), key=lambda shade: (shade != colour(-1), shade)):
            chart.dots(xs[colours == shade], ys[colours == shade], shade, 5, 0.6)
        for cluster in self.shown:
            if len(own := np.flatnonzero(dots.labels == cluster)):
                # On one of its dots: the middle of a ring is not in the ring.
                apart = sum(((v[own] - np.median(v[own])) / (v.std() or 1)) ** 2 for v in (xs, ys))
                at = own[np.argmin(apart)]
                chart.tag(xs[at], ys[at], str(self._ids[cluster]))
        note += " Numbers name the segments." + " Colours repeat." * (max(self._ids) >= 8)
        return Section("Map", [Text(note + " Noise is grey." * bool(quota[-1]), "note"), chart])

    def _plane(
        self, raw: Array, rows: Array, keys: Array
    ) -> tuple[Sequence[Array], tuple[str, str], str]:
        traits, preparation = self._profile.traits, self._profile.model.preparation
        plain = preparation.is_linear and all(
            t.feature.is_amount or t.feature.is_one_hot for t in traits
        )
        if len(traits) == 2 and plain and not np.isnan(raw).any():
            return (
                list(raw.T),
                (clipped(traits[0].label), clipped(traits[1].label)),
                "Each dot is a row.",
            )
        rows = rows - rows.mean(axis=0, dtype=np.float64)
        rows /= (size := np.abs(rows).max() or 1)
        if rows.shape[1] == 1:
            spread = np.argsort(keys) / len(keys)
            return (
                [rows[:, 0] * size, spread],
                ("Prepared value", ""),
                "Dots are spread upwards to be seen.",
            )
        axes = rows[np.argsort(keys)[:8]].T
        for _ in range(8):  # subspace iteration, since a full SVD of wide rows is slow
            axes = np.linalg.qr(rows.T @ (rows @ axes))[0]
        plane = rows @ axes
        plane = np.pad(plane @ np.linalg.eigh(plane.T @ plane)[1][:, ::-1], ((0, 0), (0, 1)))[:, :2]
        kept = (plane**2).sum() / ((rows**2).sum() or 1)
        note = f"Each dot is a row. These two directions keep {kept:.0%} of the variance."
        note += " Segments that overlap here may lie apart in others." * (rows.shape[1] > 2)
        return list(plane.T * size), ("First principal axis", "Second principal axis"), note

    @cached_property
    def _most_telling(self) -> list[int]:
        strength = (self._profile.standings[self.shown] ** 2).sum(axis=0)
        return np.argsort(-strength, kind="stable").tolist()

    def _card(self, cluster: int) -> Card:
        profile, title = self._profile, self.title(cluster)
        traits = [*profile.telling(cluster, _CARD_TRAITS), *self._most_telling[:_CARD_TRAITS]]
        rows = profile.typical.at(np.flatnonzero(profile.typical.labels == cluster)).columns
        lines: list[list[str | Cell]] = [
            [
                clipped(profile.traits[t].label, 40),
                Cell(self._middle(cluster, t), round(9 * profile.standings[cluster, t])),
                self._middle(-1, t),
                *(self._value(t, row[t]) for row in rows["raw"]),
            ]
            for t in list(dict.fromkeys(traits))[:_CARD_TRAITS]
        ]
        headings = ["", "Segment", "Everyone", *(f"Typical: {clipped(i, 20)}" for i in rows["ids"])]
        size = f"{profile.sizes[cluster]:,} rows, {share(profile.sizes[cluster] / self._rows)}"
        return Card(
            f"segment-{self._ids[cluster]}", colour(self._ids[cluster]), title.text, size,
            [Grid(headings, lines)], len(self.shown) <= _OPEN_CARDS,
        )  # fmt: skip

    def _contrast(self, cluster: int, trait: int) -> str:
        label = clipped(self._profile.traits[trait].label, 40)
        return f"{label} {self._middle(cluster, trait)} ({self._middle(-1, trait)})"

    def _middle(self, cluster: int, trait: int) -> str:
        value = self._profile.middles[cluster, trait]
        return (
            share(round(value, 5))
            if self._profile.traits[trait].flag
            else self._value(trait, value)
        )

    def _value(self, trait: int, value: float) -> str:
        if np.isnan(value):
            return "–"
        if text := self._profile.traits[trait].feature.formatted(value):
            return text
        if "year" in self._profile.traits[trait].feature.name.lower() and 1800 < value < 2200:
            return f"{value:.0f}"
        if self._profile.traits[trait].flag:
            return "yes" if value > 0.5 else "no"
        return figure(value, self._scales[trait])


def _blur(profile: Profile) -> Array:
    """For each trait, what undoing its scaling may have left of a 0."""
    scaling = profile.model.preparation.step(Scaling)
    digits = np.finfo(profile.sample.columns["rows"].dtype).eps
    return (
        np.zeros(len(profile.traits)) if scaling is None else 4 * digits * np.abs(scaling.offsets)
    )
