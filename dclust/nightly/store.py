"""The store of nightly runs.

A run is written whole under `runs/`, and is then published by one step: creating the next
numbered entry of `log/`, which only one writer can do, on a disk or on S3. `current.json` repeats
what the newest entry says, for readers; whoever opens the store next mends it if it lags.
"""

import re
import uuid
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from dclust.errors import InputError, StoreConflictError
from dclust.results.stored import CURRENT_FILE, STORE_FORMAT, SUMMARY_FILE, require_format
from dclust.storage.commit import created
from dclust.storage.location import Location, at_once
from dclust.storage.lock import locked

_RUN = re.compile(r"\d{4}-\d\d-\d\d-(\d{6,})-[0-9a-f]{6}")
_ENTRY = re.compile(r"\d{8}\.json")


@dataclass(frozen=True)
class Run:
    """A published run, as the log has it.

    `previous` is the night before. `signature` stands for the input files and the settings, and
    `digest` for the outcome. `sizes` is by segment id.
    """

    run: str
    as_of: str
    previous: str | None
    signature: str
    digest: str
    sizes: Mapping[str, int]
    moved_share: float | None
    action: str
    backfill: bool
    forced: bool


@dataclass(frozen=True)
class LogEntry:
    """One event, and the state after it. `next_id` is the first segment id never used.

    `names` are those that `dclust rename` has given, by segment id.
    """

    current: str | None
    next_id: int
    published: Run | None
    removed: list[str]
    time: str = ""
    names: Mapping[str, str] = field(default_factory=dict)


_EMPTY = LogEntry(current=None, next_id=0, published=None, removed=[])
_LOG_ENTRY = TypeAdapter(LogEntry)


def damaged(file: Location, error: Exception) -> InputError:
    cause = repr(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return InputError(f"{file} is damaged ({cause}).")


class Store:
    """A store as it was when opened. A change is refused if another has come since."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        pointed_at = self._entry_pointed_at()  # before the log, which only grows
        self._entries = at_once(self._read, self._entry_files())
        if not self._entries and (folder / CURRENT_FILE).exists():
            raise InputError(
                f"{folder} has a {CURRENT_FILE} but no log, so it is not a whole store."
            )
        if pointed_at > len(self._entries):
            raise InputError(
                f"{folder}/log has lost its newest entry, {pointed_at:08d}.json. Put it back from "
                f"a backup; or delete {CURRENT_FILE} to go back to run {self.head.current}."
            )

    @property
    def head(self) -> LogEntry:
        return self._entries[-1] if self._entries else _EMPTY

    @property
    def history(self) -> dict[str, Run]:
        """Every run ever published, oldest first."""
        return {e.published.run: e.published for e in self._entries if e.published}

    @property
    def runs(self) -> dict[str, Run]:
        """The runs that have not been removed."""
        removed = {name for entry in self._entries for name in entry.removed}
        return {name: run for name, run in self.history.items() if name not in removed}

    def lineage(self, name: str | None) -> list[Run]:
        """A run, the night before it, and so on."""
        history = self.history
        line = []
        while name:
            line.append(history[name])
            name = line[-1].previous
        return line

    def run_folder(self, name: str) -> Location:
        return self.folder / "runs" / name

    def new_name(self, as_of: date) -> str:
        """A name for a run. It holds the number of the one entry that could publish it."""
        return f"{as_of}-{len(self._entries) + 1:06d}-{uuid.uuid4().hex[:6]}"

    def publish(self, run: Run, keep: int | None, named_by_job: Container[str] = ()) -> None:
        """Log a run, and remove all but the `keep` latest nights.

        The current run and the night before it always stay. The names of the job take the place
        of the store's.
        """
        current = self.head.current if run.backfill else run.run
        known = {**self.runs, run.run: run}
        needed = {run.run, current, known[current].previous if current else None}
        removed = []
        if keep:
            latest_first = sorted(known, reverse=True)
            removed = [name for name in latest_first[keep:] if name not in needed]
        next_id = max(self.head.next_id, 1 + max(map(int, run.sizes)))
        names = {key: name for key, name in self.head.names.items() if key not in named_by_job}
        self._append(LogEntry(current, next_id, published=run, removed=removed, names=names))

    def rename(self, names: Mapping[str, str]) -> None:
        names = {**self.head.names, **names}
        self._append(replace(self.head, published=None, removed=[], names=names))

    def roll_back(self, wanted: str) -> None:
        """Make a run current: by its name, or by a date, which stands for its latest run."""
        found = [run for run in self.runs.values() if wanted in (run.run, run.as_of)]
        if not found:
            raise InputError(f"{self.folder} has no run {wanted!r}. `dclust runs` lists them.")
        self._append(replace(self.head, current=found[-1].run, published=None, removed=[]))

    def set_aside(self, name: str, as_of: date, files: Sequence[str]) -> Location:
        """Keep a refused candidate, instead of any earlier one of that date."""
        target = self.folder / "refused" / str(as_of)
        target.remove_tree()
        for file in (*files, SUMMARY_FILE):
            (target / file).parent.make_folder()
            (self.run_folder(name) / file).move(target / file)
        return target

    def require_unchanged(self) -> None:
        if len(self._entry_files()) != len(self._entries):
            raise self._conflict()

    def tidy(self) -> None:
        """Finish what a killed run left undone."""
        self._point()
        runs = self.runs
        for name in (self.folder / "runs").names():
            match = _RUN.fullmatch(name)
            if match and name not in runs and int(match[1]) <= len(self._entries):
                self.run_folder(name).remove_tree()

    def _append(self, entry: LogEntry) -> None:
        entry = replace(entry, time=datetime.now(UTC).isoformat())
        file = self.folder / "log" / f"{len(self._entries) + 1:08d}.json"
        file.parent.make_folder()
        if not file.create_json(_versioned(asdict(entry))):
            raise self._conflict()
        self._entries.append(entry)
        self.tidy()

    def _point(self) -> None:
        """Make `current.json` repeat the newest entry.

        Looks again after writing, as a slow writer may have put back an older pointer.
        """
        file = self.folder / CURRENT_FILE
        seen = None
        while True:
            files = self._entry_files()
            if not files or files[-1] == seen:
                return
            seen = files[-1]
            entry = self._read(seen)
            name = entry.current or ""
            pointer = {
                "run": name,
                "path": f"runs/{name}",
                "as_of": name[:10],
                "entry": len(files),
                "names": entry.names,
            }
            wanted = _versioned(pointer)
            with suppress(FileNotFoundError, ValueError):
                if file.read_json() == wanted:
                    continue
            file.write_json(wanted)

    def _entry_pointed_at(self) -> int:
        """The entry that `current.json` repeats, or 0. Without `entry`, the run's name tells."""
        try:
            pointer = (self.folder / CURRENT_FILE).read_json()
            if "entry" in pointer:
                return int(pointer["entry"])
            name = _RUN.fullmatch(pointer["run"])
            return int(name[1]) if name else 0
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return 0  # `_point` writes it anew

    def _entry_files(self) -> list[Location]:
        log = self.folder / "log"
        names = sorted(filter(_ENTRY.fullmatch, log.names()))
        if names and int(names[-1][:8]) != len(names):
            raise InputError(f"{log} has lost an entry. Put it back from a backup.")
        return [log / name for name in names]

    def _read(self, file: Location) -> LogEntry:
        try:
            content = file.read_json()
            require_format(content, STORE_FORMAT, self.folder)
            return _LOG_ENTRY.validate_python(content)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError) as error:
            raise damaged(file, error) from None

    def _conflict(self) -> StoreConflictError:
        return StoreConflictError(f"Another run changed {self.folder} first, so this one did not.")


def _versioned(document: Mapping[str, Any]) -> dict[str, Any]:
    """A release that knows no names would drop them, so it must refuse a store that has any."""
    if document["names"]:
        return {"format_version": STORE_FORMAT, **document}
    return {"format_version": 1, **{key: document[key] for key in document if key != "names"}}


@contextmanager
def writing_to(folder: Location) -> Iterator[Store]:
    with created(folder), locked(folder):
        store = Store(folder)
        for location in (folder, folder / "log"):
            location.remove_drafts()
        store.tidy()
        yield store
