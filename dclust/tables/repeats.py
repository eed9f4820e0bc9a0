"""Count the rows whose id has occurred before."""

from dataclasses import dataclass
from functools import partial
from itertools import pairwise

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
        if share == 1 and pa.types.is_integer(ids.type):  # these often come in order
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
        runs = sorted(self.runs, key=lambda run: run[0])
        if any(first[-1] >= second[0] for first, second in pairwise(runs)):
            runs = [np.concatenate(runs)]
            runs[0].sort()
        repeats = sum(np.count_nonzero(run[1:] == run[:-1]) for run in runs)
        return round(repeats / self.share) if repeats else 0


def seen_ids(table: Table, ids: Ids) -> SeenIds:
    """For a column that may yet become the id."""
    table.expect_rereading()
    see = partial(_seen_in, ids, compared_share(ids, table.rows))
    return merged(*tasks.map_in_shares("ids", see, table.spans(16)))


def _seen_in(ids: Ids, share: float, span: Span) -> SeenIds:
    return merged(*(SeenIds.of(run, share) for run in ids.runs(span, keep=True)))
