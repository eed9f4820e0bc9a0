"""NumPy, pandas and Dask collections as `Points`, with the columns that go with their rows."""

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dclust.engine import tasks
from dclust.engine.alignment import WEIGHTS, Part, aligned, in_memory, is_lazy
from dclust.engine.blocks import ArrayPiece, Labels, Origin
from dclust.engine.conversion import as_floats, is_sparse_matrix
from dclust.engine.dask_points import DaskPoints
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.engine.sizing import block_count
from dclust.engine.summaries import S
from dclust.errors import InputError
from dclust.kernels.packed_rows import NARROW_TYPES
from dclust.kernels.sparse_rows import SparseRows, are_best_sparse

_LABELS = "labels"
_SMALL_VALUES = 2**17


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def is_sparse_input(X: Any) -> bool:
    """Whether it is a sparse matrix, or a Dask array of them."""
    return is_sparse_matrix(X._meta if is_lazy(X) else X)


def float_type(X: Any) -> str:
    """float32 if every column is, or X is an array of a narrower type; else float64."""
    if not is_frame(X) and X.dtype in NARROW_TYPES:
        return "float32"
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
    """`weights` and `labels` go with the rows of X."""
    given = {WEIGHTS: weights, _LABELS: labels}
    columns = {name: column for name, column in given.items() if column is not None}
    if not is_lazy(X):
        parts = _parts_in_memory(X, columns)
        return DaskPoints([_piece(float_type(X), Origin.LENT, part) for part in parts])
    piece = partial(_piece, float_type(X), Origin.COMPUTED)
    lazy_parts = aligned(X if is_frame(X) else _in_blocks(X), columns)
    return DaskPoints([tasks.task("rows", piece, part) for part in lazy_parts])


def is_small(X: Any) -> bool:
    """Whether it is in memory, and quicker to work on here than to hand to Dask."""
    return (
        isinstance(X, np.ndarray | SparseRows) or not is_lazy(X)
    ) and 0 < X.size <= _SMALL_VALUES


def points_for(X: Any, weights: Any = None, k: int = 1) -> Points:
    """As `as_points`, but rows that are few stay in this thread. `k` is as for `LocalPoints`."""
    if not is_small(X):
        return as_points(X, weights)
    if weights is not None:
        weights = as_floats(in_memory(WEIGHTS, weights, len(X)), "float64")
    points = LocalPoints(as_floats(X, float_type(X)), weights, k, derived=False)
    points.survey.require_weight()
    return points


def reduce_columns(summarise: Callable[..., S], weights: Any, **columns: Any) -> S:
    """Merge `summarise(*columns, weights)` over runs of rows."""
    if weights is not None:
        columns[WEIGHTS] = weights
    of_part = partial(_summarise, summarise, list(columns))
    if lazy := [column for column in columns.values() if is_lazy(column)]:
        jobs = [tasks.task("columns", of_part, part) for part in aligned(lazy[0], columns)]
    else:
        rows = np.empty((len(next(iter(columns.values()))), 0))
        parts = _parts_in_memory(rows, columns)
        jobs = [tasks.task("columns", partial(of_part, part)) for part in parts]
    summary: S = tasks.merge_results(jobs, "Counting")
    return summary


def runs_of(X: Any) -> list[slice]:
    rows, columns = X.shape
    row_bytes = columns * np.dtype(float_type(X)).itemsize
    # Other sparse rows may be unpacked for a task, so their blocks are as small as dense ones.
    if isinstance(X, SparseRows) and are_best_sparse(X.size, rows, columns):
        row_bytes = X.nbytes // rows
    count = block_count(rows, row_bytes)
    return [slice(*ends) for ends in pairwise(rows * part // count for part in range(count + 1))]


def _in_blocks(X: Any) -> Any:
    """A Dask array with whole rows in each chunk, cut anew if its chunks are far off in size."""
    if not np.isnan(X.shape[0]) and not is_sparse_input(X):
        sizes = tuple(run.stop - run.start for run in runs_of(X))
        if max(X.chunks[0]) > 1.5 * max(sizes) or len(X.chunks[0]) > 8 * len(sizes):
            return X.rechunk((sizes, -1))
    return X.rechunk({1: -1})


def _parts_in_memory(X: Any, columns: Mapping[str, Any]) -> list[Part]:
    whole = {name: in_memory(name, column, len(X)) for name, column in columns.items()}
    return [Part(X[run], {name: whole[name][run] for name in whole}) for run in runs_of(X)]


def _piece(dtype: str, origin: Origin, part: Part) -> ArrayPiece:
    labels = Labels(part.columns[_LABELS]) if _LABELS in part.columns else None
    return ArrayPiece(part.rows, part.columns.get(WEIGHTS), dtype, origin, labels)


def _summarise(summarise: Callable[..., S], names: list[str], part: Part) -> S:
    return summarise(*(part.columns[name] for name in names))
