"""Results for each row of an array or a frame. For Dask input they are lazy.

Each is worked out from the row's own values, inside its partition. So it stays with its row,
however Dask later cuts or orders them.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.alignment import has_fixed_order, is_lazy, lengths_of, partitions, recut
from dclust.engine.blocks import Block
from dclust.engine.conversion import as_floats
from dclust.engine.dask_points import DaskPoints
from dclust.engine.inputs import float_type, is_frame, is_small, runs_of
from dclust.engine.row_exceptions import Exceptions
from dclust.errors import InputError
from dclust.kernels.buffers import Array


def map_rows(X: Any, function: Callable[[Array], Array], like: Array, name: str) -> Any:
    """`function` on each block of rows; lazily and with the same partitions for Dask input.

    `like` is its result for no rows. A Dask frame gives a series called `name`, or a
    frame with that prefix.
    """
    return map_frame(X, partial(on_floats, function, float_type(X)), like, name)


def map_frame(
    X: Any, function: Callable[..., Array], like: Array, name: str, *shared: Delayed
) -> Any:
    """As `map_rows`, but `function` gets each part of X as it is, and then any `shared` values."""
    apply = partial(_unless_empty, function, like)
    if is_small(X) and not shared:
        return function(X)
    if not is_lazy(X) and not shared and tasks.shares_memory():
        out = np.empty((len(X), *like.shape[1:]), like.dtype)
        pairs = zip(runs_of(X), _parts_in_memory(X), strict=True)
        tasks.compute(
            [tasks.task(name, partial(_fill, out[run], apply, part)) for run, part in pairs]
        )
        return out
    if not is_lazy(X):
        parts = [tasks.task(name, partial(apply, part), *shared) for part in _parts_in_memory(X)]
        return np.concatenate(tasks.compute(parts))
    if is_frame(X):
        from dclust.engine import frame_plans

        return frame_plans.row_by_row(X, partial(_indexed, apply, name), shared)
    whole_rows = X.rechunk({1: -1})
    chunks = (whole_rows.chunks[0], *((size,) for size in like.shape[1:]))
    dropped = [1] if like.ndim == 1 else []
    return whole_rows.map_blocks(
        apply, *shared, chunks=chunks, drop_axis=dropped, meta=like, token=name
    )


def recall_rows(
    X: Any,
    points: DaskPoints,
    known: Callable[[Block], Array],
    guess: Callable[[Array], Array],
    name: str,
    drift: float,
) -> Any:
    """The int32 that only the `points` of X have `known` for each row; equal rows must share it.

    Where position cannot be trusted, a row gets its `guess`, unless it is among those for which
    that is wrong. They must be few, since every worker holds them all. A row is known again if it
    has moved by no more than `drift`: a sum, as of a groupby, differs in its last digits from one
    plan to the next.
    """
    if not is_frame(X) and has_fixed_order(X):
        return by_position(X, points, known, name)
    wrong = points.per_block(partial(_wrongly_guessed, known, guess))
    found = tasks.task("exceptions", partial(Exceptions.of, drift), *wrong.parts)
    nearby = [
        tasks.task("nearby", Exceptions.neighbours, found, rows)
        for rows in points.per_block(_rows).parts
    ]
    exceptions = tasks.task("exceptions", Exceptions.told_from, found, *nearby)
    recall = partial(_recall, guess, float_type(X))
    return map_frame(X, recall, np.empty(0, np.int32), name, exceptions)


def map_to_pairs(X: Any, function: Callable[[Any], tuple[Array, Array]], name: str) -> Any:
    """A lazy Dask frame of `row`, counted over all of X, and `name`, any number to a row."""
    import dask.dataframe as dd

    pairs = partial(_pairs, function, name)
    if is_lazy(X):
        _require_fixed_order(X)
        # Counted now, since a lazy count would hold every partition in memory.
        parts, lengths = _counted_parts(X)
        starts = zip(accumulate(lengths, initial=0), parts, strict=False)
        frames = [tasks.task(name, partial(pairs, start), part) for start, part in starts]
    else:
        runs = zip(runs_of(X), _parts_in_memory(X), strict=True)
        frames = [tasks.task(name, partial(pairs, run.start, part)) for run, part in runs]
    return dd.from_delayed(frames, meta=pairs(0, []))


def on_floats(function: Callable[[Array], Any], dtype: str, part: Any) -> Any:
    return function(as_floats(part, dtype))


def by_position(X: Any, points: DaskPoints, known: Callable[[Block], Array], name: str) -> Any:
    """The int32 that only the `points` of a Dask collection have `known`, even of equal rows."""
    _require_fixed_order(X)
    sizes = np.diff(points.starts, append=points.survey.rows).tolist()
    parts, lengths = _counted_parts(X)
    values = recut(points.per_block(known).parts, sizes, np.int32, lengths)
    if not is_frame(X):
        return values
    pairs = zip(parts, partitions(values), strict=True)
    series = [tasks.task(name, partial(_on_index, name), *pair) for pair in pairs]
    return partitioned_like(X, series, _on_index(name, X._meta, np.empty(0, np.int32)))


def partitioned_like(frame: Any, parts: Sequence[Delayed], meta: Any) -> Any:
    """A Dask frame or series of these `parts`, each on the index of its partition of `frame`."""
    import dask.dataframe as dd

    divisions = frame.divisions if frame.known_divisions else None
    return dd.from_delayed(list(parts), meta=meta, divisions=divisions, verify_meta=False)


def _on_index(name: str, part: Any, values: Array) -> Any:
    return pd.Series(values, part.index, name=name)


def _require_fixed_order(X: Any) -> None:
    if not has_fixed_order(X):
        raise InputError(
            "X comes from a shuffle, which a merge, a sort, a groupby or drop_duplicates may "
            "make, so its rows have no fixed positions. Call persist() on the whole frame, and "
            "only then select X from it."
        )


def _counted_parts(X: Any) -> tuple[list[Delayed], Sequence[int]]:
    """The partitions, or the chunks of whole rows, and how many rows each has."""
    parts = partitions(X if is_frame(X) else X.rechunk({1: -1}))
    lengths = lengths_of(parts) if is_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]
    return parts, lengths


def _rows(block: Block) -> Array:
    return block.rows


def _wrongly_guessed(
    known: Callable[[Block], Array], guess: Callable[[Array], Array], block: Block
) -> tuple[Array, Array]:
    values = known(block)
    wrong = values != guess(block.rows)
    return block.rows[wrong], values[wrong]


def _recall(
    guess: Callable[[Array], Array], dtype: str, part: Any, exceptions: Exceptions
) -> Array:
    rows = as_floats(part, dtype)
    values = guess(rows)
    exceptions.correct(rows, values)
    return values


def _pairs(function: Callable[[Any], Any], name: str, start: int, part: Any) -> Any:
    rows, values = function(part) if len(part) else np.empty((2, 0), np.int64)
    return pd.DataFrame({"row": start + rows, name: values.astype(np.int32)})


def _fill(out: Array, function: Callable[[Any], Array], part: Any) -> None:
    out[:] = function(part)


def _unless_empty(function: Callable[..., Array], like: Array, part: Any, *shared: Any) -> Array:
    return function(part, *shared) if part.shape[0] else like


def _parts_in_memory(X: Any) -> list[Any]:
    return [X.iloc[run] if is_frame(X) else X[run] for run in runs_of(X)]


def _indexed(apply: Callable[..., Array], name: str, part: Any, *shared: Any) -> Any:
    values = apply(part, *shared)
    if values.ndim == 1:
        return pd.Series(values, part.index, name=name)
    return pd.DataFrame(values, part.index).add_prefix(name)
