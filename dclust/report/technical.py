"""The sections on how a fit was made: the choice of k, the columns and the settings."""

from collections.abc import Mapping, Sequence
from typing import Any

from dclust.methods.choosing_k.ranges import Choice
from dclust.report.charts import curve
from dclust.report.page import Grid, Section, Text, Tiles, clipped, share
from dclust.results.summaries import FittedSummary, TableSummary
from dclust.tables.features import Treatment
from dclust.tables.inference.roles import Role
from dclust.version import __version__

_MOST_COLUMNS = 400
_FEW_COLUMNS = 30


def choice_section(choice: Choice) -> Section:
    charts = []
    for name, title in choice.criteria.items():
        known = [(trial["k"], trial[name]) for trial in choice.trials if trial[name] is not None]
        ks, values = zip(*known, strict=True)
        charts.append(curve(title, "k", ks, values, choice.k))
    verdict = Text(f"k = {choice.k} was chosen. {choice.reason}")
    note = f"Each k was tried on {choice.sample_rows:,} rows. The dashed line is the choice."
    return Section("How many segments", [verdict, Text(note, "note"), Tiles(charts)])


def columns_section(summary: TableSummary) -> Section:
    columns: Mapping[str, Role] = dict.fromkeys(summary.clusters.features, Role("feature", ""))
    treatments: Sequence[Treatment] = ()
    if isinstance(summary, FittedSummary):
        columns = summary.columns
        treatments = summary.treatments
    missing = summary.labelling.missing
    dropped = summary.labelling.dropped
    rows = summary.clusters.rows + dropped

    treated: dict[str, list[str]] = {}
    for each in treatments:
        words = f"{each.what} ({each.detail})" if each.detail else each.what
        treated.setdefault(each.column, []).append(words)

    names = list(columns)
    if len(names) > _FEW_COLUMNS:  # then those with something to tell come first
        names.sort(
            key=lambda name: (
                name not in missing and name not in treated and columns[name].role == "feature"
            )
        )
    lines = [
        [
            clipped(name),
            columns[name].role,
            clipped(columns[name].reason, 100),
            ". ".join(treated.get(name, ())),
            f"{missing[name]:,} ({share(missing[name] / rows)})" if name in missing else "",
        ]
        for name in names[:_MOST_COLUMNS]
    ]

    note = "No feature has a missing value."
    if dropped:
        note = f"{dropped:,} rows with a missing value were left out."
    elif missing:
        note = "Missing values were filled with the column's median."
    if repeats := summary.labelling.repeated_ids:
        note += f" {repeats:,} rows have the id of an earlier row."
    if len(lines) < len(columns):
        note += f" These are {len(lines):,} of {len(columns):,} columns."
    table = Grid(["Column", "Role", "Why", "Treatment", "Missing"], lines, words=(0, 1, 2, 3))
    return Section("Columns", [Text(note), table])


def settings_section(
    summary: TableSummary, repeat: Sequence[Text], more: Mapping[str, str]
) -> Section:
    """`repeat` says how to get the result again."""
    settings: dict[str, Any] = {"method": summary.clusters.method, "scale": summary.clusters.scale}
    if isinstance(summary, FittedSummary):
        settings |= {"seed": summary.fitting.seed, **more, **summary.fitting.settings}
    cells = [[name, clipped(str(each), 200)] for name, each in settings.items() if each is not None]
    table = Grid(["Setting", "Value"], [*cells, ["dclust", __version__]], words=(0, 1))
    return Section("Settings", [*repeat, table])
