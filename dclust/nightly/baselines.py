"""Which of a store's runs bear on a night. Runs that were rolled back do not."""

from dataclasses import dataclass
from datetime import date

from dclust.nightly.store import Run, Store


@dataclass(frozen=True)
class Baselines:
    before: Run | None
    """The night before: stepped from, compared with, and gated against."""
    guide: Run | None
    """Whose segment ids to keep: `before`, or with none, the earliest run."""
    replaces: Run | None
    """The standing run of this very date."""
    sibling: Run | None
    """Has ids that `guide` may lack, for segments that a refit would otherwise call new."""
    latest: Run | None
    """`replaces`, or else a run of this date that was rolled back."""
    backfill: bool

    @classmethod
    def of(cls, store: Store, as_of: date) -> "Baselines":
        runs = store.runs
        day = str(as_of)
        newest_first = list(reversed(runs.values()))
        line = [run for run in store.lineage(store.head.current) if run.run in runs]
        backfill = bool(line) and day < line[0].as_of
        standing = line
        if backfill:
            standing = [run for run in newest_first if run.backfill] + line

        earlier = [run for run in standing if run.as_of < day]
        before = max(earlier, key=lambda run: run.as_of, default=None)
        guide = before or min(standing, key=lambda run: run.as_of, default=None)
        replaces = _first_on(day, standing)
        sibling = replaces or (line[0] if backfill else None)
        return cls(
            before=before,
            guide=guide,
            replaces=replaces,
            sibling=None if sibling == guide else sibling,
            latest=replaces or _first_on(day, newest_first),
            backfill=backfill,
        )


def _first_on(day: str, runs: list[Run]) -> Run | None:
    return next((run for run in runs if run.as_of == day), None)
