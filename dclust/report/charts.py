"""Charts as SVG paths. A plotting library would take longer to load than most fits take."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dclust.kernels.buffers import Array
from dclust.wording import figure

_LEFT_MARGIN = 68
_RIGHT_MARGIN = 22
_TOP_MARGIN = 12
_BOTTOM_MARGIN = 44
_MOST_STEPS = 6
"""Between the ticks of an axis."""


@dataclass(frozen=True)
class Stroke:
    path: str
    colour: str
    width: float = 2
    opacity: float = 1
    dashed: bool = False


@dataclass(frozen=True)
class Label:
    x: int
    y: int
    text: str
    style: str


@dataclass
class Chart:
    """A plot that spans the values of `xs` and `ys`. Draw on it in their units."""

    title: str
    x_title: str
    y_title: str
    xs: Any
    ys: Any
    width: int = 480
    height: int = 280
    strokes: list[Stroke] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)

    def axes(self, x_ticks: Iterable[tuple[float, str]] | None = None) -> "Chart":
        left, right = _LEFT_MARGIN, self.width - _RIGHT_MARGIN
        top, bottom = _TOP_MARGIN, self.height - _BOTTOM_MARGIN
        for y, text in _ticks(self.ys):
            at = int(self._y(y))
            self.strokes.append(Stroke(f"M{left} {at}H{right}", "#e3e3e3", width=1))
            self.labels.append(Label(left - 6, at + 4, text, style="end"))
        if x_ticks is None:
            x_ticks = _ticks(self.xs)
        for x, text in x_ticks:
            self.labels.append(Label(int(self._x(x)), bottom + 17, text, style="middle"))
        self.strokes.append(Stroke(f"M{left} {top}V{bottom}H{right}", "#777", width=1))
        return self

    def line(self, xs: Any, ys: Any, colour: str, width: float = 2, dashed: bool = False) -> None:
        path = "M" + "L".join(self._points(xs, ys))
        self.strokes.append(Stroke(path, colour, width=width, dashed=dashed))

    def dots(self, xs: Any, ys: Any, colour: str, size: float, opacity: float = 1) -> None:
        path = "".join(f"M{point}h0" for point in self._points(xs, ys))
        self.strokes.append(Stroke(path, colour, width=size, opacity=opacity))

    def tag(self, x: float, y: float, text: str) -> None:
        """Write a text at a point, unless it would cover an earlier tag."""
        new = Label(int(self._x(x)), int(self._y(y)) + 5, text, style="tag")
        for old in self.labels:
            room = 5 * (len(old.text) + len(text)) + 2
            if old.style == "tag" and abs(old.x - new.x) < room and abs(old.y - new.y) < 15:
                return
        self.labels.append(new)

    def _points(self, xs: Any, ys: Any) -> list[str]:
        return [f"{x:.0f} {y:.0f}" for x, y in zip(self._x(xs), self._y(ys), strict=True)]

    def _x(self, values: Any) -> Array:
        return np.interp(values, _span(self.xs), (_LEFT_MARGIN, self.width - _RIGHT_MARGIN))

    def _y(self, values: Any) -> Array:
        return np.interp(values, _span(self.ys), (self.height - _BOTTOM_MARGIN, _TOP_MARGIN))


def curve(
    title: str, x_title: str, xs: Sequence[float], ys: Sequence[float], marked: float | None = None
) -> Chart:
    """One series, with a dashed line at x = `marked`."""
    chart = Chart(title, x_title=x_title, y_title="", xs=xs, ys=ys).axes()
    if marked is not None:
        chart.line([marked, marked], _span(ys), "#d55e00", width=1.5, dashed=True)
    chart.line(xs, ys, "#0072b2")
    if len(xs) <= 40:
        chart.dots(xs, ys, "#0072b2", size=6)
    return chart


def _span(values: Any) -> tuple[float, float]:
    """The ends of an axis: those of the values, and a margin."""
    low, high = float(np.min(values)), float(np.max(values))
    are_apart = high - low > 1e-9 * abs(high)
    margin = 0.04 * (high - low) if are_apart else (0.1 * abs(high) or 1)
    return low - margin, high + margin


def _ticks(values: Any) -> list[tuple[float, str]]:
    low, high = _span(values)
    unit = 10.0 ** math.floor(math.log10((high - low) / _MOST_STEPS))
    round_steps = [unit * multiple for multiple in (1, 2, 5, 10)]
    step = next(step for step in round_steps if (high - low) / step <= _MOST_STEPS)
    if np.asarray(values).dtype.kind in "iu":
        step = max(1, round(step))
    ticks = [step * n for n in range(math.ceil(low / step), math.floor(high / step) + 1)]
    texts = [figure(tick) if abs(tick) < 1e7 else f"{tick:.3g}" for tick in ticks]
    if len(set(texts)) < len(texts):
        texts = [f"{tick:.8g}" for tick in ticks]
    return list(zip(ticks, texts, strict=True))
