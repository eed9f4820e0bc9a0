"""What a nightly run adds to the report."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from dclust.nightly.candidate import Candidate
from dclust.nightly.store import Run
from dclust.report.charts import Chart
from dclust.report.page import Cell, Grid, Section, Text, clipped, colour, share
from dclust.spelling import option, spelled
from dclust.wording import figure

Summary = Mapping[str, Any]
_MOST_SEGMENTS, _MOST_LINES, _MOST_NIGHTS, _MOST_FEATURES = 30, 8, 120, 30


def notices(summary: Summary) -> list[str]:
    """What a reader should know first."""
    verdict = "Refused" if summary["status"] == "refused" else "Published by force"
    found = [f"{verdict}: {failure['reason']}" for failure in summary["gates"][:10]]
    if (challenger := summary["challenger"]) and challenger["better"]:
        outcome = spelled(f"{option('refit', True)} adopts it.")
        if challenger["adopted"]:
            outcome = "It was adopted."
        found.append(
            f"The segments cost {challenger['excess']:.1%} more than a fresh fit. {outcome}"
        )
    for cluster in sorted(set(summary["job"]["names"]) - set(map(str, summary["cluster_ids"]))):
        found.append(f"The job names segment {cluster}, but there is none with that id.")
    if lineage := summary["lineage"]:
        events = [f"{s['from']} split into {_listed(s['into'])}" for s in lineage["splits"]]
        events += [f"{_listed(m['from'])} merged into {m['into']}" for m in lineage["merges"]]
        events += [
            f"{_listed(lineage[kind])} {'are' if len(lineage[kind]) > 1 else 'is'} {kind}"
            for kind in ("new", "retired")
            if lineage[kind]
        ]
        found += [f"The segments were refitted: {'; '.join(events)}."] * bool(events)
    return found


def nightly_sections(
    summary: Summary, candidate: Candidate, drift: pd.DataFrame, past: Sequence[Run]
) -> list[Section]:
    """`past` is the night before, the one before that, and so on."""
    largest = np.argsort(summary["sizes"], kind="stable")[::-1][:_MOST_SEGMENTS].tolist()
    titles = {
        (cluster := summary["cluster_ids"][c]): Cell(
            f"{cluster} · {clipped(summary['names'][c])}", swatch=colour(cluster)
        )
        for c in largest
    }
    sections = [*_revenue(summary, largest, titles)]
    if past:
        sections += [
            _flows(summary, candidate, past[0], titles),
            _sizes(summary, past[:_MOST_NIGHTS], list(titles.items())[:_MOST_LINES]),
            _drift(drift),
        ]
    return sections


def _revenue(summary: Summary, shown: list[int], titles: Mapping[int, Cell]) -> Iterator[Section]:
    if (total := sum(revenue := summary.get("revenue", []))) <= 0:
        return
    lines: list[list[str | Cell]] = [
        [
            titles[summary["cluster_ids"][c]],
            f"{revenue[c]:,.0f}",
            Cell(share(revenue[c] / total), bar=min(1, max(0, revenue[c] / total))),
            share(summary["sizes"][c] / summary["rows"]),
        ]
        for c in sorted(shown, key=lambda c: -revenue[c])
    ]
    orders = summary["orders"]
    note = (
        f"Net of returns, from {orders['rows']:,} rows. Left out: {orders['without_id']:,} rows "
        f"with no id, {orders['without_date'] + orders['without_amount']:,} with no date or "
        f"amount, and {orders['ids_without_orders']:,} ids with no order above zero."
    )
    headings = ["Segment", "Revenue", "Share of revenue", "Share of customers"]
    yield Section("Revenue", [Grid(headings, lines), Text(note, "note")])


def _flows(
    summary: Summary, candidate: Candidate, before: Run, titles: Mapping[int, Cell]
) -> Section:
    flows, changes, now = candidate.joined.flows, summary["changes"], sorted(titles)
    old = sorted(map(int, sorted(before.sizes, key=lambda c: -before.sizes[c])[:_MOST_SEGMENTS]))

    def cell(source: int | None, target: int | None) -> Cell:
        count = flows[source, target]
        size = changes["new"] if source is None else before.sizes[str(source)]
        shade = -1 if source == target else min(5, math.ceil(5 * (count / max(1, size)) ** 0.5))
        return Cell(f"{count:,}", shade if source is not None else None) if count else Cell("")

    lines: list[list[str | Cell]] = [
        [titles.get(source, Cell(str(source))), *(cell(source, target) for target in (*now, None))]
        for source in old
    ]
    lines.append(["New customers", *(cell(None, target) for target in now), ""])
    text = (
        f"Since {before.as_of}, {changes['moved']:,} customers ({share(changes['moved_share'])}) "
        f"changed segment. New: {changes['new']:,}. Gone: {changes['gone']:,}."
    )
    return Section("Flows", [Text(text), Grid(["From", *(f"To {c}" for c in now), "Gone"], lines)])


def _sizes(summary: Summary, past: Sequence[Run], titles: list[tuple[int, Cell]]) -> Section:
    tonight = dict(zip(map(str, summary["cluster_ids"]), summary["sizes"], strict=True))
    nights = [(run.as_of, run.sizes) for run in reversed(past)] + [(summary["as_of"], tonight)]
    days = [date.fromisoformat(day).toordinal() for day, _ in nights]
    ticks = sorted({round(day) for day in np.linspace(days[0], days[-1], 5)})
    top = max(sizes.get(str(cluster), 0) for _, sizes in nights for cluster, _ in titles)
    chart = Chart("Customers in each segment", "", "", days, [0, top], 880, 320)
    chart.axes((day, str(date.fromordinal(day))) for day in ticks)
    for cluster, _ in titles:
        known = [
            (day, n[str(cluster)])
            for day, (_, n) in zip(days, nights, strict=True)
            if str(cluster) in n
        ]
        xs, ys = zip(*known, strict=True)
        chart.line(xs, ys, colour(cluster))
        chart.tag(xs[-1], ys[-1], str(cluster))
    return Section("Sizes over time", [chart])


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
