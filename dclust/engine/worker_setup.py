"""Preloaded into each local worker process."""

import gc
import signal
from importlib import import_module
from typing import Any


def dask_setup(worker: Any) -> None:
    # A terminal sends Ctrl-C to every process of the job. The client alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # As in the command itself: imports are quicker without the search for garbage.
    gc.disable()
    import_module("dclust.results.pipeline")
    gc.freeze()
    gc.enable()
