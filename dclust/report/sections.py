"""The report: the segments first, and then how they were found and how good they are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dclust.methods.choosing_k.ranges import Choice
from dclust.methods.findings import Note
from dclust.report.charts import curve
from dclust.report.findings import method_sections
from dclust.report.page import Grid, Section, Text, Tiles, clipped, render, share
from dclust.report.profile import Profile
from dclust.report.quality import quality_section, sampled_silhouette
from dclust.report.segments import Segments
from dclust.report.sparse_segments import SparseSegments
from dclust.results.profiles import ColumnProfile
from dclust.results.summaries import FittedSummary, TableSummary
from dclust.tables.features import Treatment
from dclust.tables.inference.roles import Role
from dclust.version import __version__
from dclust.wording import counted

_MOST_BYTES = 1_900_000
_MOST_SEGMENTS = 400
_MOST_COLUMNS = 400
_FEW_COLUMNS = 30
_FEATURES_IN_THE_LEAD = 8


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """What one command adds to the report."""

    unit: str = "rows"
    title_end: str = ""
    sections: Sequence[Section] = ()
    """They follow the segments."""
    repeat: Sequence[Text] = ()
    """How to get this result again."""
    settings: Mapping[str, str] = field(default_factory=dict)


def report_page(summary: TableSummary, profile: Profile, occasion: Occasion) -> str:
    """Fewer segments are shown if the page would be too large."""
    rows = summary.clusters.rows
    found = counted(summary.clusters.k, "segment")
    title = f"{rows:,} {occasion.unit} in {found}{occasion.title_end}"
    lead = _lead(summary)
    if not rows:
        return render(title, lead, [_columns(summary)])

    warnings: list[Text] = []
    fit_sections: list[Section] = []
    profiles: Sequence[ColumnProfile] = ()
    if isinstance(summary, FittedSummary):
        warnings = _warnings(summary)
        profiles = summary.profiles.leading
        if summary.fitting.k_choice:
            fit_sections.append(_choice(summary.fitting.k_choice))
        fit_sections += method_sections(summary.fitting.findings)
    silhouette = sampled_silhouette(profile)

    kind = SparseSegments if profile.model.preparation.is_sparse else Segments
    most = _MOST_SEGMENTS
    while True:
        segments = kind(profile, rows, most)
        overview = segments.overview(profiles)
        sections = [
            Section(overview.title, [*warnings, *overview.blocks]),
            *occasion.sections,
            *segments.pictures(),
            *fit_sections,
            quality_section(summary, profile, segments, silhouette),
            _columns(summary),
            _settings(summary, occasion),
        ]
        page = render(title, lead, sections)
        if len(page.encode(errors="replace")) <= _MOST_BYTES or most < 10:
            return page
        most = len(segments.shown) * 2 // 3


def _lead(summary: TableSummary) -> str:
    clusters = summary.clusters
    features = ", ".join(clipped(name, 40) for name in clusters.features[:_FEATURES_IN_THE_LEAD])
    if (more := len(clusters.features) - _FEATURES_IN_THE_LEAD) > 0:
        features += f" and {more:,} more columns"
    sentences = [f"Found by {clusters.method} from {features}."]
    if noise := summary.labelling.noise:
        sentences.append(
            f"{noise:,} rows ({share(noise / clusters.rows)}) are noise, in no segment."
        )
    if dropped := summary.labelling.dropped:
        sentences.append(f"Left out for lack of a value: {counted(dropped, 'more row')}.")
    if filtered_out := summary.account.row_counts.filtered_out:
        sentences.append(f"The filters left out {filtered_out:,} rows.")
    if isinstance(summary, FittedSummary):
        sentences += [each.text for each in summary.fitting.findings if isinstance(each, Note)]
    return " ".join(sentences)


def _warnings(summary: FittedSummary) -> list[Text]:
    choice = summary.fitting.k_choice
    doubts = [choice.reason] if choice and not choice.clustered else []
    return [Text(clipped(text, 600), "warning") for text in (*doubts, *summary.warnings)]


def _choice(choice: Choice) -> Section:
    charts = []
    for name, title in choice.criteria.items():
        known = [(trial["k"], trial[name]) for trial in choice.trials if trial[name] is not None]
        ks, values = zip(*known, strict=True)
        charts.append(curve(title, "k", ks, values, choice.k))
    verdict = Text(f"k = {choice.k} was chosen. {choice.reason}")
    note = f"Each k was tried on {choice.sample_rows:,} rows. The dashed line is the choice."
    return Section("How many segments", [verdict, Text(note, "note"), Tiles(charts)])


def _columns(summary: TableSummary) -> Section:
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


def _settings(summary: TableSummary, occasion: Occasion) -> Section:
    settings: dict[str, Any] = {"method": summary.clusters.method, "scale": summary.clusters.scale}
    if isinstance(summary, FittedSummary):
        settings |= {"seed": summary.fitting.seed, **occasion.settings, **summary.fitting.settings}
    cells = [[name, clipped(str(each), 200)] for name, each in settings.items() if each is not None]
    table = Grid(["Setting", "Value"], [*cells, ["dclust", __version__]], words=(0, 1))
    return Section("Settings", [*occasion.repeat, table])
