"""Open the scheduler that a job asks for."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import dask
import dask.threaded
from dask.system import CPU_COUNT
from dask.utils import parse_bytes

from dclust.engine import cluster, memory
from dclust.errors import ClusterError, InputError
from dclust.spelling import option

_LOOPBACK = "127.0.0.1"
_CLIENT_BYTES = 400 * 10**6
_WORKERS_ENVIRONMENT = "distributed.nanny.pre-spawn-environ"
_MALLOC = {"MALLOC_MMAP_THRESHOLD_": 2**25, "MALLOC_TRIM_THRESHOLD_": 2**26}
"""What glibc settles on by itself. Under Dask's setting, every small array is mapped anew."""
_LEAST_BYTES = 600 * 10**6
"""A process needs this much for the libraries, the compiler and a block or two."""


@contextmanager
def open_scheduler(
    workers: int | None = None, scheduler: str | None = None, memory_limit: str | int | None = None
) -> Iterator[None]:
    """Run the enclosed work on threads, on `workers` local processes or on a cluster.

    With neither `workers` nor `scheduler`, DASK_SCHEDULER_ADDRESS names the cluster if
    it is set. `memory_limit` ("8GB") covers the whole of a local run, and each worker
    of a cluster.
    """
    if workers is not None and scheduler:
        raise InputError(f"Give {option('workers')} or {option('scheduler')}, not both.")
    if workers is not None and workers < 1:
        raise InputError(f"{option('workers')} must be at least 1, not {workers}.")
    limit = _per_process(memory_limit, workers)
    address = scheduler or os.environ.get("DASK_SCHEDULER_ADDRESS")
    with ExitStack() as stack:
        if limit:
            stack.enter_context(dask.config.set({memory.LIMIT_SETTING: limit}))
        if workers or address:
            target = stack.enter_context(_local_cluster(workers, limit)) if workers else address
            client = stack.enter_context(_connect(target, is_local=bool(workers)))
            if workers:
                client.wait_for_workers(workers, timeout=cluster.patience())
            stack.enter_context(cluster.watched(client))
        else:
            # By name, Dask would import `distributed` to look for a client.
            stack.enter_context(dask.config.set(scheduler=dask.threaded.get))
        yield


def _connect(target: Any, *, is_local: bool) -> Any:
    """Results come straight from local workers. Others may be out of this machine's reach."""
    from distributed import Client

    try:
        return Client(target, direct_to_workers=is_local or None)
    except ValueError as error:
        raise InputError(f"{target!r} is not a scheduler's address: {error}") from None
    except (OSError, RuntimeError, TypeError) as error:
        cause = error.__cause__ or error
        tls = " Check the certificates in distributed.comm.tls." * str(target).startswith("tls")
        raise ClusterError(f"Cannot connect to a scheduler at {target} ({cause}).{tls}") from error


def _per_process(memory_limit: str | int | None, workers: int | None) -> int | None:
    if memory_limit is None:
        return None
    try:
        limit = parse_bytes(memory_limit)
    except ValueError:
        raise InputError(
            f"{option('memory_limit')} must be a size such as 8GB; got {memory_limit!r}."
        ) from None
    least = _CLIENT_BYTES + workers * _LEAST_BYTES if workers else _LEAST_BYTES
    if limit < least:
        raise InputError(
            f"{option('memory_limit', memory_limit)} is too small; "
            f"this run needs {least // 10**6}MB."
        )
    return (limit - _CLIENT_BYTES) // workers if workers else limit


def _local_cluster(workers: int, limit: int | None) -> Any:
    from distributed import LocalCluster
    from distributed.system import MEMORY_LIMIT

    allowed = memory.cgroup_limit()
    if not limit and allowed and allowed < MEMORY_LIMIT:  # Dask reads only the root cgroup
        limit = allowed // workers
    # The dashboard's HTTP server starts even when turned off, and on every interface by default.
    with dask.config.set(
        {f"{_WORKERS_ENVIRONMENT}.{name}": size for name, size in _MALLOC.items()}
    ):
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=max(1, CPU_COUNT // workers),
            memory_limit=limit or "auto",
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            preload=[*dask.config.get("distributed.worker.preload"), "dclust.engine.worker_setup"],
            silence_logs=logging.CRITICAL,  # a task's error comes back to the caller
        )
