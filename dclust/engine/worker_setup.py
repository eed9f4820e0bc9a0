"""Preloaded into each local worker process."""

import signal
from typing import Any


def dask_setup(worker: Any) -> None:
    # A terminal sends Ctrl-C to every process of the job. The client alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
