"""A summary as text for a terminal."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from dclust.cli.messages import printable
from dclust.methods.choosing_k.ranges import CRITERIA

_MOST_CLUSTERS = 40
_MOST_NAMES = 60
_MOST_TRIALS = 11
_WIDEST_HEADING = 12
_NAME = " name"
_FINDINGS = (
    "m",
    "eps",
    "cell_size",
    "min_samples",
    "bandwidth",
    "gamma",
    "max_std",
    "min_distance",
)
_SCORES = {
    "sse": "lower is better",
    "mean_distortion": "the SSE for each row",
    "silhouette": "-1 to 1, higher is better",
    "calinski_harabasz": "higher is better",
    "davies_bouldin": "lower is better",
    "homogeneity": "1 if each cluster has one class",
    "completeness": "1 if each class has one cluster",
    "v_measure": "the harmonic mean of those two",
    "rand": "the share of pairs that agree",
    "adjusted_rand": "0 by chance, 1 at best",
    "adjusted_mutual_info": "0 by chance, 1 at best",
    "purity": "the share in each cluster's main class",
}


def show(summary: Mapping[str, Any], out: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    if not summary["k"]:
        print("No rows have arrived yet.")
        return
    console = Console(highlight=False)
    rows, k, features = summary["rows"], summary["k"], summary["features"]
    unit = "customers" if "orders" in summary else "rows"
    print(f"{rows:,} {unit} in {k:,} cluster{'s' * (k != 1)}, {summary['seconds']:.1f} s.")
    _show_row_counts(summary)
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
    if used := [f"{name}={summary[name]:.4g}" for name in _FINDINGS if name in summary]:
        print(f"Used: {', '.join(used)}{' (lengths are scaled)' * (summary['scale'] != 'none')}")
    if "note" in summary:
        print(summary["note"])
    if "consumed" in summary:
        print(f"Files: {_files(summary)}")
    if noise := summary.get("noise"):
        print(f"Noise: {noise:,} rows ({noise / rows:.1%}) are in no cluster, and labelled -1.")
    if choice := summary.get("k_choice"):
        console.print(_trials(choice))
        print(f"\nChose k = {choice['k']}. {choice['reason']}")
    largest = sorted(range(k), key=lambda c: -summary["sizes"][c])[:_MOST_CLUSTERS]
    console.print(_segments(summary, largest), _centers(summary, largest, console.width))
    parts = (
        "model, summary and report.html"
        if "report.html" in summary.get("files", ())
        else "model and summary"
    )
    print(f"\nSSE {summary['sse']:.6g}. Labels, {parts} are in {printable(out)}")


def show_scores(scores: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(scores, indent=2))
        return
    print(f"{scores['rows']:,} rows in {scores['k']:,} clusters.")
    _show_row_counts(scores)
    for name, text in (
        ("noise", "are noise: a class of their own against the truth, and left out otherwise"),
        ("dropped", "lack a value, and are left out"),
        ("without_truth", "have no true class"),
    ):
        if scores.get(name):
            print(f"{scores[name]:,} rows {text}.")
    for name, meaning in _SCORES.items():
        if name in scores:
            value = "undefined" if scores[name] is None else f"{scores[name]:.6g}"
            if name == "silhouette" and (error := scores["silhouette_standard_error"]):
                meaning += f"; ± {error:.2g}, from {scores['silhouette_rows']:,} rows"
            print(f"  {name:<22}{value:>12}  {meaning}")
    lines = zip(scores["cluster_ids"], scores["sizes"], scores["silhouettes"], strict=True)
    largest = sorted(lines, key=lambda line: -line[1])[:_MOST_CLUSTERS]
    cells = [(str(i), f"{n:,}", "" if s is None else f"{s:.3f}") for i, n, s in largest]
    Console(highlight=False).print(grid(["cluster", "rows", "silhouette"], cells))


def _show_row_counts(summary: Mapping[str, Any]) -> None:
    counts, filtered = summary["row_counts"], summary["filtered"]
    heading, last = ("Rows of orders", "used") if "orders" in summary else ("Rows", "labelled")
    print(
        f"{heading}: {counts['read']:,} read = {counts['labelled']:,} {last} + "
        f"{counts['filtered_out']:,} filtered out + {counts['skipped']:,} skipped + "
        f"{counts['dropped']:,} dropped."
    )
    if filtered["rows_without_value"]:
        print(f"Filtered out for lack of a value: {filtered['rows_without_value']:,}.")
    if filtered["files_not_opened"]:
        print(f"Files ruled out by their folders, and not read: {filtered['files_not_opened']:,}.")


def grid(headings: Sequence[str], lines: Iterable[Sequence[str]], caption: str = "") -> Padding:
    table = Table(
        box=box.SIMPLE_HEAD,
        show_edge=False,
        padding=0,
        caption=caption or None,
        caption_justify="left",
    )
    for heading in headings:
        justify: Literal["left", "right"] = "left" if heading == _NAME else "right"
        table.add_column(Text(heading), justify=justify, overflow="fold")
    for cells in lines:
        table.add_row(*map(Text, cells))
    return Padding(table, (1, 0, 0, 1), expand=False)


def _trials(choice: Mapping[str, Any]) -> Padding | str:
    """The scores of the chosen k, and of those nearest to it."""
    near = sorted(choice["trials"], key=lambda trial: abs(trial["k"] - choice["k"]))[:_MOST_TRIALS]
    names = [name for name in CRITERIA if any(trial.get(name) is not None for trial in near)]
    lines = [
        [str(trial["k"]), *("" if trial[n] is None else f"{trial[n]:.4g}" for n in names)]
        for trial in sorted(near, key=lambda trial: trial["k"])
    ]
    more = len(choice["trials"]) > len(near)
    caption = f"Tried up to {choice['trials'][-1]['k']}; summary.json has all." if more else ""
    return grid(["k", *names], lines, caption) if near else ""


def show_line(summary: Mapping[str, Any], as_json: bool) -> None:
    """One line for each look of a stream."""
    text = f"{summary['rows']:,} rows in {summary['k']:,} clusters. Files: {_files(summary)}"
    print(json.dumps(summary) if as_json else text, flush=True)


def _files(summary: Mapping[str, Any]) -> str:
    counts = {kind: len(summary[kind]) for kind in ("set_aside", "waiting", "changed")}
    others = (f"{count:,} {kind.replace('_', ' ')}" for kind, count in counts.items() if count)
    return ", ".join([f"{summary['consumed']:,} consumed", *others])


def _segments(summary: Mapping[str, Any], largest: Sequence[int]) -> Padding:
    sizes, names = summary["sizes"], summary.get("names")
    lines = (
        [
            str(summary["cluster_ids"][c]),
            f"{sizes[c]:,}",
            f"{sizes[c] / max(1, summary['rows']):.1%}",
        ]
        + ([f" {printable(names[c])}"] if names else [])
        for c in largest
    )
    return grid(["cluster", "rows", "share", *([_NAME] if names else [])], lines)


def _centers(summary: Mapping[str, Any], largest: Sequence[int], width: int) -> Padding:
    """As many of the centres' features as fit the width."""
    sizes, centers, features = summary["sizes"], summary["centers"], summary["features"]
    columns = [("centre", [str(summary["cluster_ids"][c]) for c in largest])]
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
    caption = f"Showing {' and '.join(notes)}; summary.json has all." if notes else ""
    headings, cells = zip(*columns, strict=True)
    return grid(headings, zip(*cells, strict=True), caption)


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
