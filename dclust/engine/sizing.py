"""How many blocks to cut a table into."""

from dclust.engine.memory import cgroup_limit, configured_limit
from dclust.engine.tasks import thread_count

_MOST_BYTES = 64 * 2**20
_LEAST_BYTES = 256 * 2**10
_MOST_ROWS = 2**19
"""A pass keeps a few float64 values for each row, which outweigh narrow rows."""
_STRETCH = 4
"""A block may be this many times as large, if that spares decoding a row group twice."""
_GROUP_ROWS = 1_000_000


def block_count(rows: int, row_bytes: int) -> int:
    """As few as keep blocks small and, where rows allow, as many for every thread."""
    needed = max(-(-rows * row_bytes // _most_bytes(_MOST_BYTES)), -(-rows // _MOST_ROWS))
    threads = thread_count()
    even = threads * -(-needed // threads)
    return max(1, min(even, rows, max(needed, rows * row_bytes // _LEAST_BYTES)))


def most_uncut(rows: int, row_bytes: int) -> int:
    """The rows that a block may have, if cutting it means reading some of them twice."""
    fitting = _most_bytes(_STRETCH * _MOST_BYTES) // max(row_bytes, _MOST_BYTES // _MOST_ROWS)
    return min(fitting, rows // (2 * thread_count()))


def group_count(rows: int, row_bytes: int) -> int:
    """For a shuffle, whose parcels grow with the square of this. The cores do not change it."""
    return max(1, -(-rows // _GROUP_ROWS), -(-rows * row_bytes // _most_bytes(2 * _MOST_BYTES)))


def _most_bytes(without_limit: int) -> int:
    limit = configured_limit() or cgroup_limit()
    return min(without_limit, max(limit // 32, _LEAST_BYTES)) if limit else without_limit
