"""Take the files that arrive in a folder, each exactly once."""

import logging
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, nullcontext
from itertools import islice
from typing import NamedTuple, Self

from dclust.bounds import Positive
from dclust.engine import progress
from dclust.engine.cluster import require_shared
from dclust.engine.tasks import in_this_thread
from dclust.errors import AccessError, InputChangedError, InputError, StorageError
from dclust.methods.centroid.online import OnlineMethod
from dclust.options.commands import StreamOptions
from dclust.options.table import ColumnChoice, Recipe
from dclust.results.records import plain
from dclust.spelling import option, spelled
from dclust.storage.commit import created
from dclust.storage.location import Location
from dclust.storage.lock import locked
from dclust.storage.retry import with_retries
from dclust.stream.arrivals import Arrivals, digest, look, not_ready
from dclust.stream.learning import ROWS_TO_SCALE, Learner, TooFewRowsError
from dclust.stream.ledger import LedgerEntry
from dclust.stream.memory import StreamMemory
from dclust.stream.state import StreamState
from dclust.stream.summary import StreamSummary, Unconsumed
from dclust.tables.sources.listing import InputFile
from dclust.tables.sources.parquet import ParquetFragment
from dclust.tables.table import Table
from dclust.tables.view import FragmentView

_FEW_VALUES = 2**19


class _Taken(NamedTuple):
    """What to commit for a file, consumed or set aside."""

    entry: LedgerEntry
    memory: StreamMemory | None


class Watcher:
    """Consumes the files of a folder. Use it in a `with` block, which holds the state's lock."""

    def __init__(self, options: StreamOptions) -> None:
        choice = ColumnChoice.of(options)
        recipe = Recipe.of(options)
        method = OnlineMethod(options.k, half_life=options.half_life)
        self._learner = Learner(method=method, choice=choice, recipe=recipe, seed=options.seed)
        self._folder = Location.of(options.folder)
        self._home = Location.of(options.state)
        self._settings = {
            "k": options.k,
            "half_life": options.half_life and float(options.half_life),
            "seed": options.seed,
            **plain(choice),
            **plain(recipe),
        }
        if not self._folder.is_folder():
            raise InputError(f"{self._folder} is not a folder.")
        if self._home.contains(self._folder):
            raise InputError(
                f"The watched folder cannot be that of {option('state')}, or lie inside it."
            )
        self._held: ExitStack | None = None
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(created(self._home))
            stack.enter_context(locked(self._home))
            require_shared(self._home)
            require_shared(self._folder)
            self._state = StreamState(self._home, self._settings)
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        held = self._held
        self._held = None
        if held:
            held.close()

    def drain(self) -> StreamSummary:
        """Consume every file that is ready, and return the summary."""
        summary = self._consume(self._look())
        unconsumed = summary.unconsumed
        if not summary.clusters.rows and unconsumed.set_aside and not unconsumed.waiting:
            # The options are as likely to be wrong as every file is.
            raise InputError(next(iter(unconsumed.set_aside.values())))
        self._tell_problems(summary)
        return summary

    def watch(self, interval: float) -> Iterator[StreamSummary]:
        """Drain every `interval` seconds, for ever. Yields the summary whenever it has new rows."""
        Positive().check(option("interval"), interval)
        rows = 0
        while True:
            try:
                arrivals = self._look()
            except (PermissionError, AccessError, StorageError) as error:
                self._tell(f"Nothing is consumed until the folder can be listed: {error}")
            else:
                summary = self._consume(arrivals)
                self._tell_problems(summary)
                if summary.clusters.rows > rows:
                    rows = summary.clusters.rows
                    yield summary
            time.sleep(interval)

    def _look(self) -> Arrivals:
        if not self._held:
            raise InputError("Open the stream first: with dclust.Stream(...) as stream: ...")
        return look(self._folder, self._home, self._state.known)

    def _consume(self, arrivals: Arrivals) -> StreamSummary:
        started = time.perf_counter()
        state = self._state
        waiting = list(arrivals.unreadable)
        set_aside = dict(arrivals.set_aside)
        files = list(arrivals.new.values())
        try:
            if arrivals.moved:
                state.commit(arrivals.moved, state.memory)
            for done, (name, file) in enumerate(arrivals.new.items()):
                progress.report("Files", done, len(files))
                with progress.listening(None):
                    taken = self._take(name, file, islice(files, done + 1, None))
                if taken is None:
                    waiting.append(name)
                    continue
                state.commit([taken.entry], taken.memory)
                if taken.entry.problem:
                    set_aside[name] = taken.entry.problem
        except BaseException:
            # Only the stored state tells on which side of a commit this struck.
            self._state = StreamState(self._home, self._settings)
            raise
        for entry in arrivals.moved:
            if entry.name != entry.moved_from:
                self._tell(f"{entry.name} was consumed as {entry.moved_from}, so not again.")
        unconsumed = Unconsumed(set_aside=set_aside, changed=arrivals.changed, waiting=waiting)
        return state.summarise(unconsumed, time.perf_counter() - started)

    def _take(self, name: str, file: InputFile, later: Iterable[InputFile]) -> _Taken | None:
        """Learn from a file, or set it aside. None if it must wait."""
        memory = self._state.memory
        labels: tuple[str, ...] = ()
        try:
            file.require_readable()
            if not_ready(file):
                self._tell(f"{name} is unfinished, and is left for the next look.")
                return None
            fragment = with_retries(ParquetFragment.inspect, file)
            if not fragment:
                raise InputError(f"{file} is not Parquet, and only Parquet shows when it is whole.")
            content = digest(file)
            rows = sum(fragment.group_rows)
            if rows:
                table = Table.of([FragmentView(fragment, fragment.group_rows)])
                is_small = rows * len(fragment.schema) <= _FEW_VALUES
                with in_this_thread() if is_small else nullcontext():
                    memory, labels = self._learner.learn(memory, table, later, self._state.pending)
        except TooFewRowsError:
            self._tell(f"The stream starts once there are {ROWS_TO_SCALE} rows to scale by.")
            return None
        except (InputChangedError, FileNotFoundError):
            return None
        except AccessError as error:
            self._tell(f"{name} is left for the next look: {error}")
            return None
        except InputError as error:
            entry = LedgerEntry(name, file.fingerprint, problem=spelled(error.marked))
            return _Taken(entry, self._state.memory)
        entry = LedgerEntry(name, file.fingerprint, digest=content, rows=rows, labels=labels)
        return _Taken(entry, memory)

    def _tell_problems(self, summary: StreamSummary) -> None:
        for name, problem in summary.unconsumed.set_aside.items():
            self._tell(f"{name} is set aside: {problem}")
        for name in summary.unconsumed.changed:
            self._tell(f"{name} changed after it was consumed; the change is not learned from.")

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            logging.getLogger("dclust").warning("%s", message)
