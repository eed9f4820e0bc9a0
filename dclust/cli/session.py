"""What surrounds a command: the scheduler, progress bars, messages and the exit code."""

import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import NoReturn

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dclust.cli.display import printable
from dclust.engine import progress
from dclust.engine.scheduler import open_scheduler
from dclust.errors import ClusterError, GateError, InputChangedError, InputError, StoreConflictError
from dclust.storage.location import without_secrets

FAILED, BAD_INPUT, REFUSED, INTERRUPTED = 1, 2, 3, 130


@contextmanager
def session(
    workers: int | None, scheduler: str | None, memory_limit: str | None, *, bars: bool = True
) -> Iterator[None]:
    with (
        messages(),
        open_scheduler(workers, scheduler, memory_limit),
        _bars() if bars else nullcontext(),
    ):
        if not gc.isenabled():
            gc.freeze()  # what the imports made stays to the end, so it need never be searched
            gc.enable()
        yield


@contextmanager
def messages() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("dclust").handlers = [_Notes()]
    logging.getLogger("dclust").setLevel(logging.INFO)
    logging.getLogger("distributed.client").disabled = True  # its errors come back as exceptions
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # it reports work cut short by Ctrl-C
    warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
    try:
        yield
    except KeyboardInterrupt:
        _stop(INTERRUPTED, "Interrupted.")
    except InputError as error:
        _stop(BAD_INPUT, f"Error: {error}")
    except UnicodeEncodeError as error:
        _stop(
            BAD_INPUT, f"Error: the locale cannot spell {error.object[:200]!r}. Set PYTHONUTF8=1."
        )
    except GateError as error:
        _stop(REFUSED, f"Refused: {error} --force publishes it.")
    except (InputChangedError, OSError, ClusterError, StoreConflictError) as error:
        _stop(FAILED, f"Failed: {error}")
    except Exception as error:
        if type(error).__name__ == "KilledWorker":  # by name, to leave `distributed` unloaded
            _stop(FAILED, "Failed: workers keep dying on one task, most likely for lack of memory.")
        if type(error).__module__.startswith("botocore"):
            _stop(FAILED, f"Failed: S3 says: {error}")
        _stop(FAILED, f"Failed: {error!r}. Set DCLUST_TRACEBACK=1 to see where.")


def _stop(code: int, message: str) -> NoReturn:
    if os.environ.get("DCLUST_TRACEBACK"):
        Console(stderr=True).print_exception()
    _say(message)
    sys.exit(code)


def _say(message: str) -> None:
    print(printable(without_secrets(message)), file=sys.stderr)


class _Notes(logging.Handler):
    """Finds stderr anew for each message, since the bars stand in for it while they show."""

    def emit(self, record: logging.LogRecord) -> None:
        _say(record.getMessage())


@contextmanager
def _bars() -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    columns = (
        TextColumn("{task.description:<16}"),
        BarColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    bars = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    shown: dict[str, TaskID] = {}

    def show(update: progress.Update) -> None:
        if update.stage not in shown:
            for earlier in shown.values():
                bars.update(earlier, completed=1, total=1)
            shown[update.stage] = bars.add_task(update.stage, total=update.total, note="")
        bars.update(
            shown[update.stage], completed=update.done, total=update.total, note=update.note
        )

    with bars, progress.listening(show):
        yield
