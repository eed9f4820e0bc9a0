"""Compile options, and what the target CPU offers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import codegen, config
from numba.core.compiler_lock import global_compiler_lock

from dclust.kernels.cache import keep_on_disk

Function = TypeVar("Function", bound=Callable[..., Any])

_FEATURES = (
    codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
).split(",")

LANES = 16 if "+avx512f" in _FEATURES else 8 if "+avx" in _FEATURES else 4
"""float32 values in a vector register."""

REGISTERS = 32 if "+avx512f" in _FEATURES or "+neon" in _FEATURES else 16

HAS_BYTE_PRODUCTS = ("+avx512vnni" if LANES == 16 else "+avxvnni") in _FEATURES
"""Whether one instruction adds up products of int8 (VNNI)."""

ZERO = cast(int, np.int64(0))
"""For counters passed to a subroutine, which a literal 0 would make compile twice."""

# No fastmath: it would let the compiler reorder sums, and results would differ by CPU.
# No runtime: kernels allocate nothing, so they need no reference counts in their loops.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that Python calls, and keep it on disk."""
    compiled = numba.njit(**_OPTIONS, **options)(function)
    keep_on_disk(compiled)
    compiled.compile = partial(_compile_apart, compiled.compile)
    return cast(Function, compiled)


def _compile_apart(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Load or compile a kernel on a thread of its own, while the task that needs it waits.

    Numba imports some 200 modules when it first compiles. Its lock lets one thread at a time do
    that, and tasks import nothing, so no two imports meet. Importing them all at the start would
    add 0.3 s to every run, though most runs compile nothing.
    """
    if global_compiler_lock.is_locked():  # by this thread: one kernel calls another
        return compile_for(signature)
    with ThreadPoolExecutor(1, "dclust-compiler") as pool:
        return pool.submit(compile_for, signature).result()


def soft_kernel(function: Function) -> Function:
    """For soft assignments alone, which promise no last digits: its sums may be reordered."""
    return kernel(function, fastmath={"reassoc", "contract"})


def subroutine(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels may call."""
    compiled = numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS, **options)
    return cast(Function, compiled(function))


def reordering_subroutine(function: Function) -> Function:
    """For the terms of a bound that allows for any order of adding: its sums may be reordered."""
    return subroutine(function, fastmath={"reassoc"})
