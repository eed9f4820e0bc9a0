"""A page as data, and its HTML. Every value is escaped by the template."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from markupsafe import Markup

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#332288", "#999933")
"""Okabe and Ito's, which stay apart with any colour blindness, and two of Tol's."""
GREY = "#8a8a8a"

_PRINTABLE_COLUMNS = 8
_MARKED_NAME = re.compile(r"<!--name (\d+) (\d+)-->.*?<!---->", re.DOTALL)


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""
    """"note", "warning" or "code"."""


@dataclass(frozen=True)
class Cell:
    """A cell of a `Grid`, with a `note` in small print below.

    `shade` goes from -5 (blue) to 5 (orange). A `bar` goes from 0 to 1, as does a `mark` on it.
    """

    text: str
    note: str = ""
    shade: int | None = None
    bar: float | None = None
    mark: float | None = None
    swatch: str | None = None
    link: str | None = None


@dataclass(frozen=True)
class Histogram:
    """A cell with two outlines, as SVG paths in a box of 100 by 100, from `low` to `high`."""

    own: str
    everyone: str
    low: str
    high: str
    is_logged: bool


@dataclass(frozen=True)
class Grid:
    """A table. The columns at `words` hold text and not figures."""

    headings: Sequence[str | Cell]
    lines: Sequence[Sequence[str | Cell | Histogram]]
    words: Sequence[int] = (0,)
    style: str = ""
    """"heat" has slim columns. On a phone, "stacked" shows each line as a list."""


@dataclass(frozen=True)
class Legend:
    entries: Sequence[Cell]


@dataclass(frozen=True)
class Card:
    anchor: str
    swatch: str
    title: str
    subtitle: str
    blocks: Sequence[Any]


@dataclass(frozen=True)
class Tiles:
    """Cards or charts, side by side as far as the screen allows."""

    blocks: Sequence[Any]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Any]


@dataclass(frozen=True, kw_only=True)
class Page:
    """The `opening` follows the title. The `technical` sections come last, under one heading."""

    title: str
    subtitle: str
    opening: Sequence[Any]
    sections: Sequence[Section] = ()
    technical: Sequence[Section] = ()


def in_printable_parts(grid: Grid, repeated: int = 1) -> list[Grid]:
    """As several tables, if it has too many columns for a page. Each has the `repeated` first."""
    count = len(grid.headings) - repeated
    parts = math.ceil(count / _PRINTABLE_COLUMNS)
    edges = [repeated + count * part // parts for part in range(parts + 1)]
    return [
        replace(
            grid,
            headings=[*grid.headings[:repeated], *grid.headings[start:stop]],
            lines=[[*line[:repeated], *line[start:stop]] for line in grid.lines],
        )
        for start, stop in pairwise(edges)
    ]


def colour(cluster_id: int) -> str:
    return GREY if cluster_id < 0 else COLOURS[cluster_id % len(COLOURS)]


def share(value: float) -> str:
    if math.isnan(value):
        return "–"
    if 0 < value < 0.001:
        return "<0.1%"
    return f"{value:z.1%}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def clipped(text: str, most: int = 60) -> str:
    return text if len(text) <= most else f"{text[: most - 13]}…{text[-12:]}"


def marked_name(cluster_id: int, name: str, most: int = 90) -> Markup:
    """A segment's name, escaped, between comments by which `renamed` finds it.

    Put it into other text with `Markup.format`.
    """
    return Markup("<!--name {} {}-->{}<!---->").format(cluster_id, most, clipped(name, most))


def renamed(page: str, names: Mapping[int, str]) -> str:
    """The HTML of a page, with these segments' names changed."""

    def anew(match: re.Match[str]) -> str:
        cluster_id, most = int(match[1]), int(match[2])
        return marked_name(cluster_id, names[cluster_id], most) if cluster_id in names else match[0]

    return _MARKED_NAME.sub(anew, page)


def has_marked_names(page: str) -> bool:
    return bool(_MARKED_NAME.search(page))


def render(page: Page) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("dclust.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["kind"] = lambda block: type(block).__name__
    return templates.get_template("page.html").render(page=page)
