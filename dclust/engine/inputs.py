"""NumPy, pandas and Dask collections: into `Points`, and row by row into results."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.blocks import ArrayPiece, Block, Origin, as_floats
from dclust.engine.dask_points import DaskPoints
from dclust.engine.groups import Groups
from dclust.engine.sizing import block_count
from dclust.engine.tasks import S
from dclust.errors import InputError
from dclust.kernels.buffers import Array


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def is_lazy(X: Any) -> bool:
    return bool(dask.is_dask_collection(X))


def float_type(X: Any) -> str:
    """float32 if every column is, else float64."""
    kinds = list(X.dtypes) if is_frame(X) else [X.dtype]
    narrow = all(getattr(kind, "numpy_dtype", kind) == np.float32 for kind in kinds)
    return "float32" if narrow else "float64"


def require_numeric(X: Any) -> None:
    """Refuse text and dates, some of which NumPy would turn into numbers without a word."""
    for name, kind in X.dtypes.items() if is_frame(X) else [("X", X.dtype)]:
        values = getattr(getattr(kind, "categories", None), "dtype", kind)
        anything = isinstance(values, np.dtype) and values.kind == "O"  # such as Decimal objects
        if anything and is_frame(X) and not is_lazy(X):
            anything = not any(isinstance(cell, str) for cell in X[name])
        if values.kind not in "biuf" and not anything and "decimal" not in str(values):
            raise InputError(f"Column {name!r} holds {kind}, not numbers. Convert or drop it.")


def as_points(X: Any, weights: Any = None, labels: Any = None) -> DaskPoints:
    """`weights` has one number for each row of X, however either is partitioned.

    So have `labels`, which become the blocks' notes.
    """
    dtype = float_type(X)
    if not is_lazy(X):
        if weights is not None:
            weights = as_floats(dask.compute(weights, traverse=False)[0], "float64")
            _check_length(weights.shape, len(X), "sample_weight")
        points = DaskPoints([
            ArrayPiece(X[run], None if weights is None else weights[run], dtype, Origin.LENT)
            for run in _runs(X)
        ])  # fmt: skip
        lengths = [run.stop - run.start for run in _runs(X)]
    else:
        parts = _partitions(X if is_frame(X) else _in_blocks(X))
        lengths = [] if weights is None and labels is None else _lengths(parts)
        piece = partial(ArrayPiece, dtype=dtype, origin=Origin.COMPUTED)
        if weights is None:
            pieces = [tasks.task("rows", partial(piece, weights=None), part) for part in parts]
        else:
            pairs = zip(
                parts, _split_like(weights, lengths, "sample_weight", _weights), strict=True
            )
            pieces = [tasks.task("rows", piece, *pair) for pair in pairs]
        points = DaskPoints(pieces)
    if labels is None:
        return points
    notes = _split_like(labels, lengths, "labels")
    return points.noted(Groups([notes[index] for index in points.filled]))


def lazy_column(X: Any, points: DaskPoints, function: Callable[[Block], Array], name: str) -> Any:
    """An int32 for each row of the `points` of X, lazily and partitioned as X is."""
    import dask.array as da
    import dask.dataframe as dd

    blocks = zip(
        points.per_block(function).parts,
        np.diff(points.starts, append=points.survey.rows),
        strict=True,
    )
    column = da.concatenate([da.from_delayed(part, (int(n),), np.int32) for part, n in blocks])
    parts = _partitions(X if is_frame(X) else X.rechunk({1: -1}))
    column = column.rechunk((tuple(_lengths(parts)),))
    if not is_frame(X):
        return column
    series = partial(_as_series, name)
    pairs = zip(parts, _partitions(column), strict=True)
    divisions = X.divisions if len(parts) == X.npartitions else None
    like = series(X._meta, np.empty(0, np.int32))
    return dd.from_delayed([tasks.task(name, series, *pair) for pair in pairs], like, divisions)


def _as_series(name: str, part: Any, values: Array) -> Any:
    return _indexed(lambda _: values, name, part)


def reduce_columns(summarise: Callable[..., S], weights: Any, **columns: Any) -> S:
    """Merge `summarise(*columns, weights)` over runs of columns that may be partitioned apart."""
    first = next(iter(columns.values()))
    if is_lazy(first):
        lengths = _lengths(_partitions(first))
    else:
        lengths = [run.stop - run.start for run in _runs(np.empty((len(first), 0)))]
    parts = [_split_like(values, lengths, name) for name, values in columns.items()]
    if weights is not None:
        parts.append(_split_like(weights, lengths, "sample_weight", _weights))
    jobs = [tasks.task("columns", summarise, *run) for run in zip(*parts, strict=True)]
    summary: S = tasks.merge_results(jobs, "Counting")
    return summary


def map_rows(X: Any, function: Callable[[Array], Array], like: Array, name: str) -> Any:
    """`function` on each block of rows; lazily and with the same partitions for Dask input.

    `like` is its result for no rows. A Dask frame gives a series called `name`, or a
    frame with that prefix.
    """
    return map_frame(X, partial(on_floats, function, float_type(X)), like, name)


def map_frame(X: Any, function: Callable[[Any], Array], like: Array, name: str) -> Any:
    """As `map_rows`, but `function` gets each part of X as it is."""
    apply = partial(_unless_empty, function, like)
    if not is_lazy(X):
        parts = [tasks.task(name, partial(apply, part)) for part in _parts_in_memory(X)]
        return np.concatenate(tasks.compute(parts))
    if is_frame(X):
        indexed = partial(_indexed, apply, name)
        return X.map_partitions(indexed, meta=indexed(X._meta))
    whole_rows = X.rechunk({1: -1})
    chunks = (whole_rows.chunks[0], *((size,) for size in like.shape[1:]))
    dropped = [1] if like.ndim == 1 else []
    return whole_rows.map_blocks(apply, chunks=chunks, drop_axis=dropped, meta=like, token=name)


def map_to_pairs(X: Any, function: Callable[[Any], tuple[Array, Array]], name: str) -> Any:
    """A lazy Dask frame of `row`, counted over all of X, and `name`, any number to a row."""
    import dask.dataframe as dd

    pairs = partial(_pairs, function, name)
    if is_lazy(X):
        parts = _partitions(X if is_frame(X) else X.rechunk({1: -1}))
        # Counted now, since a lazy count would hold every partition in memory.
        lengths = _lengths(parts) if is_frame(X) or np.isnan(X.shape[0]) else X.chunks[0]
        starts = zip(accumulate(lengths, initial=0), parts, strict=False)
        frames = [tasks.task(name, partial(pairs, start), part) for start, part in starts]
    else:
        runs = zip(_runs(X), _parts_in_memory(X), strict=True)
        frames = [tasks.task(name, partial(pairs, run.start, part)) for run, part in runs]
    return dd.from_delayed(frames, meta=pairs(0, []))


def on_floats(function: Callable[[Array], Any], dtype: str, part: Any) -> Any:
    return function(as_floats(part, dtype))


def _pairs(function: Callable[[Any], Any], name: str, start: int, part: Any) -> Any:
    rows, values = function(part) if len(part) else np.empty((2, 0), np.int64)
    return pd.DataFrame({"row": start + rows, name: values.astype(np.int32)})


def _unless_empty(function: Callable[[Any], Array], like: Array, part: Any) -> Array:
    return function(part) if len(part) else like


def _parts_in_memory(X: Any) -> list[Any]:
    return [X.iloc[run] if is_frame(X) else X[run] for run in _runs(X)]


def _indexed(apply: Callable[[Any], Array], name: str, part: Any) -> Any:
    values = apply(part)
    if values.ndim == 1:
        return pd.Series(values, part.index, name=name)
    return pd.DataFrame(values, part.index).add_prefix(name)


def _runs(X: Any) -> list[slice]:
    rows, columns = X.shape
    count = block_count(rows, columns * np.dtype(float_type(X)).itemsize)
    return [slice(*ends) for ends in pairwise(rows * part // count for part in range(count + 1))]


def _in_blocks(X: Any) -> Any:
    """A Dask array with whole rows in each chunk, cut anew if its chunks are far off in size."""
    if not np.isnan(X.shape[0]):
        sizes = tuple(run.stop - run.start for run in _runs(X))
        if max(X.chunks[0]) > 1.5 * max(sizes) or len(X.chunks[0]) > 8 * len(sizes):
            return X.rechunk((sizes, -1))
    return X.rechunk({1: -1})


def _partitions(collection: Any) -> list[Delayed]:
    parts = collection.to_delayed()
    return parts if isinstance(parts, list) else list(parts.ravel())


def _lengths(parts: list[Delayed]) -> list[int]:
    return tasks.compute([tasks.task("length", len, part) for part in parts])


def _weights(values: Any) -> Array:
    return as_floats(values, "float64")


def _split_like(
    column: Any, lengths: list[int], name: str, convert: Callable[[Any], Array] = np.asarray
) -> list[Delayed]:
    # Dask may fuse the partitions of a frame and of one of its columns differently.
    import dask.array as da

    if np.ndim(column) != 1:
        raise InputError(f"{name} must have one dimension.")
    if is_lazy(column):
        parts = _partitions(column)
        pairs = zip([tasks.task(name, convert, p) for p in parts], _lengths(parts), strict=True)
        column = da.concatenate([da.from_delayed(p, (n,), object) for p, n in pairs])
    else:
        column = da.from_array(convert(column), chunks=-1, name=False)
    _check_length(column.shape, sum(lengths), name)
    return _partitions(column.rechunk((tuple(lengths),)))


def _check_length(shape: tuple[int, ...], rows: int, name: str) -> None:
    if shape != (rows,):
        raise InputError(f"{name} has shape {shape}, but there are {rows:,} rows.")
