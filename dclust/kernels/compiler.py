"""Compile options, and what the target CPU offers."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen, config

from dclust.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")

LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
"""float32 values in a vector register."""

REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

ZERO = cast(int, np.int64(0))
"""For counters passed to a subroutine, which a literal 0 would make compile twice."""

# No fastmath: it would let the compiler reorder sums, and results would differ by CPU.
# No runtime: kernels allocate nothing, so they need no reference counts in their loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep it on disk."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    compiled._cache = KernelCache(function.__name__)
    return cast(Function, compiled)


def soft_kernel(function: Function) -> Function:
    """For soft assignments alone, which promise no last digits: its sums may be reordered."""
    return kernel(function, fastmath={"reassoc", "contract"})


def subroutine(function: Function) -> Function:
    """Compile a function that only kernels may call."""
    return cast(
        Function, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)
    )
