"""Run functions as Dask tasks, on whichever scheduler is active."""

import operator
import sys
import time
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import islice
from typing import Any

import dask
import dask.local
import dask.threaded
from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.delayed import Delayed
from dask.system import CPU_COUNT
from dask.task_spec import Task, TaskRef

from dclust.engine import preload, progress  # noqa: F401
from dclust.engine.summaries import S, T, merged, merged_once
from dclust.errors import ClusterError
from dclust.storage.retry import with_retries
from dclust.version import __version__

_FAN_IN = 8
_TO_THE_DRIVER = 2

_is_alone = ContextVar("is_alone", default=False)


def _chosen_scheduler() -> Any:
    """Or None. Dask would import `distributed` to look for a client, which takes 0.1 s."""
    may_be_chosen = "distributed" in sys.modules or dask.config.get("scheduler", None)
    return get_scheduler() if may_be_chosen else None


def active_client() -> Any:
    """The `distributed.Client` that runs the work, or None."""
    owner = getattr(_chosen_scheduler(), "__self__", None)
    return owner if hasattr(owner, "who_has") else None


@contextmanager
def in_this_thread() -> Iterator[None]:
    """For work so small that handing it to other threads takes longer. A client still gets it."""
    token = _is_alone.set(active_client() is None)
    try:
        yield
    finally:
        _is_alone.reset(token)


def _scheduler() -> Any:
    return dask.local.get_sync if _is_alone.get() else _chosen_scheduler() or dask.threaded.get


def shares_memory() -> bool:
    """Whether tasks run in this process, and so can write into its arrays."""
    has_own_pool = dask.config.get("pool", None) is not None  # which may be of processes
    return _scheduler() in (dask.threaded.get, dask.local.get_sync) and not has_own_pool


def local_threads() -> int:
    if _is_alone.get():
        return 1
    return int(dask.config.get("num_workers", None) or CPU_COUNT)


def thread_count() -> int:
    """How many tasks can run at once."""
    client = active_client()
    return max(1, sum(client.nthreads().values())) if client else local_threads()


def task(name: str, function: Callable[..., Any], *inputs: Delayed) -> Delayed:
    """Bind plain arguments into `function` first, so that Dask neither hashes nor walks them."""
    key = f"{name}-{uuid.uuid4().hex}"
    guarded = partial(_guarded, __version__, function)
    lazy: Delayed = dask.delayed(guarded, name=name, traverse=False)(*inputs, dask_key_name=key)
    return lazy


def side_by_side(makers: Sequence[Callable[[], Delayed]]) -> list[Delayed]:
    """Tasks on consecutive parts of an input. On a cluster, each prefers the worker of its part.

    So one part of a table meets the same worker every time, and finds what was kept of it there.
    """
    client = active_client()
    threads = sorted(client.nthreads().items()) if client and len(makers) > 1 else []
    homes = [worker for worker, count in threads for _ in range(count)]
    if not homes:
        return [make() for make in makers]
    made = []
    for index, make in enumerate(makers):
        with preferring(homes[(2 * index + 1) * len(homes) // (2 * len(makers))]):
            made.append(make())
    return made


def preferring(worker: str) -> AbstractContextManager[None]:
    """Where the tasks made inside first run. Give those very tasks to `compute` or `persist`."""
    return dask.annotate(workers=[worker], allow_other_workers=True)


def _preferring_keys(tasks: Sequence[Delayed]) -> list[Any]:
    layers = ((each.key, getattr(each.dask, "layers", {}).get(each.key)) for each in tasks)
    return [
        key for key, layer in layers if "workers" in (getattr(layer, "annotations", None) or ())
    ]


def _forget_preferences(client: Any, keys: Sequence[Any], futures: Sequence[Any]) -> None:
    """Once they have served. After all workers have died, Dask would wait for the preferred one."""
    while not all(client.sync(client.scheduler.get_task_status, keys=keys).values()):
        if any(future.status in ("error", "cancelled") for future in futures):
            return
        time.sleep(0.005)
    client.sync(client.scheduler.set_restrictions, worker=dict.fromkeys(keys))


def _guarded(version: str, function: Callable[..., T], *inputs: Any) -> T:
    if version != __version__:
        raise ClusterError(f"A worker has dclust {__version__}. Install {version} there.")
    result: T = with_retries(function, *inputs)
    return result


def run_and_merge(
    calls: Sequence[tuple[Callable[..., S], Sequence[Delayed]]], spent: list[Any] | None = None
) -> S:
    """Call each function on its persisted inputs, and merge the summaries in a tree.

    From a cluster, two summaries at most reach this process. The graph goes straight to
    the scheduler: optimising it as a collection would take longer than a short pass.

    `spent` holds the futures of the pass before until this one is on its way. Dask sends
    messages in batches, so a release just ahead of it would hold this pass up by 10 ms or more.
    """
    graph: dict[Any, Any] = {}
    token = uuid.uuid4().hex

    def add(name: str, function: Callable[..., S], inputs: Iterable[Any]) -> Any:
        key = (f"{name}-{token}", len(graph))
        graph[key] = Task(key, partial(_guarded, __version__, function), *map(TaskRef, inputs))
        return key

    for _, inputs in calls:
        for kept in inputs:
            graph.update(kept.dask)
    keys = [add("pass", function, (kept.key for kept in inputs)) for function, inputs in calls]
    client = active_client()
    while len(keys) > (_TO_THE_DRIVER if client else _FAN_IN):
        keys = [
            add("merge", merged, keys[at : at + _FAN_IN]) for at in range(0, len(keys), _FAN_IN)
        ]
    with _large_graphs_allowed():
        if not client:
            return merged_once(*_scheduler()(graph, keys))
        if spent is None:
            return merged(*_scheduler()(graph, keys))
        spent[:] = client.get(graph, keys, sync=False)
    return merged(*client.gather(spent))


def merge_results(tasks: Sequence[Delayed], stage: str) -> Any:
    """Run long tasks, reporting progress as `stage`, and merge their summaries."""
    return run_and_merge([(merged, [kept]) for kept in persist(tasks, stage)])


def merge_calls(name: str, calls: Sequence[Callable[[], S]], stage: str) -> S:
    """As `merge_results`, in a few tasks for each thread, so that few summaries wait at once."""
    summary: S = merge_results(_in_shares(name, _call_and_merge, calls), stage)
    return summary


def _call_and_merge(calls: Sequence[Callable[[], S]]) -> S:
    return reduce(merged, (call() for call in calls))


def _in_shares(name: str, of_share: Callable[..., Any], items: Sequence[Any]) -> list[Delayed]:
    """A few tasks for each thread, each on consecutive items."""
    count = min(len(items), 4 * thread_count())
    shares = [items[len(items) * n // count : len(items) * (n + 1) // count] for n in range(count)]
    return side_by_side([partial(task, name, partial(of_share, share)) for share in shares])


def map_in_shares(name: str, function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    """`function` of each item, in a few tasks for each thread however many items there are."""
    jobs = _in_shares(name, partial(_map, function), items)
    return [result for results in compute(jobs) for result in results]


def map_by_part(
    name: str, function: Callable[[Any, int], T], items: Sequence[Any], parts: Sequence[int]
) -> list[list[T]]:
    """For each item, `function` of it and of each number below its count of `parts`."""
    calls = [
        partial(function, item, part)
        for item, count in zip(items, parts, strict=True)
        for part in range(count)
    ]
    results = iter(map_in_shares(name, operator.call, calls))
    return [list(islice(results, count)) for count in parts]


def _map(function: Callable[[Any], T], items: Sequence[Any]) -> list[T]:
    return list(map(function, items))


def compute(tasks: Sequence[Delayed]) -> list[Any]:
    if (client := active_client()) and _preferring_keys(tasks):
        return list(client.gather([client.futures_of(kept)[0] for kept in persist(tasks)]))
    with _large_graphs_allowed():
        return list(
            dask.compute(*tasks, optimize_graph=False, traverse=False, scheduler=_scheduler())
        )


def persist(
    tasks: Sequence[Delayed], stage: str | None = None, last_use_of: Iterable[Delayed] = ()
) -> list[Delayed]:
    """Compute tasks, leave the results where they are, and report progress as `stage`.

    A worker forgets each input that this is the `last_use_of` as soon as it has served.
    """
    if not tasks:
        return []
    waiting = {each.key for each in tasks}

    def finished(key: Any, *_: Any) -> None:
        waiting.discard(key)
        if stage:
            progress.report(stage, len(tasks) - len(waiting), len(tasks))

    finished(None)
    with _large_graphs_allowed():
        if not (client := active_client()):
            callbacks = [*Callback.active, (None, None, None, finished, None)]
            return list(
                dask.persist(
                    *tasks, optimize_graph=False, callbacks=callbacks, scheduler=_scheduler()
                )
            )
        kept = list(client.persist(list(tasks), optimize_graph=False))

    from distributed import as_completed, futures_of

    for future in futures_of(list(last_use_of)):
        future.release()
    futures = futures_of(kept)
    try:
        if keys := _preferring_keys(tasks):
            _forget_preferences(client, keys, futures)
        for future in as_completed(futures):
            if future.status in ("error", "cancelled"):
                future.result()
            finished(future.key)
    except BaseException:
        # The client keeps the error, whose traceback would keep every block on the workers.
        for future in futures:
            future.release()  # `cancel` would wait for a scheduler that may be gone
        raise
    return kept


@contextmanager
def _large_graphs_allowed() -> Iterator[None]:
    # Dask advises scattering large inputs, but scattered data is lost with its worker.
    if not active_client():
        yield
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        yield
