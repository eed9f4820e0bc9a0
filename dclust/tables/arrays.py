"""Between Arrow and NumPy, without a copy where the layout allows."""

import uuid
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from dclust.kernels.buffers import Array

BYTE_STRINGS = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
"""The types that `text_bytes` takes."""


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(plain(kind)) for test in tests)


def is_text(kind: pa.DataType) -> bool:
    return plain(kind) in (pa.string(), pa.large_string(), pa.string_view())


def is_date(kind: pa.DataType) -> bool:
    return bool(pa.types.is_date(kind) or pa.types.is_timestamp(kind))


def is_number_list(kind: pa.DataType) -> bool:
    tests = (pa.types.is_fixed_size_list, pa.types.is_list, pa.types.is_large_list)
    return any(test(kind) for test in tests) and is_number(kind.value_type)


def plain(kind: pa.DataType) -> pa.DataType:
    """The type of the values, where they are stored through a dictionary."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def is_nested(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(workable(kind)))


def workable(kind: pa.DataType) -> pa.DataType:
    """A type for the same values that Arrow can compare, sort and hash, as it cannot a UUID."""
    kind = plain(kind)
    if isinstance(kind, pa.BaseExtensionType):
        return workable(kind.storage_type)
    if pa.types.is_decimal32(kind) or pa.types.is_decimal64(kind):
        return pa.decimal128(kind.precision, kind.scale)
    return kind


def as_text(column: pa.Array) -> pa.Array:
    """Values of any type as people write them. Bytes that are not UTF-8 come as hex."""
    kind = workable(column.type)
    if kind == pa.binary(16):
        cells = column.cast(kind).to_pylist()
        return pa.array([cell and str(uuid.UUID(bytes=cell)) for cell in cells], pa.string())
    try:
        return column.cast(kind).cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.array(map(_spelled_out, column.to_pylist()), pa.string())


def _spelled_out(cell: object) -> str | None:
    if not isinstance(cell, bytes):
        return None if cell is None else str(cell)
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()


def numbers(column: pa.Array) -> Array:
    """A column of numbers, with NaN for null."""
    kind = plain(column.type)
    if kind != column.type:
        column = column.dictionary_decode()
    if pa.types.is_decimal(kind):
        if (quotients := _short_decimals(column)) is not None:
            return quotients
        # Through text, because Arrow's direct cast does not always give the nearest float.
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count or pa.types.is_boolean(kind):
        column = column.cast(pa.float64(), safe=False)
    if column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return np.from_dlpack(column)


def _short_decimals(column: pa.Array) -> Array | None:
    """Their digits over a power of ten, which is the nearest float if both are exact."""
    kind = column.type
    if not (pa.types.is_decimal128(workable(kind)) and 0 <= kind.scale <= 22):
        return None
    digits = column.cast(workable(kind)).view(pa.decimal128(kind.precision, 0))
    try:
        return numbers(digits.cast(pa.int64()).cast(pa.float64())) / float(10**kind.scale)
    except pa.ArrowInvalid:  # over 2^53
        return None


def coded(column: pa.Array) -> tuple[Array, pa.Array]:
    """A code for each cell, and the value of each code, which may be null or never occur."""
    if not pa.types.is_dictionary(column.type):
        cells = column if is_text(column.type) else as_text(column)
        column = cells.dictionary_encode()
    distinct = column.dictionary
    codes = column.indices.cast(pa.int32())
    if codes.null_count:
        codes = codes.fill_null(len(distinct))
        distinct = pa.concat_arrays([distinct, pa.nulls(1, distinct.type)])
    return np.from_dlpack(codes), distinct


def text_bytes(column: pa.Array) -> tuple[Array, Array]:
    """Of plain text or binary: where each cell starts and the last one ends, and the bytes."""
    is_large = column.type in (pa.large_string(), pa.large_binary())
    _, starts, data = column.buffers()
    if not len(column):
        return np.zeros(1, np.int64), np.empty(0, np.uint8)
    edges = np.frombuffer(starts, np.int64 if is_large else np.int32)[column.offset :]
    return edges[: len(column) + 1], np.frombuffer(data or b"", np.uint8)


def rows_between(
    start: int, stop: int, first: int, batch: pa.RecordBatch
) -> tuple[int, pa.RecordBatch]:
    """Those of rows start..stop that are in a batch from row `first`, and where they begin."""
    return max(first, start), batch.slice(0, stop - first).slice(max(0, start - first))


def among(values: Array, wanted: Sequence[float], kind: pa.DataType) -> Array:
    """Which values are `wanted`. They are compared as the `kind` that they were stored in."""
    with np.errstate(over="ignore"):
        return np.isin(values, np.array(wanted, np.float32 if kind == pa.float32() else np.float64))


def arrow(values: Array) -> pa.Array:
    """A flat Arrow array of numbers or booleans, row after row."""
    if values.dtype == bool:  # Arrow packs these eight to a byte
        return pa.array(values.ravel())
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values.ravel())])
