"""Tell whoever is listening how far the work has come."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Update:
    """`total` is None where the end is not known beforehand."""

    stage: str
    done: float
    total: float | None = None
    note: str = ""


_listener: ContextVar[Callable[[Update], None] | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Callable[[Update], None] | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(stage: str, done: float, total: float | None = None, note: str = "") -> None:
    if listener := _listener.get():
        listener(Update(stage, done, total, note))
