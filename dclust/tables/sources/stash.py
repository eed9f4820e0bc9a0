"""Columns that have been decoded and will be needed again, kept in the process that read them.

It only saves time: what is not there is read from the files. It counts against the memory limit.
"""

import threading
import uuid
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from dask.delayed import Delayed

from dclust.engine import memory, scratch, tasks
from dclust.engine.kept import Kept
from dclust.tables.arrays import rows_between

_DISK_SHARE = 0.25
"""Of the free scratch. The rows need it more, as they are read in every pass."""

_COLUMN_BYTES = 1000
"""What Arrow spends on an array, besides its values."""

RecordBatches = Iterator[tuple[int, pa.RecordBatch]]
"""Some rows of some columns at a time, each with its first row."""


class _Entry(NamedTuple):
    """Rows start..stop of a fragment."""

    start: int
    stop: int
    batch: Kept


class _Shelf:
    """What one process has of one input: by fragment, by the columns, and by the first row."""

    def __init__(self) -> None:
        self.entries: dict[str, dict[tuple[str, ...], dict[int, _Entry]]] = {}
        self.on_disk = 0


_lock = threading.Lock()
_shelves: "weakref.WeakValueDictionary[str, _Shelf]" = weakref.WeakValueDictionary()


def _shelf_of(token: str) -> _Shelf:
    with _lock:
        return _shelves.setdefault(token, _Shelf())


class Stash:
    """One for an input. It travels as a name, which finds each process's own shelf."""

    def __init__(self, token: str, limit: int | None) -> None:
        self._token = token
        self._limit = limit
        self._shelf = _shelf_of(self._token)
        self._on_workers: list[Delayed] | None = None

    @classmethod
    def new(cls) -> "Stash":
        return cls(uuid.uuid4().hex, memory.configured_limit())

    def __reduce__(self) -> tuple[Any, ...]:
        return Stash, (self._token, self._limit)

    def open_on_workers(self) -> None:
        """Before tasks put anything in. Dask holds each worker's shelf, and frees it with this."""
        client = tasks.active_client()
        if client and self._on_workers is None:
            holders = []
            for worker in client.nthreads():
                with tasks.preferring(worker):
                    holders.append(tasks.task("shelf", partial(_Holder, self._token)))
            self._on_workers = tasks.persist(holders)

    def put(self, fragment: str, start: int, batch: pa.RecordBatch) -> None:
        shelf = self._shelf
        size = batch.get_total_buffer_size() + _COLUMN_BYTES * batch.num_columns
        if shelf.on_disk and shelf.on_disk > _DISK_SHARE * scratch.free_bytes():
            return
        with suppress(OSError):
            parcel = Kept(batch, size, memory.WAITING_SHARE, self._token, self._limit)
            with _lock:
                shelf.on_disk += 0 if parcel.is_in_memory else size
                by_columns = shelf.entries.setdefault(fragment, {})
                by_start = by_columns.setdefault(tuple(batch.schema.names), {})
                by_start[start] = _Entry(start, start + len(batch), parcel)

    def find(
        self, fragment: str, columns: Sequence[str], start: int, stop: int
    ) -> tuple[list[RecordBatches], list[str]]:
        """Rows start..stop of those columns that it has all of those rows of; and the others."""
        with _lock:
            stored = [
                (names, list(by_start.values()))
                for names, by_start in self._shelf.entries.get(fragment, {}).items()
            ]
        found = []
        lacking = dict.fromkeys(columns)
        for names, entries in stored:
            wanted = [name for name in names if name in lacking]
            if wanted and (covering := _covering(entries, start, stop)):
                found.append(_opened(covering, wanted, start, stop))
                for name in wanted:
                    del lacking[name]
        return found, list(lacking)


class _Holder:
    """Keeps a worker's shelf. If Dask spills or moves it, the contents stay behind."""

    def __init__(self, token: str) -> None:
        self._token = token
        self._shelf = _shelf_of(token)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Holder, (self._token,)


def _covering(entries: Iterable[_Entry], start: int, stop: int) -> list[_Entry]:
    """Those that hold rows start..stop, in order; or none, if there is a gap."""
    chosen = []
    for entry in sorted(entries, key=lambda entry: entry.start):
        if entry.start <= start < min(entry.stop, stop):
            chosen.append(entry)
            start = entry.stop
    return chosen if start >= stop else []


def _opened(
    entries: Sequence[_Entry], columns: Sequence[str], start: int, stop: int
) -> RecordBatches:
    for entry in entries:
        yield rows_between(start, stop, entry.start, entry.batch.opened().select(columns))
        start = entry.stop
