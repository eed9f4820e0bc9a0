"""A summary as text for a terminal."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_MOST_CLUSTERS = 40
_MOST_NAMES = 60
_WIDEST_HEADING = 12


def printable(text: str) -> str:
    """Text from a file or a path, with anything that could steer a terminal spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def show(summary: Mapping[str, Any], out: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    if not summary["k"]:
        print("No rows have arrived yet.")
        return
    console = Console(highlight=False)
    rows, k, features = summary["rows"], summary["k"], summary["features"]
    print(f"{rows:,} rows in {k:,} cluster{'s' * (k != 1)}, {summary['seconds']:.1f} s.")
    if "columns" not in summary:
        print(f"Features: {_listed(features)}")
    by_reason: dict[str, list[str]] = {}
    for name, column in summary.get("columns", {}).items():
        by_reason.setdefault(f"{column['role'].capitalize()} ({column['reason']})", []).append(name)
    for reason, names in by_reason.items():
        print(f"{printable(reason)}: {_listed(names)}")
    print(f"Scaling: {summary['scale']}")
    if missing := [f"{name} ({count:,})" for name, count in summary.get("missing", {}).items()]:
        dropped = summary["dropped"]
        outcome = f"{dropped:,} rows left unclustered" if dropped else "filled with the median"
        print(f"Missing values, {outcome}: {_listed(missing)}")
    if repeats := summary.get("repeated_ids"):
        print(f"Repeated ids: {repeats:,} rows have the id of an earlier row.")
    if "t2" in summary:
        found = f"{summary['canopies']:,} with T1={summary['t1']:.4g} and T2={summary['t2']:.4g}"
        print(f"Canopies: {found}{' (in scaled units)' * (summary['scale'] != 'none')}")
    if "consumed" in summary:
        print(f"Files: {_files(summary)}")
    console.print(_clusters(summary, console.width))
    print(f"SSE {summary['sse']:.6g}. Labels, model and summary are in {printable(out)}")


def show_line(summary: Mapping[str, Any], as_json: bool) -> None:
    """One line for each look of a stream."""
    text = f"{summary['rows']:,} rows in {summary['k']:,} clusters. Files: {_files(summary)}"
    print(json.dumps(summary) if as_json else text, flush=True)


def _files(summary: Mapping[str, Any]) -> str:
    counts = {kind: len(summary[kind]) for kind in ("set_aside", "waiting", "changed")}
    others = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items() if count)
    return ", ".join([f"{summary['consumed']:,} consumed", *others])


def _clusters(summary: Mapping[str, Any], width: int) -> Table:
    """The largest clusters, with as many of their centres' features as fit the width."""
    sizes, centers, features = summary["sizes"], summary["centers"], summary["features"]
    largest = sorted(range(len(sizes)), key=lambda c: -sizes[c])[:_MOST_CLUSTERS]
    columns = [
        ("cluster", [str(summary["cluster_ids"][c]) for c in largest]),
        ("rows", [f"{sizes[c]:,}" for c in largest]),
        ("share", [f"{sizes[c] / max(1, summary['rows']):.1%}" for c in largest]),
    ]
    fixed = len(columns)
    for index, name in enumerate(features):
        columns.append((_folded(printable(name)), _figures([centers[c][index] for c in largest])))
        if len(columns) > fixed + 1 and sum(_width(*column) for column in columns) >= width:
            columns.pop()
            break

    shown, notes = len(columns) - fixed, []
    if len(largest) < len(sizes):
        notes.append(f"the {len(largest)} largest clusters")
    if shown < len(features):
        notes.append(f"{shown} of {len(features):,} features")
    caption = f"Showing {' and '.join(notes)}; summary.json has all." if notes else None
    table = Table(box=box.SIMPLE_HEAD, padding=0, caption=caption, caption_justify="left")
    for heading, _ in columns:
        table.add_column(Text(heading), justify="right", overflow="fold")
    for cells in zip(*(cells for _, cells in columns), strict=True):
        table.add_row(*cells)
    return table


def _figures(values: Sequence[Any]) -> list[str]:
    """One format for a column, with about four digits for its largest value."""
    if isinstance(values[0], str):
        return [printable(value)[:_WIDEST_HEADING] for value in values]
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


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    return printable(", ".join(names[:_MOST_NAMES])) + more
