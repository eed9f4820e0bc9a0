"""Tables for a terminal."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dclust.cli.messages import printable
from dclust.methods.choosing_k.ranges import Choice
from dclust.report.stability import stability_word
from dclust.results.profiles import Profiles
from dclust.results.rules import StatedRule
from dclust.results.summaries import Clusters
from dclust.wording import figure, percent

_MOST_CLUSTERS = 40
_MOST_TRIALS = 7
_MOST_PROFILES = 2
_FOR_A_DIVISION = ("silhouette", "smallest_share", "stability")
"""All that matters where no k stands out."""
_WIDEST_HEADING = 12
_NAME = " name"


def grid(headings: Sequence[str], lines: Iterable[Sequence[str]], caption: str = "") -> Padding:
    """A column whose heading starts with a space holds text."""
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=0,
        caption=caption or None,
        caption_justify="left",
    )
    for heading in headings:
        justify: Literal["left", "right"] = "left" if heading.startswith(" ") else "right"
        table.add_column(Text(heading), justify=justify, overflow="fold")
    for cells in lines:
        table.add_row(*map(_cell, cells))
    return Padding(table, (1, 0, 0, 1), expand=False)


def _cell(text: str) -> Padding | Text:
    """One that starts with a space keeps it on every line."""
    return Padding(Text(text[1:]), (0, 0, 0, 1)) if text.startswith(" ") else Text(text)


def show_grids(*grids: Padding) -> None:
    Console(highlight=False).print(*grids)


def largest_clusters(sizes: Sequence[int]) -> list[int]:
    """The indices of as many as are shown."""
    return sorted(range(len(sizes)), key=lambda index: -sizes[index])[:_MOST_CLUSTERS]


def trials_grid(choice: Choice) -> Padding:
    """The scores of the chosen k and of those nearest to it, with a column for each."""
    near = sorted(choice.trials, key=lambda trial: abs(trial["k"] - choice.k))[:_MOST_TRIALS]
    near.sort(key=lambda trial: trial["k"])
    names = list(replace(choice, trials=near).criteria)
    if "stability" in names:
        names = [name for name in names if name in _FOR_A_DIVISION]
    lines = [[name, *(_score(trial[name]) for trial in near)] for name in names]
    caption = ""
    if len(choice.trials) > len(near):
        caption = f"Tried up to {choice.trials[-1]['k']}; summary.json has all."
    return grid(["k", *(str(trial["k"]) for trial in near)], lines, caption)


def _score(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) < 10:
        return f"{value:z.2f}" if abs(value) > 5e-3 else f"{value:.1g}"
    return f"{value:,.0f}" if abs(value) < 1e6 else f"{value:.2e}"


def segments_grid(clusters: Clusters, names: Sequence[str], profiles: Profiles) -> Padding:
    headlines = [profile.headline() for profile in profiles.leading[:_MOST_PROFILES]]
    if value := profiles.value:
        headline = f"of all {value.heading}", list(map(percent, value.shares_of_total))
        if math.isnan(value.shares_of_total[0]):
            headline = value.total_title, list(map(figure, value.totals))
        headlines.insert(0, headline)
    lines = []
    for index in largest_clusters(clusters.sizes):
        size = clusters.sizes[index]
        line = [
            str(clusters.cluster_ids[index]),
            f"{size:,}",
            f"{size / max(1, clusters.rows):.1%}",
            *(printable(figures[index]) for _, figures in headlines),
        ]
        if names:
            line.append(f" {printable(names[index])}")
        lines.append(line)
    headings = [
        "cluster",
        "rows",
        "share",
        *(_folded(printable(heading)[:30]) for heading, _ in headlines),
    ]
    caption = f"The {len(lines)} largest clusters." if len(lines) < clusters.k else ""
    return grid([*headings, _NAME] if names else headings, lines, caption)


def rules_grid(
    clusters: Clusters, rules: Sequence[StatedRule], stability: Sequence[float | None] | None
) -> Padding:
    lines = [
        [
            str(clusters.cluster_ids[index]),
            *([stability_word(stability[index])] if stability else []),
            percent(rules[index].precision),
            percent(rules[index].coverage),
            f" {printable(rules[index].text)}",
        ]
        for index in largest_clusters(clusters.sizes)
    ]
    headings = ["cluster", *(["stability"] if stability else []), "precision", "coverage", " rule"]
    return grid(headings, lines)


def centers_grid(clusters: Clusters) -> Padding:
    """As many of the centres' features as tell them apart and fit the terminal."""
    largest = largest_clusters(clusters.sizes)
    room = Console().width
    columns = [("centre", [str(clusters.cluster_ids[index]) for index in largest])]
    for feature, name in enumerate(clusters.features):
        values = [clusters.centers[index][feature] for index in largest]
        if len(values) > 1 and isinstance(values[0], str) and len(set(values)) == 1:
            continue  # a level that is the commonest in every cluster tells nothing
        wider = [*columns, (_folded(printable(name)), _figures(values))]
        if len(columns) > 1 and sum(_width(*column) for column in wider) >= room:
            break
        columns = wider

    shown = len(columns) - 1
    notes = []
    if len(largest) < clusters.k:
        notes.append(f"the {len(largest)} largest clusters")
    if shown < len(clusters.features):
        notes.append(f"{shown} of {len(clusters.features):,} features")
    caption = f"Showing {' and '.join(notes)}; summary.json has all." if notes else ""
    headings, cells = zip(*columns, strict=True)
    return grid(headings, zip(*cells, strict=True), caption)


def _figures(values: Sequence[Any]) -> list[str]:
    """One format for a column, with about four digits for its largest value."""
    if isinstance(values[0], str):
        return [printable(value)[:_WIDEST_HEADING] for value in values]
    if isinstance(values[0], dict):  # the heaviest columns of sparse vectors
        pairs = (zip(value["columns"][:4], value["values"], strict=False) for value in values)
        return [", ".join(f"{column}: {mean:.2g}" for column, mean in own) for own in pairs]
    if isinstance(values[0], list):
        return [f"[{value[0]:.2g}, ...]" for value in values]
    top = max(map(abs, values))
    if top >= 1e12 or 0 < top < 1e-3:
        return [f"{value:.3g}" for value in values]
    decimals = max(0, min(5, 3 - int(f"{top:e}".partition("e")[2]) - (top < 1)))
    return [f"{value:z,.{decimals}f}" for value in values]


def _folded(heading: str) -> str:
    words = heading.replace("_", "_\0").replace(" ", " \0").split("\0")
    lines = [""]
    for word in words:
        if lines[-1] and cell_len(lines[-1] + word) > _WIDEST_HEADING:
            lines.append("")
        lines[-1] += word
    return "\n".join(lines)


def _width(heading: str, cells: list[str]) -> int:
    return 1 + max(map(cell_len, [*heading.split("\n"), *cells]))
