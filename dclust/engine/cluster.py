"""Check a cluster before a run, and watch it during one. Dask by itself would wait for ever."""

import logging
import os
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any

import dask

from dclust.engine.tasks import active_client
from dclust.errors import ClusterError, InputError
from dclust.storage.location import Location
from dclust.version import __version__

WAIT_SETTING = "dclust.wait-seconds"
_LOOK_SECONDS = 0.5


def patience() -> float:
    """How long to wait for a worker, or for a scheduler that has fallen silent."""
    return float(dask.config.get(WAIT_SETTING, 120))


def require_shared(location: Location) -> None:
    """A local path that is there must be there for every worker too."""
    if location.is_local and (client := active_client()):
        seen = client.run(os.path.exists, location.path, on_error="ignore")
        if blind := sorted(worker for worker, found in seen.items() if not found):
            raise InputError(
                f"The worker at {blind[0]} cannot see {location}. Use storage that all machines "
                "share, such as s3://, for both input and output."
            )


@contextmanager
def watched(client: Any) -> Iterator[None]:
    """Wait for a first worker. If the cluster fails later, end the work with the reason."""
    from distributed.client import ClosedClientError
    from distributed.comm import CommClosedError

    watch = _Watch(client)
    _require_version("The scheduler", client.run_on_scheduler(_version_probe()))
    if not watch.look():
        logging.getLogger("dclust").warning("Waiting up to %g s for a worker.", patience())
        while not watch.look():
            time.sleep(_LOOK_SECONDS)
    watch.start()
    try:
        yield
    except Exception as error:
        if watch.failure:
            raise watch.failure from error
        if client.status != "running" or isinstance(error, CommClosedError | ClosedClientError):
            raise ClusterError(_lost(watch.address)) from error
        if isinstance(error, CancelledError):
            raise ClusterError(
                f"The scheduler at {watch.address} gave up the work: {error}"
            ) from error
        watch.look()  # a worker that has just joined may be the cause
        raise
    finally:
        watch.stop.set()


class _Watch(threading.Thread):
    def __init__(self, client: Any) -> None:
        super().__init__(name="dclust-watch", daemon=True)
        self._client, self._checked, self._patience = client, set[str](), patience()
        self.address, self._last_good = client.scheduler.address, time.monotonic()
        self._beats: set[float] = set()
        self.stop = threading.Event()
        self.failure: ClusterError | None = None

    def run(self) -> None:
        while not self.stop.wait(_LOOK_SECONDS):
            try:
                if not self._client.futures:  # an idle stream needs no worker
                    self._last_good = time.monotonic()
                self.look()
            except ClusterError as error:
                if not self.stop.is_set():
                    self.failure = error
                    self._client.close()  # which ends every wait for it
                return

    def look(self) -> bool:
        """Whether any worker can take a task."""
        client = self._client
        try:
            info = client.sync(
                client.scheduler.identity, n_workers=-1, callback_timeout=self._patience
            )
            if new := sorted(info["workers"].keys() - self._checked):
                versions = client.run(_version_probe(), workers=new, on_error="ignore")
                for worker, found in versions.items():
                    _require_version(f"The worker at {worker}", found)
                self._checked |= versions.keys()
        except (OSError, AttributeError, CancelledError, RuntimeError) as error:
            raise (
                error if isinstance(error, ClusterError) else ClusterError(_lost(self.address))
            ) from None
        states = [worker["status"] for worker in info["workers"].values()]
        # The scheduler takes minutes to notice a frozen worker, so its heartbeat must move too.
        beats = {w["last_seen"] for w in info["workers"].values() if w["status"] == "running"}
        alive, self._beats = beats - self._beats, beats
        if alive:
            self._last_good = time.monotonic()
        elif time.monotonic() - self._last_good > self._patience:
            problem = (
                "only workers that are paused, for lack of memory,"
                if "paused" in states
                else "no workers"
            )
            raise ClusterError(
                f"The cluster at {self.address} has had {problem} for {self._patience:g} s."
            )
        return "running" in states


def _lost(address: str) -> str:
    return f"Lost the scheduler at {address}. Once it is back, repeat the command to resume."


def _version_probe() -> Any:
    def probe() -> str | None:  # nested, so that it travels by value to where dclust may be absent
        try:
            import dclust
        except ImportError:
            return None
        return getattr(dclust, "__version__", None)

    return probe


def _require_version(who: str, found: str | None) -> None:
    if found != __version__:
        has = f"has dclust {found}" if found else "does not have dclust"
        raise ClusterError(f"{who} {has}. Install dclust {__version__} there, as it is here.")
