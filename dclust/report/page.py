"""A page as data, and its HTML. Every value is escaped by the template."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
"""Okabe and Ito's, which stay apart with any colour blindness, and two of Tol's."""
GREY = "#8a8a8a"


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""
    """"note", "warning" or "code"."""


@dataclass(frozen=True)
class Cell:
    """A cell of a `Grid`. `shade` goes from -5 (blue) to 5 (orange), and `bar` from 0 to 1."""

    text: str
    shade: int | None = None
    bar: float | None = None
    swatch: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class Grid:
    """A table. The columns at `words` hold text and not figures. A `heat` map has slim ones."""

    headings: Sequence[str]
    lines: Sequence[Sequence[str | Cell]]
    words: Sequence[int] = (0,)
    heat: bool = False


@dataclass(frozen=True)
class Card:
    anchor: str
    swatch: str
    title: str
    subtitle: str
    blocks: Sequence[Any]
    open: bool


@dataclass(frozen=True)
class Tiles:
    """Cards or charts, side by side as far as the screen allows."""

    blocks: Sequence[Any]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Any]


def colour(cluster_id: int) -> str:
    return GREY if cluster_id < 0 else COLOURS[cluster_id % len(COLOURS)]


def share(value: float) -> str:
    if math.isnan(value):
        return "–"
    if 0 < value < 0.001:
        return "<0.1%"
    return f"{value:z.1%}"


def clipped(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 13]}…{text[-12:]}"


def render(title: str, lead: str, sections: Sequence[Section]) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("dclust.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("page.html").render(title=title, lead=lead, sections=sections)
