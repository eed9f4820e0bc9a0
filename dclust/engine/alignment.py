"""Keep weights, labels and classes with the rows that they were given beside.

Columns of one Dask frame are computed in one plan with its rows. Any others are paired by position,
which is refused where a shuffle or a merge leaves the order open.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed
from dask.task_spec import Alias

from dclust.engine import tasks
from dclust.engine.conversion import as_floats
from dclust.errors import InputError
from dclust.kernels.buffers import Array

WEIGHTS = "sample_weight"

_SHUFFLE_TASKS = ("zpartd", "shuffle-barrier", "taskshuffle", "simpleshuffle", "broadcastjoin")


class Part(NamedTuple):
    """A run of rows, and the values that go with them, by name."""

    rows: Any
    columns: dict[str, Array]


def is_lazy(X: Any) -> bool:
    return bool(dask.is_dask_collection(X))


def aligned(X: Any, columns: Mapping[str, Any]) -> list[Delayed]:
    """A task for each partition of a Dask collection, which gives a `Part`."""
    for name, column in columns.items():
        _require_one_dimension(name, column)
    own = {name: column for name, column in columns.items() if _share_partitions(X, column)}
    others = {name: column for name, column in columns.items() if name not in own}
    if own:
        from dclust.engine import frame_plans

        parts = frame_plans.in_one_plan(partial(_part, tuple(own)), [X, *own.values()])
    else:
        parts = [tasks.task("part", partial(_part, ()), part) for part in partitions(X)]
    if not others:
        return parts

    for name, column in others.items():
        if not _in_same_order(X, column):
            raise _no_fixed_order(name)
    lengths = tasks.compute([tasks.task("length", _length, part) for part in parts])
    runs = [_split(name, column, lengths) for name, column in others.items()]
    extend = partial(_extended, list(others))
    return [tasks.task("part", extend, *inputs) for inputs in zip(parts, *runs, strict=True)]


def in_memory(name: str, column: Any, rows: int) -> Array:
    """A column that goes with rows in memory."""
    _require_one_dimension(name, column)
    if not has_fixed_order(column):
        raise _no_fixed_order(name)
    values = _values(name, column.compute() if is_lazy(column) else column)
    _require_length(name, len(values), rows)
    return values


def has_fixed_order(collection: Any) -> bool:
    """Whether every compute gives the rows in the same order."""
    if is_dask_frame(collection):
        from dclust.engine import frame_plans

        return frame_plans.has_fixed_order(collection, lambda step: bool(_shuffle_tasks(step)))
    return not is_lazy(collection) or not _shuffle_tasks(collection)


def partitions(collection: Any) -> list[Delayed]:
    parts = collection.to_delayed()
    return parts if isinstance(parts, list) else list(parts.ravel())


def lengths_of(parts: list[Delayed]) -> list[int]:
    return tasks.compute([tasks.task("length", len, part) for part in parts])


def recut(parts: Sequence[Delayed], sizes: Sequence[int], dtype: Any, wanted: Sequence[int]) -> Any:
    """Runs of values, of these sizes, as a Dask array in runs of the `wanted` sizes."""
    import dask.array as da

    runs = [da.from_delayed(part, (size,), dtype) for part, size in zip(parts, sizes, strict=True)]
    return da.concatenate(runs).rechunk((tuple(wanted),))


def is_dask_frame(collection: Any) -> bool:
    """Asked of the class, since a frame may compute to find its divisions."""
    return is_lazy(collection) and hasattr(type(collection), "divisions")


def _is_dask_array(collection: Any) -> bool:
    return is_lazy(collection) and not is_dask_frame(collection)


def _share_partitions(X: Any, column: Any) -> bool:
    if not (is_dask_frame(X) and is_dask_frame(column)):
        return False
    from dclust.engine import frame_plans

    return frame_plans.share_partitions(X, column)


def _in_same_order(X: Any, column: Any) -> bool:
    """Whether a position means the same row in both."""
    if _is_dask_array(X) and _is_dask_array(column):  # two slices of one array share its shuffle
        return _shuffle_tasks(X) == _shuffle_tasks(column)
    return has_fixed_order(X) and has_fixed_order(column)


def _shuffle_tasks(collection: Any) -> set[str]:
    """Those still to run, where only a graph is left of a frame, as in an array made from one."""
    graph = collection.__dask_graph__()
    pending = [key for key, node in graph.items() if dask.istask(node) and type(node) is not Alias]
    names = {str(key[0] if isinstance(key, tuple) else key) for key in pending}
    return {name for name in names if any(word in name for word in _SHUFFLE_TASKS)}


def _split(name: str, column: Any, lengths: list[int]) -> list[Delayed]:
    """The column's values, in runs of these lengths."""
    if not is_lazy(column):
        values = in_memory(name, column, sum(lengths))
        edges = pairwise(np.cumsum([0, *lengths]))
        return [tasks.task(name, partial(np.asarray, values[start:stop])) for start, stop in edges]
    parts = [tasks.task(name, partial(_values, name), part) for part in partitions(column)]
    own_lengths = lengths_of(parts)
    _require_length(name, sum(own_lengths), sum(lengths))
    return partitions(recut(parts, own_lengths, object, lengths))


def _part(names: tuple[str, ...], rows: Any, *columns: Any) -> Part:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(rows):
            raise InputError(f"{name} has other rows than those beside it. Filter both alike.")
    return Part(rows, {name: _values(name, c) for name, c in zip(names, columns, strict=True)})


def _extended(names: list[str], part: Part, *columns: Array) -> Part:
    return Part(part.rows, part.columns | dict(zip(names, columns, strict=True)))


def _length(part: Part) -> int:
    return int(part.rows.shape[0])


def _values(name: str, column: Any) -> Array:
    return as_floats(column, "float64") if name == WEIGHTS else np.asarray(column)


def _require_one_dimension(name: str, column: Any) -> None:
    if not is_lazy(column) and not hasattr(column, "ndim"):
        column = np.asarray(column)
    if column.ndim != 1:
        raise InputError(f"{name} must have one dimension.")


def _require_length(name: str, length: int, rows: int) -> None:
    if length != rows:
        raise InputError(f"{name} has shape ({length},), but there are {rows:,} rows.")


def _no_fixed_order(name: str) -> InputError:
    return InputError(
        f"{name} cannot be paired with its rows by position: after a shuffle, which a merge, a "
        "sort, a groupby or drop_duplicates may make, their order differs at each compute. Take "
        "both as columns of one Dask frame; or persist() that whole frame, and only then select "
        "X and the column from it."
    )
