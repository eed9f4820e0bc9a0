"""Arrays in the form that kernels take."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

_CACHE_LINE = 64


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """An uninitialised array that starts on a cache line and shares none with another."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + 2 * _CACHE_LINE, np.uint8)
    skip = -raw.__array_interface__["data"][0] % _CACHE_LINE
    return np.ndarray(shape, dtype, raw, skip)


def frozen(array: Array, dtype: DTypeLike | None = None) -> Array:
    """A read-only, row-major view, so that a kernel compiles once for all inputs."""
    view = np.asarray(array, dtype, order="C")
    view = view.view() if view.flags.aligned else view.copy()
    view.flags.writeable = False
    return view


def weight_column(weights: Array | None) -> Array:
    """Weights as one column, which is empty when every row weighs 1."""
    return frozen(np.empty(0) if weights is None else weights, np.float64).reshape(-1, 1)
