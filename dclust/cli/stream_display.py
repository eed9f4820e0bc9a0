"""A stream's summary as text for a terminal."""

import json

from dclust.cli.display import show_account, show_clusters, show_columns, show_headline
from dclust.cli.grids import segments_grid
from dclust.results.profiles import Profiles
from dclust.stream.summary import NoClusters, StreamSummary


def show_stream(summary: StreamSummary, state: str) -> None:
    clusters = summary.clusters
    if isinstance(clusters, NoClusters):
        print("No rows have arrived yet.")
        return
    show_headline(clusters, summary.seconds, "rows")
    show_account(summary.account)
    show_columns(clusters)
    print(f"Files: {_files(summary)}")
    show_clusters(clusters, [segments_grid(clusters, (), Profiles())], state)


def show_look(summary: StreamSummary, as_json: bool) -> None:
    """One line for each look that brought rows."""
    clusters = summary.clusters
    text = f"{clusters.rows:,} rows in {clusters.k:,} clusters. Files: {_files(summary)}"
    print(json.dumps(summary.to_json()) if as_json else text, flush=True)


def _files(summary: StreamSummary) -> str:
    others = {
        "set aside": len(summary.unconsumed.set_aside),
        "waiting": len(summary.unconsumed.waiting),
        "changed": len(summary.unconsumed.changed),
    }
    counts = [f"{count:,} {what}" for what, count in others.items() if count]
    return ", ".join([f"{summary.consumed:,} consumed", *counts])
