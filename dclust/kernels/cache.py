"""Compiled kernels on disk.

Numba's own cache fails at import when no folder is writable, lets two processes
pair one's index with the other's code, and misses a change to a callee in another
file. Here each entry is one file, named by all that it depends on and put in place
by a rename.
"""

import hashlib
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
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps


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


class KernelCache(NullCache):
    """The cache of one function. An entry that cannot be read or written is compiled again."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _path(self, signature: Any, context: Any) -> Path:
        key = repr((signature, context.codegen().magic_tuple()))
        return _folder() / f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:16]}"

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first load all its type registries, which only compiling needs.
        try:
            payload = pickle.loads(self._path(sig, target_context).read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
            return None
        return CompileResult._rebuild(target_context, *payload)

    def save_overload(self, sig: Any, cres: Any) -> None:
        path = self._path(sig, cres.target_context)
        draft = path.with_name(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_bytes(dumps(cres._reduce()))
            draft.replace(path)
