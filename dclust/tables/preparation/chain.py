"""From input units to the space that is clustered in, and back."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.kernels.buffers import Array, aligned
from dclust.kernels.layout import project, rescale
from dclust.tables.features import Feature, check_values, starts, widths

_CACHED_VALUES = 2**16


@dataclass(frozen=True)
class Preparation:
    """In float64, a value is filled in, clipped, logged and scaled, and its row then projected.

    Each array has an entry for every column of the features' numbers; None skips a step.
    `axes` has a column for each principal axis.
    """

    features: tuple[Feature, ...]
    scale: str = "none"
    missing: str = "median"
    medians: Array | None = None
    lows: Array | None = None
    highs: Array | None = None
    logged: Array | None = None
    offsets: Array | None = None
    divisors: Array | None = None
    axes: Array | None = None

    @property
    def width(self) -> int:
        return sum(widths(self.features))

    @property
    def changes_values(self) -> bool:
        """Apart from filling them in."""
        return any(step is not None for step in (self.lows, self.logged, self.offsets))

    @property
    def can_be_undone(self) -> bool:
        return self.lows is None and self.axes is None

    def apply(self, rows: Array, gaps: bool) -> Array:
        """Prepared rows, which are float32 only if `rows` are."""
        if not (gaps or self.changes_values):
            return rows
        out = aligned(
            (len(rows), self.width if self.axes is None else self.axes.shape[1]), rows.dtype
        )
        step = max(64, _CACHED_VALUES // self.width)
        for start in range(0, len(rows), step):
            here = slice(start, start + step)
            with np.errstate(over="ignore"):
                if self.axes is None:
                    self.scaled(rows[here], gaps, out[here])
                else:
                    out[here] = project(self.scaled(rows[here], gaps), self.axes)
        blamed = (
            self.features
            if self.axes is None
            else [Feature("a principal axis", width=out.shape[1])]
        )
        check_values(
            out, blamed, lambda _: "under the model", missing_allowed=False, verb="scales to"
        )
        return out

    def reshaped(self, rows: Array, gaps: bool = True) -> Array:
        """The steps before scaling."""
        if gaps and self.medians is not None:
            rows = np.where(np.isnan(rows), self.medians, rows)
        if self.lows is not None:
            rows = np.clip(rows, self.lows, self.highs)
        if self.logged is not None:
            rows, chosen = rows.astype(np.float64), self.logged > 0
            rows[:, chosen] = np.copysign(np.log1p(np.abs(rows[:, chosen])), rows[:, chosen])
        return rows

    def scaled(self, rows: Array, gaps: bool = True, out: Array | None = None) -> Array:
        """The steps before projection."""
        out = np.empty(rows.shape) if out is None else out
        if self.offsets is None or self.divisors is None:
            out[:] = self.reshaped(rows, gaps)
        else:
            rescale(self.reshaped(rows, gaps), self.offsets, self.divisors, out)
        return out

    def unprojected(self, centers: Array) -> Array:
        return centers if self.axes is None else project(centers, self.axes.T)

    def in_input_units(self, centers: Array) -> Array:
        """With a column for each of the features' numbers."""
        values = self.unprojected(centers).copy()
        if self.offsets is not None:
            values = values * self.divisors + self.offsets
        if self.logged is not None:
            chosen = self.logged > 0
            values[:, chosen] = np.copysign(np.expm1(np.abs(values[:, chosen])), values[:, chosen])
        return values

    def described(self, centers: Array) -> list[list[Any]]:
        """For each centre and feature: a number, a date, the commonest text, or a list."""
        parts = np.hsplit(self.in_input_units(centers), starts(self.features)[1:])
        columns = [
            _in_words(feature, part) for feature, part in zip(self.features, parts, strict=True)
        ]
        return list(map(list, zip(*columns, strict=True)))


def _in_words(feature: Feature, values: Array) -> list[Any]:
    if feature.kind == "category":
        return [feature.levels[level] for level in values.argmax(axis=1)]
    if feature.kind == "date":
        return list(map(str, values[:, 0].round().astype("datetime64[D]")))
    return values.tolist() if feature.kind == "list" else values[:, 0].tolist()
