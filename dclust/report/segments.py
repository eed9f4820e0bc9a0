"""The sections that show the segments: a list with a card for each, a heat map and a map."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dclust.kernels.buffers import Array
from dclust.report.charts import Chart
from dclust.report.names import segment_names
from dclust.report.page import (
    COLOURS,
    Card,
    Cell,
    Grid,
    Section,
    Text,
    Tiles,
    clipped,
    colour,
    share,
)
from dclust.report.profile import Profile
from dclust.results.profiles import ColumnProfile
from dclust.stats.strata import Strata, ranks_within
from dclust.tables.preparation.bending import Bending
from dclust.tables.preparation.scaling import Scaling
from dclust.wording import figure

_OPEN_CARDS = 12
_CARD_TRAITS = 5
_HEAT_TRAITS = 24
_MAP_DOTS = 4000


@dataclass(frozen=True, kw_only=True)
class _Plane:
    """Where the dots of the map lie, and what to say of that."""

    xs: Array
    ys: Array
    x_title: str
    y_title: str
    note: str


class Segments:
    """Shows the `most` largest clusters of a profile of `rows` rows."""

    _described_by = "What sets it apart (everyone's in brackets)"

    def __init__(self, profile: Profile, rows: int, most: int) -> None:
        self._profile = profile
        self._rows = max(1, rows)
        self._ids = profile.model.cluster_ids
        self.shown: list[int] = np.argsort(-profile.sizes, kind="stable")[:most].tolist()
        self._names = segment_names(profile)
        self._scales = _blur(profile)

    def title(self, cluster: int, *, linked: bool = False) -> Cell:
        number = self._ids[cluster]
        text = f"{number} · {clipped(self._names[cluster], 90)}"
        return Cell(text, swatch=colour(number), link=f"segment-{number}" if linked else None)

    def overview(self, profiles: Sequence[ColumnProfile]) -> Section:
        profile = self._profile
        sizes = profile.sizes
        headlines = [each.headline() for each in profiles]
        lines = [
            [*self._overview_line(cluster), *(figures[cluster] for _, figures in headlines)]
            for cluster in self.shown
        ]
        note = self._basis()
        if len(lines) < len(sizes):
            note += f" These are the {len(lines):,} largest of {len(sizes):,} segments."
        headings = ["Segment", "Rows", "Share", self._described_by]
        headings += [clipped(heading, 40) for heading, _ in headlines]
        if headlines:
            note += " Outcomes, on the right, were not clustered, and are exact."
        cards = Tiles([self._card(cluster) for cluster in self.shown if sizes[cluster]])
        return Section("Segments", [Grid(headings, lines, words=(0, 3)), Text(note, "note"), cards])

    def pictures(self) -> Sequence[Section]:
        return self._heat_map(), self._map()

    def _basis(self) -> str:
        note = "Figures are medians, or shares where a column is yes or no."
        if self._profile.covers_all_rows:
            return f"{note} They cover every row."
        sampled = len(self._profile.stands_for)
        return f"{note} They come from a sample of {sampled:,} rows; sizes are exact."

    def _heat_map(self) -> Section:
        profile = self._profile
        traits = sorted(self._most_telling[:_HEAT_TRAITS])
        shades = np.rint(11 * profile.standings).clip(-5, 5).astype(int).tolist()
        lines: list[list[str | Cell]] = [["Everyone", *(self._middle(-1, t) for t in traits)]]
        for cluster in self.shown:
            cells = [Cell(self._middle(cluster, t), shade=shades[cluster][t]) for t in traits]
            lines.append([self.title(cluster), *cells])
        note = "Orange where a segment's rows rank high among everyone's, blue where they rank low."
        if len(traits) > 12:
            note += " Scroll sideways for more."
        if len(traits) < len(profile.traits):
            note += f" These are the {len(traits)} most telling of {len(profile.traits):,} columns."
        headings = ["Segment", *(clipped(profile.traits[t].label, 40) for t in traits)]
        return Section("Profile", [Text(note, "note"), Grid(headings, lines, heat=True)])

    def _map(self) -> Section:
        noise = self._rows - self._profile.sizes.sum()
        dots = self._dots(noise)
        plane = self._plane(dots)
        xs, ys = plane.xs, plane.ys
        chart = Chart(
            f"{len(xs):,} rows",
            x_title=plane.x_title,
            y_title=plane.y_title,
            xs=xs,
            ys=ys,
            width=880,
            height=560,
        ).axes()

        grey = colour(-1)
        colours = np.array([*map(colour, self._ids), grey])[dots.labels]
        grey_first = sorted(set(colours), key=lambda shade: (shade != grey, shade))
        for shade in grey_first:
            chart.dots(xs[colours == shade], ys[colours == shade], shade, size=5, opacity=0.6)
        for cluster in self.shown:
            own = np.flatnonzero(dots.labels == cluster)
            if len(own):
                at = _central_dot(plane, own)
                chart.tag(xs[at], ys[at], str(self._ids[cluster]))

        note = f"{plane.note} Numbers name the segments."
        if max(self._ids) >= len(COLOURS):
            note += " Colours repeat."
        if noise:
            note += " Noise is grey."
        return Section("Map", [Text(note, "note"), chart])

    def _dots(self, noise: int) -> Strata:
        """Rows for the map: in proportion to size, but a few for even the smallest segment."""
        sample = self._profile.sample
        quota = _MAP_DOTS * np.append(self._profile.sizes, noise) / self._rows
        least = min(20, _MAP_DOTS // len(quota))
        quota = np.maximum(quota, least)
        chosen = np.flatnonzero(ranks_within(sample.labels) < quota[sample.labels])
        stride = math.ceil(len(chosen) / (2 * _MAP_DOTS))
        return sample.at(chosen[::stride])

    def _plane(self, dots: Strata) -> _Plane:
        """Two plain columns are shown as they are. Otherwise the prepared rows are."""
        traits = self._profile.traits
        raw = dots.columns["raw"]
        is_linear = self._profile.model.preparation.is_linear
        are_plain = all(t.feature.is_amount or t.feature.is_one_hot for t in traits)
        if len(traits) == 2 and is_linear and are_plain and not np.isnan(raw).any():
            return _Plane(
                xs=raw[:, 0],
                ys=raw[:, 1],
                x_title=clipped(traits[0].label),
                y_title=clipped(traits[1].label),
                note="Each dot is a row.",
            )
        return _prepared_plane(dots.columns["rows"], dots.keys)

    @cached_property
    def _most_telling(self) -> list[int]:
        strength = (self._profile.standings[self.shown] ** 2).sum(axis=0)
        return np.argsort(-strength, kind="stable").tolist()

    def _overview_line(self, cluster: int) -> list[str | Cell]:
        sizes = self._profile.sizes
        size = sizes[cluster]
        return [
            self.title(cluster, linked=True),
            f"{size:,}",
            Cell(share(size / self._rows), bar=size / max(1, sizes.max())),
            self._described(cluster),
        ]

    def _described(self, cluster: int) -> str:
        contrasts = [self._contrast(cluster, t) for t in self._profile.telling(cluster, 2)]
        return "; ".join(contrasts) or "Nothing much"

    def _typical(self, cluster: int) -> Mapping[str, Array]:
        typical = self._profile.typical
        return typical.at(np.flatnonzero(typical.labels == cluster)).columns

    def _card(self, cluster: int) -> Card:
        profile = self._profile
        traits = [*profile.telling(cluster, _CARD_TRAITS), *self._most_telling[:_CARD_TRAITS]]
        traits = list(dict.fromkeys(traits))[:_CARD_TRAITS]
        typical = self._typical(cluster)
        lines: list[list[str | Cell]] = [
            [
                clipped(profile.traits[t].label, 40),
                Cell(self._middle(cluster, t), shade=round(9 * profile.standings[cluster, t])),
                self._middle(-1, t),
                *(self._value(t, row[t]) for row in typical["raw"]),
            ]
            for t in traits
        ]
        headings = ["", "Segment", "Everyone"]
        headings += [f"Typical: {clipped(row_id, 20)}" for row_id in typical["ids"]]
        return self._card_with(cluster, Grid(headings, lines))

    def _card_with(self, cluster: int, table: Grid, remark: str = "") -> Card:
        size = self._profile.sizes[cluster]
        return Card(
            anchor=f"segment-{self._ids[cluster]}",
            swatch=colour(self._ids[cluster]),
            title=self.title(cluster).text,
            subtitle=f"{size:,} rows, {share(size / self._rows)}{remark}",
            blocks=[table],
            open=len(self.shown) <= _OPEN_CARDS,
        )

    def _contrast(self, cluster: int, trait: int) -> str:
        label = clipped(self._profile.traits[trait].label, 40)
        return f"{label} {self._middle(cluster, trait)} ({self._middle(-1, trait)})"

    def _middle(self, cluster: int, trait: int) -> str:
        value = self._profile.middles[cluster, trait]
        if self._profile.traits[trait].flag:
            return share(round(value, 5))
        return self._value(trait, value)

    def _value(self, trait: int, value: float) -> str:
        if np.isnan(value):
            return "–"
        feature = self._profile.traits[trait].feature
        if text := feature.formatted(value):
            return text
        if "year" in feature.name.lower() and 1800 < value < 2200:
            return f"{value:.0f}"
        if self._profile.traits[trait].flag:
            return "yes" if value > 0.5 else "no"
        return figure(value, self._scales[trait])


def _prepared_plane(rows: Array, keys: Array) -> _Plane:
    """Prepared rows on their two principal axes, or on their only one. `keys` are random."""
    rows = rows - rows.mean(axis=0, dtype=np.float64)
    size = np.abs(rows).max() or 1
    rows /= size
    if rows.shape[1] == 1:
        return _Plane(
            xs=rows[:, 0] * size,
            ys=np.argsort(keys) / len(keys),
            x_title="Prepared value",
            y_title="",
            note="Dots are spread upwards to be seen.",
        )
    plane = _on_principal_axes(rows, keys)
    kept = (plane**2).sum() / ((rows**2).sum() or 1)
    note = f"Each dot is a row. These two directions keep {kept:.0%} of the variance."
    if rows.shape[1] > 2:
        note += " Segments that overlap here may lie apart in others."
    xs, ys = plane.T * size
    return _Plane(
        xs=xs, ys=ys, x_title="First principal axis", y_title="Second principal axis", note=note
    )


def _on_principal_axes(centered: Array, keys: Array) -> Array:
    """Two coordinates for each row. By subspace iteration: a full SVD of wide rows is slow."""
    axes = centered[np.argsort(keys)[:8]].T
    for _ in range(8):
        axes = np.linalg.qr(centered.T @ (centered @ axes)).Q
    projected = centered @ axes
    widest_first = np.linalg.eigh(projected.T @ projected).eigenvectors[:, ::-1]
    padded = np.pad(projected @ widest_first, ((0, 0), (0, 1)))  # a single row gives one axis
    return padded[:, :2]


def _central_dot(plane: _Plane, own: Array) -> int:
    """The dot of `own` nearest to their middle. The middle of a ring is itself not in the ring."""
    dx, dy = ((v[own] - np.median(v[own])) / (v.std() or 1) for v in (plane.xs, plane.ys))
    return int(own[np.argmin(dx**2 + dy**2)])


def _blur(profile: Profile) -> Array:
    """For each trait, what undoing its scaling may have left of a 0."""
    scaling = profile.model.preparation.step(Scaling)
    if scaling is None:
        return np.zeros(len(profile.traits))
    epsilon = np.finfo(profile.sample.columns["rows"].dtype).eps
    bending = profile.model.preparation.step(Bending)
    units = 1 if bending is None else np.where(bending.pivots, bending.pivots, 1)
    return 4 * epsilon * np.abs(scaling.offsets) * units
