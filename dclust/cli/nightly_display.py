"""A nightly run, and a store's history, as text for a terminal."""

import json
import sys
from collections.abc import Mapping
from typing import Any

from dclust.cli.display import show
from dclust.cli.messages import printable

_DROPPED = {
    "later": "after the as-of day",
    "before_window": "before the window",
    "without_date": "without a date",
    "without_id": "without an id",
    "without_amount": "without an amount",
}


def show_night(summary: Mapping[str, Any], as_json: bool) -> None:
    status, name = summary["status"], summary["run"]
    if status == "unchanged" and not as_json:
        print(f"Nothing to do: run {name} has this date and this input.")
        return
    show(summary, summary["path"], as_json)
    for warning in summary["warnings"] if status != "refused" else ():
        print(printable(warning), file=sys.stderr)
    if as_json:
        return
    if orders := summary.get("orders"):
        dropped = {words: orders[key] for key, words in _DROPPED.items()}
        others = summary["row_counts"]["dropped"] - sum(dropped.values())
        dropped["of ids with no order above 0"] = others
        if reasons := [f"{count:,} {words}" for words, count in dropped.items() if count]:
            print(f"Rows of orders that were dropped: {', '.join(reasons)}.")
    if changes := summary["changes"]:
        print(
            f"Since {summary['previous'][:10]}: {changes['moved']:,} moved "
            f"({changes['moved_share']:.2%}), {changes['new']:,} new, {changes['gone']:,} gone."
        )
    print(f"Published {name}{', a backfill: the current run stays' * (status == 'backfill')}.")


def show_runs(history: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(history, indent=2))
        return
    print(f"{'run':<26}{'customers':>12}{'k':>5}{'moved':>8}  notes")
    for run in history["runs"]:
        moved = "" if run["moved_share"] is None else f"{run['moved_share']:.2%}"
        notes = [run["action"], *(flag for flag in ("backfill", "forced") if run[flag])]
        notes += ["CURRENT"] * (run["run"] == history["current"])
        print(f"{run['run']:<26}{run['rows']:>12,}{run['k']:>5}{moved:>8}  {', '.join(notes)}")
