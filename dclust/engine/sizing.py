"""How many blocks to cut a table into."""

from dclust.engine.memory import configured_limit
from dclust.engine.tasks import thread_count

_MOST_BYTES = 64 * 2**20
_LEAST_BYTES = 256 * 2**10
_MOST_ROWS = 2**19
"""A pass keeps a few float64 values for each row, which outweigh narrow rows."""


def block_count(rows: int, row_bytes: int) -> int:
    """As few as keep blocks small and, where rows allow, as many for every thread."""
    limit = configured_limit()
    most_bytes = min(_MOST_BYTES, max(limit // 32, _LEAST_BYTES)) if limit else _MOST_BYTES
    needed = max(-(-rows * row_bytes // most_bytes), -(-rows // _MOST_ROWS))
    threads = thread_count()
    even = threads * -(-needed // threads)
    return max(1, min(even, rows, max(needed, rows * row_bytes // _LEAST_BYTES)))
