"""Between Arrow and NumPy, without a copy where the layout allows."""

import numpy as np
import pyarrow as pa

from dclust.kernels.buffers import Array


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


def numbers(column: pa.Array) -> Array:
    """A column of numbers, with NaN for null."""
    kind = plain(column.type)
    column = column.dictionary_decode() if kind != column.type else column
    if pa.types.is_decimal(kind):
        # Through text, because Arrow's direct cast does not always give the nearest float.
        column = column.cast(pa.string()).cast(pa.float64())
    elif column.null_count or pa.types.is_boolean(kind):
        column = column.cast(pa.float64(), safe=False)
    if column.null_count:
        return np.asarray(column.to_numpy(zero_copy_only=False))
    return np.from_dlpack(column)


def arrow(values: Array) -> pa.Array:
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, values.size, [None, pa.py_buffer(values.ravel())])
