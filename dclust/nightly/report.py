"""What a nightly run adds to the report."""

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from markupsafe import Markup

from dclust.nightly.joining import Flow
from dclust.nightly.matching import Changes, Lineage
from dclust.nightly.store import Run
from dclust.nightly.summary import NightSummary, OrderCounts
from dclust.report.charts import Chart
from dclust.report.page import (
    Cell,
    Grid,
    Legend,
    Section,
    Text,
    clipped,
    colour,
    in_printable_parts,
    marked_name,
    share,
)
from dclust.report.sections import Occasion
from dclust.spelling import option, spelled
from dclust.wording import figure

_MOST_SEGMENTS = 30
_MOST_LINES = 8
_MOST_NIGHTS = 120
_MOST_FEATURES = 30
_MOST_FAILURES = 10


def notices(summary: NightSummary) -> tuple[str, ...]:
    """What a reader should know first."""
    verdict = "Refused" if summary.status == "refused" else "Published by force"
    found = [f"{verdict}: {failure.reason}" for failure in summary.gates[:_MOST_FAILURES]]

    challenger = summary.segmentation.challenger
    if challenger and challenger.better:
        outcome = "It was adopted." if challenger.adopted else f"{option('refit', True)} adopts it."
        cost = f"The segments cost {challenger.excess:.1%} more than a fresh fit."
        found.append(spelled(f"{cost} {outcome}"))

    ids = {str(cluster) for cluster in summary.clusters.cluster_ids}
    for cluster in sorted(set(summary.job["names"]) - ids):
        found.append(f"The job names segment {cluster}, but there is none with that id.")

    lineage = summary.segmentation.lineage
    if lineage and (events := _events(lineage)):
        found.append(f"The segments were refitted: {'; '.join(events)}.")
    return tuple(found)


def _events(lineage: Lineage) -> list[str]:
    events = [f"{each['from']} split into {_listed(each['into'])}" for each in lineage.splits]
    events += [f"{_listed(each['from'])} merged into {each['into']}" for each in lineage.merges]
    for ids, what in ((lineage.new, "new"), (lineage.retired, "retired")):
        if ids:
            events.append(f"{_listed(ids)} {'are' if len(ids) > 1 else 'is'} {what}")
    return events


def nightly_occasion(
    summary: NightSummary, flows: Counter[Flow], drift: pd.DataFrame, past: Sequence[Run]
) -> Occasion:
    """`past` is the night before, the one before that, and so on."""
    clusters = summary.clusters
    largest = np.argsort(clusters.sizes, kind="stable")[::-1][:_MOST_SEGMENTS].tolist()
    titles = {}
    for index in largest:
        cluster = clusters.cluster_ids[index]
        text = Markup("{} · {}").format(
            cluster, marked_name(cluster, summary.labelling.names[index])
        )
        titles[cluster] = Cell(text, swatch=colour(cluster))

    sections = []
    technical = []
    if changes := summary.segmentation.changes:
        sections += [
            _flows(changes, flows, past[0], titles),
            _sizes(summary, past[:_MOST_NIGHTS], dict(islice(titles.items(), _MOST_LINES))),
        ]
        technical.append(_drift(drift))
    return Occasion(
        unit="customers",
        subtitle=f"As of {summary.as_of}",
        value_name="revenue" if summary.orders else None,
        note=_orders_note(summary.orders, summary.account.row_counts.labelled)
        if summary.orders
        else "",
        has_examples=summary.job["output"]["examples"],
        sections=sections,
        technical=technical,
        repeat=[Text("The job's settings:"), Text(_job_text(summary.job), "code")],
        settings={"run": summary.run},
    )


def _job_text(job: Mapping[str, Any]) -> str:
    lines = []
    for table, keys in job.items():
        for key, value in (keys or {}).items():
            if value not in (None, []):
                lines.append(f"{table}.{key} = {json.dumps(value, ensure_ascii=False)}")
    return clipped("\n".join(lines), 20_000)


def _orders_note(orders: OrderCounts, used: int) -> str:
    return (
        f"Revenue is net of returns, from {used:,} rows of orders. Left out: "
        f"{orders.without_id:,} rows with no id, {orders.without_date + orders.without_amount:,} "
        f"with no date or amount, and {orders.ids_without_orders:,} ids with no order above zero."
    )


def _flows(
    changes: Changes, flows: Counter[Flow], before: Run, titles: Mapping[int, Cell]
) -> Section:
    now = sorted(titles)
    largest_before = sorted(before.sizes, key=lambda cluster: -before.sizes[cluster])
    old = sorted(int(cluster) for cluster in largest_before[:_MOST_SEGMENTS])

    def cell(source: int | None, target: int | None) -> Cell:
        count = flows[source, target]
        if not count:
            return Cell("")
        if source is None:
            return Cell(f"{count:,}")
        if source == target:
            return Cell(f"{count:,}", shade=-1)
        part = count / max(1, before.sizes[str(source)])
        return Cell(f"{count:,}", shade=min(5, math.ceil(5 * part**0.5)))

    lines: list[list[str | Cell]] = [
        [titles.get(source, Cell(str(source))), *(cell(source, target) for target in (*now, None))]
        for source in old
    ]
    lines.append(["New customers", *(cell(None, target) for target in now), ""])
    text = (
        f"Since {before.as_of}, {changes.moved:,} customers ({share(changes.moved_share)}) "
        f"changed segment. New: {changes.new:,}. Gone: {changes.gone:,}."
    )
    headings: list[str | Cell] = ["From, and to", *(titles[cluster] for cluster in now), "Gone"]
    return Section("Flows", [Text(text), *in_printable_parts(Grid(headings, lines, style="heat"))])


def _sizes(summary: NightSummary, past: Sequence[Run], shown: Mapping[int, Cell]) -> Section:
    nights = [(run.as_of, run.sizes) for run in reversed(past)]
    nights.append((summary.as_of, summary.sizes_by_id))
    days = [date.fromisoformat(day).toordinal() for day, _ in nights]
    ticks = sorted({round(day) for day in np.linspace(days[0], days[-1], 5)})
    top = max(sizes.get(str(cluster), 0) for _, sizes in nights for cluster in shown)
    chart = Chart("Customers in each segment", "", "", days, [0, top], width=880, height=320)
    chart.axes((day, str(date.fromordinal(day))) for day in ticks)
    for cluster in shown:
        key = str(cluster)
        pairs = zip(days, nights, strict=True)
        xs, ys = zip(*[(day, sizes[key]) for day, (_, sizes) in pairs if key in sizes], strict=True)
        chart.line(xs, ys, colour(cluster))
        chart.tag(xs[-1], ys[-1], key)
    return Section("Sizes over time", [chart, Legend([shown[each] for each in sorted(shown)])])


def _drift(drift: pd.DataFrame) -> Section:
    lines: list[list[str | Cell]] = [
        [
            clipped(line.feature),
            figure(line.previous_median),
            figure(line.median),
            "–" if np.isnan(line.psi) else Cell(f"{line.psi:.3f}", bar=min(1, line.psi * 4)),
        ]
        for line in drift.sort_values("psi", ascending=False)[:_MOST_FEATURES].itertuples()
    ]
    note = "By the usual rule, a stability index under 0.1 is little change, and over 0.25 much."
    headings = ["Feature", "Median before", "Median now", "Population stability index"]
    return Section("Drift", [Grid(headings, lines), Text(note, "note")])


def _listed(ids: Sequence[int]) -> str:
    return ", ".join(map(str, ids))
