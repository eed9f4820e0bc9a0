"""What a night tells of its work, and what a later night reads back of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from dclust.nightly.matching import Changes, Lineage
from dclust.results.records import Omitted, Record
from dclust.results.summaries import FittedSummary
from dclust.tables.inference.roles import Role

Action = Literal["step", "frozen", "refit"]
Status = Literal["published", "backfill", "refused"]


@dataclass(frozen=True, kw_only=True)
class Challenger:
    """A fresh fit. Tonight's segments cost `excess` more than it, as a share."""

    sse: float
    excess: float
    better: bool
    adopted: bool


@dataclass(frozen=True, kw_only=True)
class OrderCounts:
    """`rows` lie in the window. Each row that is dropped is counted under one reason."""

    rows: int
    later: int
    before_window: int
    without_date: int
    without_id: int
    without_amount: int
    ids_without_orders: int


@dataclass(frozen=True)
class Failure:
    """`gate` is its key in the job file."""

    gate: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Segmentation(Record):
    """What was done with last night's segments, and what came of it."""

    action: Action
    challenger: Challenger | None
    refit_requested: bool
    changes: Changes | None
    lineage: Lineage | None
    without_id: int
    revenue: Omitted[list[float]]


@dataclass(frozen=True, kw_only=True)
class NightSummary(FittedSummary):
    """`previous` is the night before, and `newest` the last day that the input has data of."""

    run: str
    as_of: str
    previous: str | None
    segmentation: Segmentation
    orders: Omitted[OrderCounts]
    newest: str
    job: dict[str, Any]
    definition: dict[str, Any]
    input_files: list[dict[str, str]]
    versions: Mapping[str, str]
    gates: tuple[Failure, ...] = ()
    status: Status = "published"
    path: Omitted[str] = None
    """Not stored, since a store may be moved."""

    @property
    def sizes_by_id(self) -> dict[str, int]:
        pairs = zip(self.clusters.cluster_ids, self.clusters.sizes, strict=True)
        return {str(cluster): size for cluster, size in pairs}


@dataclass(frozen=True)
class Unchanged:
    """The night had been done already. `stored` is its summary, as its release wrote it."""

    run: str
    path: str
    stored: Mapping[str, Any]

    def to_json(self) -> dict[str, Any]:
        return {**self.stored, "status": "unchanged", "path": self.path}


class NightFacts(BaseModel):
    """The keys of a summary that gates and later nights go by. 0.1.0 wrote all but one."""

    model_config = ConfigDict(frozen=True)

    as_of: date
    newest: date
    rows: int
    dropped: int
    repeated_ids: int
    without_id: int
    features: list[str]
    columns: dict[str, Role]
    missing: dict[str, int]
    placeholders: dict[str, int] = {}
    orders: OrderCounts | None = None
    changes: Changes | None
    refit_requested: bool
    definition: dict[str, dict[str, Any] | None]
    files: list[str]
