"""Rows that do not fit in memory, on local disk.

The file has no name. No other user can open it, and the system takes it back when
its last block is dropped or the process ends, however it ends.
"""

import errno
import mmap
import os
import pickle
import shutil
import tempfile
import threading
import weakref
from typing import IO, Any

import dask
import numpy as np

from dclust.kernels.buffers import Array

_KEEP_FREE = 2**30
"""Left on the disk for the labels and for other programs."""

_lock = threading.Lock()
_files: "weakref.WeakValueDictionary[str, _File]" = weakref.WeakValueDictionary()


def scratch_folder() -> str:
    """Dask's `temporary-directory`, else TMPDIR, else /var/tmp, since /tmp is often in memory."""
    chosen = dask.config.get("temporary-directory", None) or os.environ.get("TMPDIR")
    return chosen or ("/var/tmp" if os.access("/var/tmp", os.W_OK) else tempfile.gettempdir())


def free_bytes() -> int:
    return shutil.disk_usage(scratch_folder()).free - _KEEP_FREE


class _File:
    """One for each run and process, so that no limit on open files is met."""

    def __init__(self) -> None:
        self.handle: IO[bytes] = tempfile.TemporaryFile(dir=scratch_folder(), buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.handle.close)


class ScratchArray:
    """An array in the scratch file of `run`. Raises OSError if there is no room.

    It takes the place of a `reused` one if that is large enough.
    """

    _file: _File
    _offset: int
    _size: int

    def __init__(self, array: Array, run: str, reused: "ScratchArray | None" = None) -> None:
        self._shape, self._dtype, self._size = array.shape, array.dtype, array.nbytes
        with _lock:
            if reused and reused._size >= self._size:
                self._file, self._offset = reused._file, reused._offset
            elif free_bytes() < self._size:
                raise OSError(errno.ENOSPC, "the disk is nearly full", scratch_folder())
            else:
                self._file = _files[run] = _files.get(run) or _File()
                end = self._file.handle.seek(0, os.SEEK_END)
                self._offset = end + -end % mmap.ALLOCATIONGRANULARITY
            self._file.handle.seek(self._offset)
            rest = array.reshape(-1).view(np.uint8).data
            while rest:
                rest = rest[self._file.handle.write(rest) :]

    def mapped(self) -> Array:
        """The array, which counts as resident memory until the last reference to it goes."""
        number = self._file.handle.fileno()
        pages = mmap.mmap(number, self._size, access=mmap.ACCESS_READ, offset=self._offset)
        return np.frombuffer(pages, self._dtype).reshape(self._shape)


class ScratchValue:
    """Any value in the scratch file of `run`, pickled. Raises OSError if there is no room."""

    def __init__(self, value: Any, run: str) -> None:
        self._bytes = ScratchArray(np.frombuffer(pickle.dumps(value, protocol=5), np.uint8), run)

    def mapped(self) -> Any:
        return pickle.loads(self._bytes.mapped().data)
