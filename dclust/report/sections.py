"""The report: the segments first, and then how they were found and how good they are."""

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from dclust.methods.choosing_k.ranges import CRITERIA
from dclust.methods.findings import Finding
from dclust.methods.registry import method_named
from dclust.metrics.silhouettes import LEAST_QUOTA, Silhouette, from_sample
from dclust.options.commands import FitOptions
from dclust.options.flags import written
from dclust.options.spec import declared
from dclust.report.charts import curve
from dclust.report.findings import method_sections
from dclust.report.page import Cell, Grid, Section, Text, Tiles, clipped, render, share
from dclust.report.profile import Profile
from dclust.report.segments import Segments
from dclust.stats.strata import quota_for, ranks_within
from dclust.version import __version__
from dclust.wording import figure

Summary = Mapping[str, Any]
_MOST_BYTES = 1_900_000
_MOST_SEGMENTS, _MOST_COLUMNS = 400, 400


def report_page(
    summary: Summary,
    profile: Profile,
    extra: Sequence[Section] = (),
    findings: Sequence[Finding] = (),
) -> str:
    """`extra` sections follow the segments. Fewer segments are shown if the page is too large."""
    rows, k = summary["rows"], summary["k"]
    title = f"{rows:,} rows in {k:,} segment{'s' * (k != 1)}"
    if "as_of" in summary:
        title = title.replace("rows", "customers") + f", as of {summary['as_of']}"
    features = [clipped(name, 40) for name in summary["features"]]
    lead = f"Found by {summary['method']} from {', '.join(features[:8])}"
    lead += f" and {len(features) - 8:,} more columns." if len(features) > 8 else "."
    if noise := summary["noise"]:
        lead += f" {noise:,} rows ({share(noise / rows)}) are noise, in no segment."
    if dropped := summary["dropped"]:
        lead += f" {dropped:,} more rows lack a value, and were left out."
    if filtered_out := summary["row_counts"]["filtered_out"]:
        lead += f" The filters left out {filtered_out:,} rows."
    if note := summary.get("note"):
        lead += f" {note}"
    if not rows:
        return render(title, lead, [_columns(summary)])
    silhouette, most = _silhouette(profile), _MOST_SEGMENTS
    while True:
        segments = Segments(profile, rows, most)
        overview = segments.overview()
        sections = [
            Section(overview.title, [*_warnings(summary), *overview.blocks]),
            *extra,
            segments.heat_map(),
            segments.map(),
            *_choice(summary),
            *method_sections(findings),
            _quality(summary, profile, segments, silhouette),
            _columns(summary),
            _settings(summary),
        ]
        page = render(title, lead, sections)
        if len(page.encode(errors="replace")) <= _MOST_BYTES or most < 10:
            return page
        most = len(segments.shown) * 2 // 3


def _warnings(summary: Summary) -> list[Text]:
    choice = summary.get("k_choice")
    doubts = [choice["reason"]] if choice and not choice["clustered"] else []
    return [Text(clipped(text, 600), "warning") for text in (*doubts, *summary.get("warnings", ()))]


def _choice(summary: Summary) -> Iterator[Section]:
    if not (choice := summary.get("k_choice")):
        return
    charts = []
    for name, title in CRITERIA.items():
        if known := [(t["k"], t[name]) for t in choice["trials"] if t.get(name) is not None]:
            ks, values = zip(*known, strict=True)
            charts.append(curve(title, "k", ks, values, choice["k"]))
    verdict = Text(f"k = {choice['k']} was chosen. {choice['reason']}")
    note = f"Each k was tried on {choice['sample_rows']:,} rows. The dashed line is the choice."
    yield Section("How many segments", [verdict, Text(note, "note"), Tiles(charts)])


def _silhouette(profile: Profile) -> Silhouette | None:
    sample, k = profile.sample, len(profile.sizes)
    counted = (sample.labels < k) & (sample.columns["weights"] > 0)
    sample, stands_for = sample.at(np.flatnonzero(counted)), profile.stands_for[counted]
    drawn = np.bincount(sample.labels, minlength=k)
    quota = quota_for(drawn, min(3000, int((4e8 / sample.columns["rows"].shape[1]) ** 0.5)))
    if np.count_nonzero(drawn) < 2 or quota < min(LEAST_QUOTA, drawn.max()):
        return None
    weights = sample.columns["weights"]
    sizes, mass = (np.bincount(sample.labels, stands_for * w, k) for w in (1, weights))
    few = sample.at(np.flatnonzero(ranks_within(sample.labels) < quota))
    repeats = bool((weights == np.rint(weights)).all())
    rows, weights = few.columns["rows"], few.columns["weights"]
    return from_sample(rows, few.labels, weights, np.rint(sizes), mass, repeats, folds=8)


def _quality(
    summary: Summary, profile: Profile, segments: Segments, silhouette: Silhouette | None
) -> Section:
    blocks: list[Any] = []
    scores = silhouette.by_cluster if silhouette else np.full(summary["k"], np.nan)
    if silhouette:
        error = f" ± {silhouette.standard_error:.3f}" if silhouette.standard_error else ""
        blocks.append(Text(
            f"The silhouette is {silhouette.score:.3f}{error}, from {silhouette.rows:,} rows. "
            "Above 0.5 the segments lie well apart; below 0.25 they run into one another. It "
            "favours round segments."
        ))  # fmt: skip
    blocks.append(Text(
        f"The sum of squared distances to the centres (SSE) is {figure(summary['sse'])}. A radius "
        "is the usual distance of a segment's rows from its centre. Both are in prepared units."
    ))  # fmt: skip
    lines = [
        [
            segments.title(c),
            figure(profile.model.radii[c]),
            "–" if np.isnan(scores[c]) else Cell(f"{scores[c]:.2f}", bar=max(0, scores[c])),
        ]
        for c in segments.shown
    ]
    blocks.append(Grid(["Segment", "Radius", "Silhouette"], lines))
    history, charts = summary.get("history", []), []
    for name, title in (
        ("sse", "Cost after each iteration"),
        ("shift", "Longest move of a centre"),
    ):
        known = [(line["iteration"], line[name]) for line in history if line[name] is not None]
        if len(known) > 1:
            steps, values = zip(*known[:: -(-len(known) // 500)], strict=True)
            charts.append(curve(title, "Iteration", steps, values))
    if history:
        count, most = summary["iterations"], summary["settings"].get("max_iter")
        ending = "stopped at its limit of" if count == most else "ended after"
        blocks += [Text(f"The fit {ending} {count} iteration{'s' * (count != 1)}."), Tiles(charts)]
    return Section("Quality", blocks)


def _columns(summary: Summary) -> Section:
    features = {name: {"role": "feature", "reason": ""} for name in summary["features"]}
    columns, missing = summary.get("columns", features), summary["missing"]
    rows = summary["rows"] + summary["dropped"]
    # Of very many columns, those with something to tell are the ones to show.
    names = sorted(columns, key=lambda n: n not in missing and columns[n]["role"] == "feature")
    lines = [
        [
            clipped(name),
            columns[name]["role"],
            clipped(columns[name]["reason"], 100),
            f"{missing[name]:,} ({share(missing[name] / rows)})" if name in missing else "",
        ]
        for name in (names[:_MOST_COLUMNS] if len(names) > 30 else columns)
    ]
    note = "No feature has a missing value."
    if summary["dropped"]:
        note = f"{summary['dropped']:,} rows with a missing value were left out."
    elif missing:
        note = "Missing values were filled with the column's median."
    if summary["repeated_ids"]:
        note += f" {summary['repeated_ids']:,} rows have the id of an earlier row."
    if len(lines) < len(columns):
        note += f" These are {len(lines):,} of {len(columns):,} columns."
    return Section(
        "Columns", [Text(note), Grid(["Column", "Role", "Why", "Missing"], lines, (0, 1, 2))]
    )


def _settings(summary: Summary) -> Section:
    blocks: list[Any] = []
    if "inputs" in summary:
        command = shlex.join(_command(summary))
        text = command if len(command) < 50_000 else "The command is too long; see summary.json."
        blocks += [Text("On the same rows, this gives the same segments:"), Text(text, "code")]
    if job := summary.get("job"):
        given = {
            table: {k: v for k, v in (keys or {}).items() if v not in (None, [])}
            for table, keys in job.items()
        }
        lines = [
            f"{table}.{key} = {json.dumps(value, ensure_ascii=False)}"
            for table, keys in given.items()
            for key, value in keys.items()
        ]
        blocks += [Text("The job's settings:"), Text(clipped("\n".join(lines), 20_000), "code")]
    settings = {
        name: summary[name] for name in ("method", "scale", "seed", "run") if name in summary
    }
    settings |= {n: v for n, v in summary.get("settings", {}).items() if v is not None}
    cells = [[name, clipped(str(value), 200)] for name, value in settings.items()]
    blocks.append(Grid(["Setting", "Value"], [*cells, ["dclust", __version__]], (0, 1)))
    return Section("Settings", blocks)


def _command(summary: Summary) -> Iterator[str]:
    yield from ("dclust", "fit", *summary["inputs"], "--out", "again")
    yield from ("--method", summary["method"], "--seed", str(summary["seed"]))
    defaults = asdict(method_named(summary["method"])())
    for name, value in summary["settings"].items():
        if value != defaults[name]:
            text = value if isinstance(value, str) else json.dumps(value)
            yield from (
                ("-k", text)
                if name == method_named(summary["method"]).k_setting
                else ("--set", f"{name}={text}")
            )
    for each in declared(FitOptions):
        if each.name in summary["options"]:
            yield from written(each, summary["options"][each.name])
