"""What surrounds a command: the scheduler, progress bars and messages."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from dclust.cli.messages import messages
from dclust.cli.options import Running
from dclust.engine import progress
from dclust.engine.scheduler import open_scheduler


@contextmanager
def session(running: Running, *, bars: bool = True) -> Iterator[None]:
    with (
        messages(),
        open_scheduler(running.workers, running.scheduler, running.memory_limit),
        _bars() if bars else nullcontext(),
    ):
        if not gc.isenabled():
            gc.freeze()  # what the imports made stays to the end, so it need never be searched
            gc.enable()
        yield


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
