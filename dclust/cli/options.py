"""The options that only the command line has."""

from dataclasses import dataclass
from typing import Annotated

from dclust.options.spec import Option, Options


@dataclass(frozen=True, kw_only=True)
class Running(Options):
    """Where the work runs. In Python, that is `open_scheduler`."""

    workers: Annotated[int | None, Option("N", "Run on N local processes instead of threads.")] = (
        None
    )
    scheduler: Annotated[
        str | None, Option("ADDRESS", "Run on a Dask cluster. Also DASK_SCHEDULER_ADDRESS.")
    ] = None
    memory_limit: Annotated[
        str | None, Option("SIZE", "Such as 8GB. Rows that do not fit go to local scratch.")
    ] = None


@dataclass(frozen=True, kw_only=True)
class Printing(Options):
    json: Annotated[bool, Option("", "Print the summary as JSON, and nothing else.")] = False


@dataclass(frozen=True, kw_only=True)
class Watching(Options):
    """In Python, these are `Stream.drain` and `Stream.watch`."""

    once: Annotated[bool, Option("", "Consume what is there, then exit.")] = False
    interval: Annotated[float, Option("SECONDS", "The pause between looks.")] = 5


@dataclass(frozen=True, kw_only=True)
class DemoOptions(Options):
    out: Annotated[str, Option("DIR", "Where to put both.")] = "dclust-demo"
    rows: Annotated[int, Option("N", "How many customers.")] = 200_000
