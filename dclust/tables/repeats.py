"""Count the rows whose id has occurred before."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine import tasks
from dclust.engine.summaries import merged
from dclust.kernels.buffers import Array
from dclust.tables.arrays import is_nested, numbers
from dclust.tables.keys import hashes
from dclust.tables.labels import Ids
from dclust.tables.table import Span, Table

MOST_COMPARED = 10_000_000
_SORTED_AT_ONCE = 2**18
_MARKED = 2**10


def compared_share(ids: Ids, rows: int) -> float:
    """All ids are compared up to `MOST_COMPARED` rows. Above, that many are sampled by hash."""
    if ids.column is None or is_nested(ids.type):
        return 0
    return min(1.0, MOST_COMPARED / rows)


@dataclass(frozen=True)
class SeenIds:
    """A `share` of the ids as 64 bits each, in sorted runs, and how many rows have no id."""

    share: float
    runs: list[Array]
    lacking: int

    @classmethod
    def of(cls, ids: pa.ChunkedArray, share: float) -> "SeenIds":
        if not share:
            return cls(share, [], lacking=0)
        present = ids.drop_null()
        if share == 1 and pa.types.is_integer(ids.type):
            keys = numbers(present.combine_chunks()).astype(np.uint64)
        else:
            keys = hashes(present)
        if share < 1:
            keys = keys[keys < share * 2**64]
        keys.sort()
        lacking = pc.sum(pc.is_null(ids, nan_is_null=True)).as_py() or 0
        return cls(share, [keys] if len(keys) else [], lacking)

    def merge(self, other: "SeenIds") -> "SeenIds":
        return SeenIds(self.share, self.runs + other.runs, self.lacking + other.lacking)

    def repeats(self) -> int:
        """How many rows have the id of an earlier one."""
        if not self.runs:
            return 0
        marks = np.unique(np.concatenate([run[::_MARKED] for run in self.runs]))
        borders = marks[:: _SORTED_AT_ONCE // _MARKED]
        parts = [np.split(run, np.searchsorted(run, borders)) for run in self.runs]
        with ThreadPoolExecutor(tasks.local_threads()) as pool:
            repeats = sum(pool.map(_repeats_among, zip(*parts, strict=True)))
        return round(repeats / self.share)


def _repeats_among(parts: Sequence[Array]) -> int:
    keys = np.concatenate(parts)
    keys.sort()
    return int(np.count_nonzero(keys[1:] == keys[:-1]))


def seen_ids(table: Table, ids: Ids) -> SeenIds:
    """For a column that may yet become the id."""
    table.expect_rereading()
    see = partial(_seen_in, ids, compared_share(ids, table.rows))
    return merged(*tasks.map_in_shares("ids", see, table.spans(16)))


def _seen_in(ids: Ids, share: float, span: Span) -> SeenIds:
    return merged(*(SeenIds.of(run, share) for run in ids.runs(span, keep=True)))
