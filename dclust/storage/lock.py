"""One writer to a folder at a time."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dclust.errors import InputError
from dclust.storage.location import Location


@contextmanager
def locked(folder: Location, *, wait: bool = False) -> Iterator[None]:
    """Lock the folder itself, which leaves no file behind and ends with the process.

    Object stores and Windows have no such lock; there, writers must take turns.
    """
    if sys.platform == "win32" or not folder.is_local:
        yield
        return
    import fcntl

    handle = os.open(folder.path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise InputError(f"Another dclust run is writing to {folder}.") from None
        except OSError:
            pass  # NFS cannot lock a folder, so it is like an object store.
        yield
    finally:
        os.close(handle)
