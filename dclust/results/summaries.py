"""What a command tells of its work. `docs/reference.md` explains the keys of `summary.json`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from dclust.methods.choosing_k.ranges import Choice
from dclust.methods.findings import Finding
from dclust.methods.plan import Outcome
from dclust.methods.result import Iteration
from dclust.results.model import TableModel
from dclust.results.profiles import Profiles
from dclust.results.records import Omitted, Record, plain
from dclust.results.rules import StatedRule
from dclust.tables.features import Treatment
from dclust.tables.inference.roles import Role
from dclust.tables.row_counts import RowCounts
from dclust.version import __version__


@dataclass(frozen=True, kw_only=True)
class Clusters(Record):
    """What a model and its labels settle. Lists run over `cluster_ids`."""

    method: str
    rows: int
    k: int
    cluster_ids: list[int]
    features: list[str]
    scale: str
    sizes: list[int]
    centers: list[list[Any]]
    sse: float
    id: str | None
    weight: str | None

    @classmethod
    def of(cls, model: TableModel, rows: int, sizes: Iterable[int], sse: float) -> Self:
        return cls(
            method=model.method,
            rows=rows,
            k=len(model.cluster_ids),
            cluster_ids=list(model.cluster_ids),
            features=model.features,
            scale=model.preparation.scale,
            sizes=[int(size) for size in sizes],
            centers=model.preparation.described(model.clusters.centers),
            sse=sse,
            id=model.id_column,
            weight=model.weight_column,
        )


@dataclass(frozen=True, kw_only=True)
class RowFates:
    """The first is the sum of the others."""

    read: int
    filtered_out: int
    skipped: int
    dropped: int
    labelled: int


@dataclass(frozen=True, kw_only=True)
class Filtered:
    rows_without_value: int
    files_not_opened: int


@dataclass(frozen=True, kw_only=True)
class RowAccount(Record):
    """What became of every row of the input."""

    row_counts: RowFates
    filtered: Filtered

    @classmethod
    def of(cls, counts: RowCounts, *, labelled: int, dropped: int) -> Self:
        fates = RowFates(
            read=counts.read,
            filtered_out=counts.filtered_out,
            skipped=counts.skipped,
            dropped=dropped,
            labelled=labelled,
        )
        filtered = Filtered(
            rows_without_value=counts.rows_without_value, files_not_opened=counts.files_not_opened
        )
        return cls(row_counts=fates, filtered=filtered)


@dataclass(frozen=True, kw_only=True)
class Labelling(Record):
    """What labelling a whole table shows. `missing` counts rows by feature, with `placeholders`."""

    names: list[str]
    noise: int
    missing: Mapping[str, int]
    placeholders: Mapping[str, int]
    dropped: int
    repeated_ids: int


@dataclass(frozen=True, kw_only=True)
class Findings(Record):
    """A method's own. One that has the key of anything else in the summary is refused."""

    items: Sequence[Finding] = ()

    def __iter__(self) -> Iterator[Finding]:
        return iter(self.items)

    def _items(self) -> Iterator[tuple[str, Any]]:
        return ((finding.key, finding.to_json()) for finding in self.items)


@dataclass(frozen=True, kw_only=True)
class Fitting(Record):
    """How a model was found."""

    findings: Findings
    k_choice: Omitted[Choice]
    seed: int
    settings: dict[str, Any]
    iterations: int
    history: tuple[Iteration, ...]

    @classmethod
    def of(cls, outcome: Outcome[Any]) -> Self:
        return cls(
            findings=Findings(items=outcome.result.findings),
            k_choice=outcome.choice,
            seed=outcome.seed,
            settings=plain(outcome.method),
            iterations=outcome.result.iterations,
            history=tuple(outcome.result.history),
        )


@dataclass(frozen=True, kw_only=True)
class TableSummary(Record):
    """Of a table that was labelled whole. `seconds` and `files` are set once it is written."""

    clusters: Clusters
    account: RowAccount
    labelling: Labelling
    profiles: Profiles
    rules: Omitted[tuple[StatedRule, ...]] = None
    passes: int
    seconds: float = 0.0
    dclust_version: str = __version__
    files: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Source(Record):
    """What was read: no `inputs`, if it was a frame. `options` are those that concern the table."""

    inputs: list[str]
    input_signature: str | None
    options: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class PredictionSummary(TableSummary):
    source: Source
    iterations: int = 0


@dataclass(frozen=True, kw_only=True)
class FittedSummary(TableSummary):
    """Of a table that its model was fitted to."""

    fitting: Fitting
    columns: Mapping[str, Role]
    treatments: tuple[Treatment, ...]
    stability: Omitted[tuple[float | None, ...]] = None
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class FitSummary(FittedSummary):
    source: Source
