"""Users' arrays, frames and sparse matrices, as the rows that the engine holds."""

from typing import Any

import dask
import numpy as np
import pandas as pd
import pyarrow as pa

from dclust.errors import InputError
from dclust.kernels.buffers import Array, frozen
from dclust.kernels.packed_rows import NARROW_TYPES, PackedRows
from dclust.kernels.sparse_rows import SparseRows
from dclust.limits import MOST_SPARSE_COLUMNS


def as_floats(values: Any, dtype: str) -> Array:
    """An array or pandas object as kernels take it. Nulls and masked values become NaN."""
    if is_sparse_matrix(values):
        return as_sparse_rows(values).astype(dtype)  # type: ignore[return-value]
    if isinstance(values, pd.DataFrame | pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        values = values.to_numpy(dtype, na_value=np.nan)
    elif np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    return frozen(values, dtype)


def is_arrow_frame(X: Any) -> bool:
    """Whether it is a frame of Arrow or Polars, or another that is neither pandas nor Dask."""
    is_one_column = hasattr(type(X), "dtype") or hasattr(type(X), "type")
    if is_one_column or isinstance(X, pd.DataFrame) or dask.is_dask_collection(X):
        return False
    return hasattr(type(X), "__arrow_c_stream__") or type(X).__name__ == "LazyFrame"


def as_arrow_table(frame: Any) -> pa.Table:
    return pa.table(frame.collect() if type(frame).__name__ == "LazyFrame" else frame)


def as_pandas(X: Any) -> Any:
    """If it is another kind of frame in memory. Anything else stays as it is."""
    return as_arrow_table(X).to_pandas() if is_arrow_frame(X) else X


def as_held(rows: Any, dtype: str) -> Any:
    """As `as_floats`, but an array of a narrow type stays as it is."""
    if isinstance(rows, PackedRows):
        return rows
    if type(rows) in (np.ndarray, np.memmap) and rows.dtype in NARROW_TYPES:
        return PackedRows(rows)
    return as_floats(rows, dtype)


def is_sparse_matrix(X: Any) -> bool:
    """Whether it is one of SciPy's, or ours. Asking SciPy would import it."""
    return isinstance(X, SparseRows) or hasattr(type(X), "tocsr")


def as_sparse_rows(X: Any) -> SparseRows:
    """The matrix is left as it is. Entries that repeat a cell add up, as in SciPy."""
    if isinstance(X, SparseRows):
        return X
    if X.ndim != 2 or X.dtype.kind not in "biuf":
        raise InputError(f"X must be rows by columns of numbers, not {X.shape} of {X.dtype}.")
    if X.shape[1] > MOST_SPARSE_COLUMNS:
        raise InputError(f"X has {X.shape[1]:,} columns; the limit is {MOST_SPARSE_COLUMNS:,}.")
    matrix = X.tocsr()
    # A matrix of its own, since SciPy remembers that one was in order after it has been edited.
    try:
        matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), X.shape)
        matrix.check_format()
    except ValueError as error:
        raise InputError(f"X is a damaged sparse matrix: {error}.") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseRows(matrix.indptr, matrix.indices, matrix.data, X.shape[1]).without_zeros()


def as_scipy(rows: Array) -> Any:
    """A sparse array that the user may change."""
    from scipy.sparse import csr_array

    sparse = SparseRows.of(rows)
    return csr_array((sparse.values, sparse.columns, sparse.starts), sparse.shape, copy=True)
