"""A summary as text for a terminal."""

from collections.abc import Mapping, Sequence
from itertools import accumulate

from rich.padding import Padding

from dclust.cli.grids import centers_grid, rules_grid, segments_grid, show_grids, trials_grid
from dclust.cli.messages import printable
from dclust.methods.choosing_k.ranges import Choice
from dclust.methods.findings import Estimate, Note
from dclust.results.stored import REPORT_FILE
from dclust.results.summaries import (
    Clusters,
    Findings,
    FittedSummary,
    Labelling,
    RowAccount,
    TableSummary,
)
from dclust.spelling import option, spelled
from dclust.tables.features import Treatment
from dclust.tables.inference.roles import LEFT_OUT, Role
from dclust.wording import counted

_LONGEST_LIST = 180


def show_table(summary: TableSummary, out: str, *, of_orders: bool = False) -> None:
    """The rows that were clustered are customers, if the input was `of_orders`."""
    clusters = summary.clusters
    fitted = summary if isinstance(summary, FittedSummary) else None
    show_headline(clusters, summary.seconds, "customers" if of_orders else "rows")
    show_account(summary.account, of_orders=of_orders)
    if fitted:
        show_columns(clusters, fitted.columns, fitted.treatments)
    else:
        show_columns(clusters)
    _show_flaws(summary.labelling, clusters)
    if fitted:
        _show_findings(fitted.fitting.findings, is_scaled=clusters.scale != "none")
    if noise := summary.labelling.noise:
        share = noise / clusters.rows
        print(f"Noise: {noise:,} rows ({share:.1%}) are in no cluster, and labelled -1.")
    if fitted and fitted.fitting.k_choice:
        _show_choice(fitted.fitting.k_choice)
    grids = [segments_grid(clusters, summary.labelling.names, summary.profiles)]
    if summary.rules and not _are_vectors(clusters):
        grids.append(rules_grid(clusters, summary.rules, fitted.stability if fitted else None))
    show_clusters(clusters, grids, out, has_report=REPORT_FILE in summary.files)


def show_headline(clusters: Clusters, seconds: float, unit: str) -> None:
    print(f"{clusters.rows:,} {unit} in {counted(clusters.k, 'cluster')}, {seconds:.1f} s.")


def show_account(account: RowAccount, *, of_orders: bool = False) -> None:
    counts = account.row_counts
    heading = "Rows of orders" if of_orders else "Rows"
    kept = "used" if of_orders else "labelled"
    print(
        f"{heading}: {counts.read:,} read = {counts.labelled:,} {kept} + "
        f"{counts.filtered_out:,} filtered out + {counts.skipped:,} skipped + "
        f"{counts.dropped:,} dropped."
    )
    if rows := account.filtered.rows_without_value:
        print(f"Filtered out for lack of a value: {rows:,}.")
    if files := account.filtered.files_not_opened:
        print(f"Files ruled out by their folders, and not read: {files:,}.")


def show_columns(
    clusters: Clusters,
    columns: Mapping[str, Role] | None = None,
    treatments: Sequence[Treatment] = (),
) -> None:
    """A line for each decision, with the columns that it concerns."""
    if columns is None:
        print(f"Features: {_listed(clusters.features)}")
    lines: dict[str, list[str]] = {}
    for name, role in (columns or {}).items():
        reason = role.reason.partition(",")[0] if role.role == "feature" else role.reason
        lines.setdefault(f"{role.role.capitalize()} ({reason})", []).append(name)
    for treatment in treatments:
        lines.setdefault(treatment.what, []).append(treatment.subject)
    for heading, names in lines.items():
        print(f"{printable(heading)}: {_listed(names)}")

    scaling = f"Scaling: {clusters.scale}"
    if treatments or any(role.role == LEFT_OUT for role in (columns or {}).values()):
        scaling += f". To overrule a decision, name the column in {option('as_is')}, "
        scaling += f"{option('categorical')} or {option('exclude')}."
    print(spelled(scaling))


def show_clusters(
    clusters: Clusters, grids: Sequence[Padding], out: str, *, has_report: bool = False
) -> None:
    """The `grids` of the segments, their centres, and where the result is."""
    if not _are_vectors(clusters):  # too long to show
        grids = [*grids, centers_grid(clusters)]
    show_grids(*grids)
    others = "model, summary and report.html" if has_report else "model and summary"
    print(f"\nSSE {clusters.sse:.6g}. Labels, {others} are in {printable(out)}")


def _are_vectors(clusters: Clusters) -> bool:
    return all(isinstance(value, list) for value in clusters.centers[0])


def _show_flaws(labelling: Labelling, clusters: Clusters) -> None:
    if labelling.missing:
        outcome = "filled with the median"
        values = dict(zip(clusters.features, clusters.centers[0], strict=True))
        if any(isinstance(values[name], str) for name in labelling.missing):
            outcome += " (in text, with no level)"
        if any(isinstance(value, dict) for value in values.values()):  # sparse vectors
            outcome = "taken as zeros"
        if labelling.dropped:
            outcome = f"{counted(labelling.dropped, 'row')} left unclustered"
        counts = [f"{name} ({count:,})" for name, count in labelling.missing.items()]
        print(f"Missing values, {outcome}: {_listed(counts)}")
    if labelling.repeated_ids:
        print(f"Repeated ids: {labelling.repeated_ids:,} rows have the id of an earlier row.")


def _show_findings(findings: Findings, *, is_scaled: bool) -> None:
    estimates = [each for each in findings if isinstance(each, Estimate)]
    for estimate in estimates:
        if estimate.line:
            print(f"{estimate.line} (in scaled units)" if is_scaled else estimate.line)
    if used := ", ".join(f"{each.key}={each.value:.4g}" for each in estimates if each.shown):
        print(f"Used: {used} (lengths are scaled)" if is_scaled else f"Used: {used}")
    for finding in findings:
        if isinstance(finding, Note):
            print(finding.text)


def _show_choice(choice: Choice) -> None:
    if choice.trials:
        show_grids(trials_grid(choice))
    print(f"\nChose k = {choice.k}. {choice.reason}")


def _listed(names: Sequence[str]) -> str:
    """As many as take about two lines."""
    lengths = accumulate(len(name) + 2 for name in names)
    shown = max(1, sum(length <= _LONGEST_LIST for length in lengths))
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return printable(", ".join(names[:shown])) + more
