"""`dclust runs`: list the runs of a store, or roll back to one."""

from dataclasses import asdict, dataclass
from typing import Any, Self

from dclust.errors import InputError
from dclust.nightly.store import Run, Store, writing_to
from dclust.options.commands import RunsOptions
from dclust.options.keywords import takes
from dclust.storage.location import Location


@dataclass(frozen=True, kw_only=True)
class ListedRun:
    run: str
    as_of: str
    previous: str | None
    path: str
    rows: int
    k: int
    moved_share: float | None
    action: str
    backfill: bool
    forced: bool

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(
            run=run.run,
            as_of=run.as_of,
            previous=run.previous,
            path=f"runs/{run.run}",
            rows=sum(run.sizes.values()),
            k=len(run.sizes),
            moved_share=run.moved_share,
            action=run.action,
            backfill=run.backfill,
            forced=run.forced,
        )


@dataclass(frozen=True)
class History:
    current: str | None
    runs: list[ListedRun]


@takes(RunsOptions)
def runs(options: RunsOptions) -> dict[str, Any]:
    """Do what `dclust runs` does: give the `current` run and all `runs`, oldest first."""
    return asdict(list_runs(options))


def list_runs(options: RunsOptions) -> History:
    store = Store(Location.of(options.store))
    if not store.history:
        raise InputError(f"{store.folder} has no published run. Give the store of a nightly job.")
    if options.rollback is not None:
        with writing_to(store.folder) as store:
            store.roll_back(options.rollback)
    return History(store.head.current, [ListedRun.of(run) for run in store.runs.values()])
