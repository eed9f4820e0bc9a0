"""A map of the rows: a dot for each of a few thousand, coloured by segment."""

import math
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.report.charts import Chart
from dclust.report.page import COLOURS, Section, Text, clipped, colour
from dclust.report.profile import Profile
from dclust.report.segments import Segments
from dclust.stats.strata import Strata, ranks_within

_DOTS = 4000


@dataclass(frozen=True, kw_only=True)
class _Plane:
    """Where the dots of the map lie, and what to say of that."""

    xs: Array
    ys: Array
    x_title: str
    y_title: str
    note: str


def map_section(segments: Segments) -> Section:
    profile = segments.profile
    ids = profile.model.cluster_ids
    noise = segments.rows - profile.sizes.sum()
    dots = _dots(profile, noise)
    plane = _plane(profile, dots)
    xs, ys = plane.xs, plane.ys
    chart = Chart(
        f"{len(xs):,} {segments.unit}",
        x_title=plane.x_title,
        y_title=plane.y_title,
        xs=xs,
        ys=ys,
        width=880,
        height=560,
    ).axes()

    grey = colour(-1)
    colours = np.array([*map(colour, ids), grey])[dots.labels]
    grey_first = sorted(set(colours), key=lambda shade: (shade != grey, shade))
    for shade in grey_first:
        chart.dots(xs[colours == shade], ys[colours == shade], shade, size=5, opacity=0.6)
    for cluster in segments.in_a_legend:
        own = np.flatnonzero(dots.labels == cluster)
        if len(own):
            at = _central_dot(plane, own)
            chart.tag(xs[at], ys[at], str(ids[cluster]))

    note = plane.note
    if max(ids) >= len(COLOURS):
        note += " Colours repeat."
    if len(segments.in_a_legend) < len(ids):
        note += f" The first {len(segments.in_a_legend)} segments are marked."
    if noise:
        note += " Noise is grey."
    return Section("Map", [Text(note, "note"), chart, segments.legend()])


def _dots(profile: Profile, noise: int) -> Strata:
    """In proportion to size, but a few for even the smallest segment."""
    sample = profile.sample
    sizes = np.append(profile.sizes, noise)
    least = min(20, _DOTS // len(sizes))
    quota = np.maximum(_DOTS * sizes / sizes.sum(), least)
    chosen = np.flatnonzero(ranks_within(sample.labels) < quota[sample.labels])
    stride = math.ceil(len(chosen) / (2 * _DOTS))
    return sample.at(chosen[::stride])


def _plane(profile: Profile, dots: Strata) -> _Plane:
    """Two plain columns are shown as they are. Otherwise the prepared rows are."""
    traits = profile.traits
    raw = dots.columns["raw"]
    is_linear = profile.model.preparation.is_linear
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
