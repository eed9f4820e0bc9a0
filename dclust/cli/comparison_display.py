"""A comparison of two results as text for a terminal."""

from dclust.cli.grids import grid, show_grids
from dclust.cli.messages import printable
from dclust.handover.comparing import Comparison, Side
from dclust.methods.models import NOISE
from dclust.wording import percent

_MOST_LINES = 40
_MOST_COLUMNS = 12


def show_comparison(comparison: Comparison) -> None:
    first, second = comparison.first, comparison.second
    print(f"A: {printable(first.path)}\nB: {printable(second.path)}")
    print(
        f"{comparison.rows:,} rows are in both, by {printable(comparison.paired_by)}. "
        f"Only in A: {first.unpaired:,}. Only in B: {second.unpaired:,}."
    )
    print(
        f"Adjusted Rand index: {comparison.adjusted_rand:.3f} (1 is the same segments, and 0 is "
        f"chance). {percent(comparison.matched_share)} of the rows are in matched segments."
    )
    _show_cross_table(comparison)
    _show_matches(comparison)


def _show_cross_table(comparison: Comparison) -> None:
    first, second = comparison.first.cluster_ids, comparison.second.cluster_ids
    if len(first) > _MOST_LINES or len(second) > _MOST_COLUMNS:
        print("\nThe cross-table is too large to show; --json has it.")
        return
    lines = [
        [f"A {cluster}", *(f"{rows:,}" if rows else "·" for rows in line)]
        for cluster, line in zip(first, comparison.cross_table, strict=True)
    ]
    show_grids(grid(["rows", *(f"B {cluster}" for cluster in second)], lines))


def _show_matches(comparison: Comparison) -> None:
    first, second = _titles(comparison.first), _titles(comparison.second)
    lines = [
        [first.pop(each.first), second.pop(each.second), f"{each.rows:,}", percent(each.jaccard)]
        for each in comparison.matches
    ]
    lines += [[title, " no match", "", ""] for title in first.values()]
    lines += [[" no match", title, "", ""] for title in second.values()]
    caption = "Overlap is the rows in both, as a share of those in either."
    if len(lines) > _MOST_LINES:
        caption += f" These are {_MOST_LINES} of {len(lines):,} lines; --json has all."
    show_grids(grid([" in A", " in B", "shared", "overlap"], lines[:_MOST_LINES], caption))


def _titles(side: Side) -> dict[int, str]:
    pairs = zip(side.cluster_ids, side.names, strict=True)
    return {id: f" {id} · {printable(name)}" for id, name in pairs if id != NOISE}
