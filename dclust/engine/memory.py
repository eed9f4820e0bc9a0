"""How much memory this process may spend on rows and on memos."""

import sys
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

import dask
import psutil
from dask.utils import parse_bytes

LIMIT_SETTING = "dclust.memory-limit"

WAITING_SHARE = 0.15
ROWS_SHARE = 0.4
MEMO_SHARE = 0.55
"""How much of the limit, less the reserve, all claims together may fill.

The first is for what can wait in scratch at little cost: decoded columns and a shuffle's parcels.

Dask's workers start to spill at 60%, which thrashes on a cyclic scan.
"""

_RESERVE = 512 * 2**20
"""For the interpreter, the libraries and the blocks being worked on."""

_TRIFLE = 2**22
"""So much may be claimed in all without asking the system, which takes longer than a small pass."""

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

_lock = threading.RLock()
_claimed = 0


def configured_limit() -> int | None:
    """The user's limit for each process that holds rows, if one is set."""
    limit = dask.config.get(LIMIT_SETTING, None)
    return None if limit is None else parse_bytes(limit)


def detected_limit() -> int:
    limits = [psutil.virtual_memory().available + _claimed]
    if allowed := cgroup_limit():
        limits.append(allowed)
    if distributed := sys.modules.get("distributed"):
        with suppress(ValueError):
            limits.append(distributed.get_worker().memory_manager.memory_limit or limits[0])
    return int(min(limits))


@cache
def cgroup_limit() -> int | None:
    """What a container, systemd or Slurm allows: the least of this process's cgroup and above."""
    limits = []
    for file in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # it is absent, or says "max"
            limits.append(int(file.read_text()))
    return min(limits, default=None)


def _cgroup_limit_files() -> Iterator[Path]:
    """In a container the root is the process's own group, whatever path the kernel gives."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        for folder in (group, *group.parents):
            if not controllers:  # version 2, where a process is throttled hard above `high`
                yield _CGROUP_ROOT / folder / "memory.max"
                yield _CGROUP_ROOT / folder / "memory.high"
            elif "memory" in controllers.split(","):
                yield _CGROUP_ROOT / "memory" / folder / "memory.limit_in_bytes"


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
    if _claimed + size < _TRIFLE and not limit:
        return Claim(size)
    limit = limit or detected_limit()
    with _lock:
        room = share * max(limit - _RESERVE, limit / 8)
        return Claim(size) if _claimed + size <= room else None
