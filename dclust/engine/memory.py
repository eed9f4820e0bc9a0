"""How much memory this process may spend on rows and on memos."""

import sys
import threading
import weakref
from contextlib import suppress
from pathlib import Path

import dask
import psutil
from dask.utils import parse_bytes

LIMIT_SETTING = "dclust.memory-limit"

ROWS_SHARE = 0.4
MEMO_SHARE = 0.55
"""Rows, then rows and memos together, may fill this much of the limit less the reserve.

Dask's workers start to spill at 60%, which thrashes on a cyclic scan.
"""

_RESERVE = 512 * 2**20
"""For the interpreter, the libraries and the blocks being worked on."""

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")

_lock = threading.RLock()
_claimed = 0


def configured_limit() -> int | None:
    """The user's limit for each process that holds rows, if one is set."""
    limit = dask.config.get(LIMIT_SETTING, None)
    return None if limit is None else parse_bytes(limit)


def detected_limit() -> int:
    limits = [psutil.virtual_memory().available + _claimed]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            limits.append(distributed.get_worker().memory_manager.memory_limit or limits[0])
    return int(min(limits))


class Claim:
    """Bytes that count as spent for as long as this object lives."""

    def __init__(self, size: int) -> None:
        self.size = size
        _spend(size)
        weakref.finalize(self, _spend, -size)


def _spend(size: int) -> None:
    global _claimed
    with _lock:
        _claimed += size


def claim(size: int, share: float, limit: int | None) -> Claim | None:
    """Claim `size` bytes, unless all claims together would pass `share` of the limit."""
    limit = limit or detected_limit()
    with _lock:
        room = share * max(limit - _RESERVE, limit / 8)
        return Claim(size) if _claimed + size <= room else None
