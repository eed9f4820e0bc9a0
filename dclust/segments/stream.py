"""Learn from the files that arrive in a folder, each exactly once, and label them."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, Self

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputChangedError, InputError
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.methods.fitted import Centroids
from dclust.methods.online import OnlineMethod
from dclust.results.folder import SUMMARY_FILE, LabelWriter, describe
from dclust.results.model import Model
from dclust.segments.arrivals import look, still_being_written
from dclust.segments.ledger import Entry, Ledger
from dclust.segments.stream_state import PENDING, StreamState, commit, open_state
from dclust.storage.commit import created
from dclust.storage.location import Location, PathLike
from dclust.storage.lock import locked
from dclust.tables.features import feature_pieces, learn_preparation
from dclust.tables.labels import Ids
from dclust.tables.listing import InputFile
from dclust.tables.lookalikes import refuse_logged_tables
from dclust.tables.parquet import ParquetSource
from dclust.tables.preparation import check_scale
from dclust.tables.roles import ColumnChoice, Roles
from dclust.tables.table import Table
from dclust.version import __version__

_log = logging.getLogger("dclust")


class Stream:
    """What `dclust stream` does. Use it in a `with` block, which holds the state folder's lock."""

    def __init__(
        self,
        folder: PathLike,
        state: PathLike,
        k: int,
        *,
        half_life: float | None = None,
        id: str | None = None,
        columns: Sequence[str] | None = None,
        exclude: Sequence[str] = (),
        weight: str | None = None,
        scale: str = "standard",
        seed: int = 0,
    ) -> None:
        checks.whole("seed", seed, 0)
        check_scale(scale)
        self._method = OnlineMethod(k, half_life=half_life)
        self._folder, self._home = Location.of(folder), Location.of(state)
        self._choice = ColumnChoice.of(id, columns, exclude, weight)
        self._settings: dict[str, Any] = {
            "k": int(k),
            "half_life": half_life and float(half_life),
            "id": id,
            "columns": list(self._choice.columns),
            "exclude": sorted(self._choice.exclude),
            "weight": weight,
            "scale": scale,
            "seed": int(seed),
        }
        if not self._folder.is_folder():
            raise InputError(f"{self._folder} is not a folder.")
        if self._home.contains(self._folder):
            raise InputError("The watched folder cannot be --state, or lie inside it.")
        self._told: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            stack.enter_context(created(self._home))
            stack.enter_context(locked(self._home))
            self._open()
            self._held = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    def drain(self) -> dict[str, Any]:
        """Consume every file that is ready, and return the summary."""
        summary = self._drain()
        if not self._state and summary["set_aside"]:
            # The options are as likely to be wrong as every file is.
            raise InputError(next(iter(summary["set_aside"].values())))
        return summary

    def watch(self, interval: float = 5) -> Iterator[dict[str, Any]]:
        """Drain every `interval` seconds, for ever. Yields the summary whenever rows were added."""
        checks.number("interval", interval)
        while True:
            rows = self._state.rows if self._state else 0
            summary = self._drain()
            self._tell_problems(summary["set_aside"])
            if summary["rows"] > rows:
                yield summary
            time.sleep(interval)

    def _open(self) -> None:
        self._state = open_state(self._home)
        self._ledger = self._state.ledger if self._state else Ledger()
        self._known = {entry.name: entry for entry in self._ledger.entries(self._home)}
        self._summarised: object = None
        for name, stored in self._state.settings.items() if self._state else ():
            if self._settings[name] != stored:
                raise InputError(
                    f"The stream in {self._home} was started with {name}={stored!r}, not "
                    f"{self._settings[name]!r}. Repeat its options, or choose another --state."
                )

    def _drain(self) -> dict[str, Any]:
        started = time.perf_counter()
        arrivals, waiting = look(self._folder, self._home, self._known), []
        set_aside = dict(arrivals.set_aside)
        try:
            for done, (name, file) in enumerate(arrivals.new.items()):
                progress.report("Files", done, len(arrivals.new))
                with progress.listening(None):
                    entry = self._take(name, file)
                if entry is None:
                    waiting.append(name)
                elif entry.problem:
                    set_aside[name] = entry.problem
        except BaseException:
            self._open()  # it may have stopped on either side of a commit
            raise
        (self._home / PENDING).remove_tree()

        if self._state:
            self._tell_problems(set_aside)
        for name in arrivals.changed:
            self._tell(f"{name} changed after it was consumed; the change is not learned from.")
        for name in waiting:
            self._tell(f"{name} is still being written, and is left for the next look.")
        news = {"set_aside": set_aside, "changed": arrivals.changed, "waiting": waiting}
        summary = {**self._describe(), **news, "seconds": round(time.perf_counter() - started, 3)}
        if self._state and (self._ledger, news) != self._summarised:
            (self._home / SUMMARY_FILE).write_json(summary)
            self._summarised = self._ledger, news
        return summary

    def _take(self, name: str, file: InputFile) -> Entry | None:
        """Consume a file or set it aside. None if it must wait."""
        entry, state = Entry(name, file.fingerprint), self._state
        try:
            if still_being_written(file):
                return None
            refuse_logged_tables([file.location])
            source = ParquetSource.inspect(replace(file, named=True))
            if source and any(source.group_rows):
                entry, state = self._learn(entry, Table.of([source]))
        except InputChangedError:
            return None
        except InputError as error:
            entry = replace(entry, problem=str(error))

        # Until there is a model, nothing is stored: a call with a wrong option leaves no trace.
        self._ledger = self._ledger.with_entry(entry)
        if state:
            self._ledger = self._ledger.sealed(self._home)
            self._state = replace(state, ledger=self._ledger)
            commit(self._home, self._state)
        self._known[name] = entry
        return entry

    def _learn(self, entry: Entry, table: Table) -> tuple[Entry, StreamState]:
        """Learn from one file, and leave its labels pending."""
        last = self._state
        if last:
            preparation, id_column = last.model.preparation, last.model.id_column
        else:
            roles = Roles.assign(table.schema, self._choice)
            scale, id_column = self._settings["scale"], roles.id
            preparation = learn_preparation(table, roles.features, roles.weight, scale)
        ids = Ids.of(table.schema, id_column, first_row=last.rows if last else 0)
        pieces = feature_pieces(table, preparation, self._choice.weight)
        points = DaskPoints(pieces)
        online = self._method.update(
            last.online if last else None, points, Chance(self._settings["seed"])
        )

        fitted = Centroids(online.centers)
        model = Model("minibatch", preparation, fitted, online.ids, id_column, self._choice.weight)
        names = tuple(f"part-{online.batches:08d}-{n:04d}.parquet" for n in range(len(pieces)))
        (pending := self._home / PENDING).make_folder()
        writers = [
            LabelWriter(model, p, ids, pending / n) for p, n in zip(pieces, names, strict=True)
        ]
        tally = points.each([writer.from_block for writer in writers], "Writing labels")

        earlier = dict(zip(last.model.cluster_ids, last.sizes, strict=True)) if last else {}
        sizes = tuple(
            earlier.get(i, 0) + int(n) for i, n in zip(online.ids, tally.sizes, strict=True)
        )
        rows, sse = (
            (last.rows + table.rows, last.sse + tally.sse) if last else (table.rows, tally.sse)
        )
        state = StreamState(self._settings, model, online, self._ledger, rows, sizes, sse)
        return replace(entry, rows=table.rows, labels=names), state

    def _describe(self) -> dict[str, Any]:
        state, consumed = self._state, sum(not entry.problem for entry in self._known.values())
        nothing = {"k": 0, "cluster_ids": [], "features": [], "sizes": [], "centers": [], "sse": 0}
        return {
            **(describe(state.model, state.sizes, state.sse) if state else nothing),
            "rows": state.rows if state else 0,
            "id": state.model.id_column if state else None,
            "scale": self._settings["scale"],
            "weight": self._choice.weight,
            "settings": self._settings,
            "consumed": consumed,
            "iterations": state.online.batches if state else 0,
            "passes": 1,
            "dclust_version": __version__,
        }

    def _tell_problems(self, set_aside: dict[str, str]) -> None:
        for name, problem in set_aside.items():
            self._tell(f"{name} is set aside: {problem}")

    def _tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            _log.warning("%s", message)
