"""Lets a method note its state, and find it again after the client or the scheduler was killed."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import dask

from dclust.errors import GateError, InputError
from dclust.storage.checkpoint import CheckpointFile, remove_checkpoint
from dclust.storage.location import Location

INTERVAL_SETTING = "dclust.checkpoint-seconds"


class _Keeper:
    def __init__(self, file: CheckpointFile) -> None:
        self.found, self._file = dict(file.states), file
        self._written, self._lock = time.monotonic(), threading.Lock()

    def keep(self, key: str, state: dict[str, Any]) -> None:
        with self._lock:
            first, self._file.states[key] = key not in self._file.states, state
            if first or time.monotonic() - self._written >= dask.config.get(INTERVAL_SETTING, 5):
                self._file.write()
                self._written = time.monotonic()


_keeper: ContextVar[_Keeper | None] = ContextVar("keeper", default=None)


@contextmanager
def kept_in(folder: Location, signature: str) -> Iterator[None]:
    """The checkpoint outlives the block only if a second try could end differently."""
    file = CheckpointFile(folder, signature)
    token = _keeper.set(_Keeper(file))
    try:
        yield
    except (InputError, GateError):
        if file.states:
            remove_checkpoint(folder)
        raise
    finally:
        _keeper.reset(token)
    remove_checkpoint(folder)


def keep(key: str, state: dict[str, Any]) -> None:
    if keeper := _keeper.get():
        keeper.keep(key, state)


def recall(key: str) -> Any:
    """What an interrupted run kept under `key`, or None."""
    keeper = _keeper.get()
    state = keeper.found.get(key) if keeper else None
    if state:
        logging.getLogger("dclust").info("Resuming from a checkpoint: %s.", state["note"])
    return state
