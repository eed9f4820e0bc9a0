"""Compiled kernels on disk.

Numba's own cache fails at import when no folder is writable, lets two processes
pair one's index with the other's code, and misses a change to a callee in another
file. Here each entry is one file, named by all that it depends on and put in place
by a rename.

This takes private parts of Numba. Where a release has changed them, kernels are
compiled in every run, which is slower and gives the same results.
"""

import hashlib
import inspect
import logging
import os
import pickle
import sys
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np


@cache
def _folder() -> Path:
    versions = (sys.version, numba.__version__, llvmlite.__version__, np.__version__)
    digest = hashlib.sha256(repr(versions).encode())
    for source in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(source.read_bytes())
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user, "dclust", digest.hexdigest()[:16])


@cache
def _announce() -> None:
    logging.getLogger("dclust").warning(
        "Compiling kernels for this CPU. It takes a few seconds; they are kept in %s.", _folder()
    )


@cache
def _tell_of_no_cache() -> None:
    logging.getLogger("dclust").warning(
        "Compiled kernels cannot be kept with Numba %s, so every run compiles them. "
        "Upgrade dclust, or install the Numba that it was released with.",
        numba.__version__,
    )


_CHANGED = (ImportError, AttributeError, TypeError, ValueError)
"""What a private part raises once it has moved, or takes or gives something else."""


def keep_on_disk(dispatcher: Any) -> None:
    """Give a compiled function a `KernelCache`, if this Numba has a place for it."""
    own = getattr(dispatcher, "_cache", None)
    its_class: Any = type(own)
    if _is_interface_known(its_class):
        dispatcher._cache = KernelCache(dispatcher.__name__, own)
    else:
        _tell_of_no_cache()


@cache
def _is_interface_known(numbas: Any) -> bool:
    """Whether Numba will call our two methods as we expect."""
    for name in ("load_overload", "save_overload"):
        theirs = getattr(numbas, name, None)
        expected = inspect.signature(getattr(KernelCache, name)).parameters
        if theirs is None or len(inspect.signature(theirs).parameters) != len(expected):
            return False
    return True


class KernelCache:
    """The cache of one function. An entry that cannot be read or written is compiled again.

    Whatever else Numba asks of a cache goes to its `own`, which keeps nothing.
    """

    def __init__(self, name: str, own: Any) -> None:
        self._name = name
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first load all its type registries, which only compiling needs.
        try:
            from numba.core.compiler import CompileResult

            payload = pickle.loads(self._path(signature, context).read_bytes())
            return CompileResult._rebuild(context, *payload)
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
        except _CHANGED:
            _tell_of_no_cache()
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            from numba.core.serialize import dumps

            path = self._path(signature, compiled.target_context)
            payload = dumps(compiled._reduce())
        except _CHANGED:
            _tell_of_no_cache()
            return
        draft = path.with_name(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(payload)
            draft.replace(path)

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((signature, context.codegen().magic_tuple()))
        return _folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"
