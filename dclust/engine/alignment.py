"""Keep weights, labels and classes with the rows that they were given beside.

Position is not enough for a Dask frame. Dask plans each selection of columns anew, so two
selections may be cut into different partitions; and after a shuffle or a merge, rows come in
another order at each compute. So columns of one frame are computed together with its rows, in one
plan. Any others are paired by position, which is refused where the order is not fixed.
"""

from collections.abc import Hashable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.blocks import as_floats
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
        parts = _computed_together(X, own)
    else:
        parts = [tasks.task("part", partial(_part, ()), part) for part in partitions(X)]
    if not others:
        return parts

    for name, column in others.items():
        if _shuffles(column) != _shuffles(X):
            raise _no_fixed_order(name)
    lengths = tasks.compute([tasks.task("length", _length, part) for part in parts])
    runs = [_split(name, column, lengths) for name, column in others.items()]
    extend = partial(_extended, list(others))
    return [tasks.task("part", extend, *inputs) for inputs in zip(parts, *runs, strict=True)]


def in_memory(name: str, column: Any, rows: int) -> Array:
    """A column that goes with rows in memory."""
    _require_one_dimension(name, column)
    if _shuffles(column):
        raise _no_fixed_order(name)
    values = _values(name, column.compute() if is_lazy(column) else column)
    _require_length(name, len(values), rows)
    return values


def require_fixed_order(X: Any) -> None:
    """For a result that refers to rows by their position."""
    if _shuffles(X):
        raise InputError(
            "X comes from a shuffle or a merge, so its rows have no fixed positions. "
            "Call persist() on it first."
        )


def partitions(collection: Any) -> list[Delayed]:
    parts = collection.to_delayed()
    return parts if isinstance(parts, list) else list(parts.ravel())


def lengths_of(parts: list[Delayed]) -> list[int]:
    return tasks.compute([tasks.task("length", len, part) for part in parts])


def _is_dask_frame(collection: Any) -> bool:
    return is_lazy(collection) and hasattr(collection, "divisions")


def _share_partitions(X: Any, column: Any) -> bool:
    """Whether both come from one frame, by steps that keep each row in its partition."""
    if not (_is_dask_frame(X) and _is_dask_frame(column)):
        return False
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return are_co_aligned(X.expr, column.expr) and X.npartitions == column.npartitions


def _computed_together(X: Any, columns: Mapping[str, Any]) -> list[Delayed]:
    together = X.map_partitions(
        partial(_part, tuple(columns)), *columns.values(), meta=X._meta, enforce_metadata=False
    )
    # To read fewer columns, Dask may give each input a shuffle of its own. Then it must not.
    inputs = together.optimize(fuse=False).expr.dependencies()
    shared = len(set(map(_last_shuffles, inputs))) == 1
    parts: list[Delayed] = together.to_delayed(optimize_graph=shared)
    return parts


def _shuffles(collection: Any) -> frozenset[Hashable]:
    """What tells apart the shuffles that set the order of the rows; nothing if that is fixed."""
    if _is_dask_frame(collection):
        is_shuffled = _last_shuffles(collection.optimize(fuse=False).expr, unless_sorted=True)
        return frozenset([object()] if is_shuffled else [])  # each compute shuffles anew
    if not is_lazy(collection):
        return frozenset()
    names = {key[0] if isinstance(key, tuple) else key for key in collection.__dask_graph__()}
    return frozenset(name for name in names if any(word in str(name) for word in _SHUFFLE_TASKS))


def _last_shuffles(plan: Any, *, unless_sorted: bool = False) -> frozenset[str]:
    """The names of the shuffles that a frame's rows have last been through."""
    from dask.dataframe.dask_expr import _merge, _shuffle

    shuffles = _shuffle.SimpleShuffle, _merge.HashJoinP2P, _merge.BroadcastJoin
    sorts = _shuffle.SortIndexBlockwise, _shuffle.SortValuesBlockwise
    steps, seen, found = [plan], set(), set()
    while steps:
        step = steps.pop()
        is_scalar = not step.ndim
        if step._name in seen or is_scalar or (unless_sorted and isinstance(step, sorts)):
            continue
        seen.add(step._name)
        if isinstance(step, shuffles):
            found.add(step._name)
        else:
            steps += step.dependencies()
    return frozenset(found)


def _split(name: str, column: Any, lengths: list[int]) -> list[Delayed]:
    """The column's values, in runs of these lengths."""
    import dask.array as da

    if not is_lazy(column):
        values = in_memory(name, column, sum(lengths))
        edges = pairwise(np.cumsum([0, *lengths]))
        return [tasks.task(name, partial(np.asarray, values[start:stop])) for start, stop in edges]
    parts = [tasks.task(name, partial(_values, name), part) for part in partitions(column)]
    own_lengths = lengths_of(parts)
    _require_length(name, sum(own_lengths), sum(lengths))
    chunks = [
        da.from_delayed(part, (n,), object) for part, n in zip(parts, own_lengths, strict=True)
    ]
    return partitions(da.concatenate(chunks).rechunk((tuple(lengths),)))


def _part(names: tuple[str, ...], rows: Any, *columns: Any) -> Part:
    for name, column in zip(names, columns, strict=True):
        if len(column) != len(rows):
            raise InputError(f"{name} has other rows than those beside it. Filter both alike.")
    return Part(rows, {name: _values(name, c) for name, c in zip(names, columns, strict=True)})


def _extended(names: list[str], part: Part, *columns: Array) -> Part:
    return Part(part.rows, part.columns | dict(zip(names, columns, strict=True)))


def _length(part: Part) -> int:
    return len(part.rows)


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
        f"{name} cannot be paired with its rows by position: after a shuffle or a merge, their "
        "order differs at each compute. Take both as columns of one Dask frame, or call persist() "
        "on that frame first."
    )
