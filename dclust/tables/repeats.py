"""Count the rows whose id has occurred before."""

from functools import partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.engine.tasks import map_in_shares
from dclust.kernels.buffers import Array
from dclust.tables.arrays import is_nested, numbers, workable
from dclust.tables.keys import hashes
from dclust.tables.labels import Ids
from dclust.tables.table import Span, Table

MOST_COMPARED = 10_000_000


def repeated_ids(table: Table, ids: Ids) -> int:
    """How many rows have the id of an earlier one.

    Exact up to `MOST_COMPARED` rows. Above, that many ids are sampled by hash, and scaled up.
    """
    if ids.column is None or is_nested(ids.type):
        return 0
    spans = table.spans(16)
    if pa.types.is_integer(ids.type) and _always_rise(ids, spans):
        return 0
    share = min(1.0, MOST_COMPARED / table.rows)
    hashed = np.concatenate(map_in_shares("ids", partial(_sampled_hashes, ids, share), spans))
    hashed.sort()
    repeats = int((hashed[1:] == hashed[:-1]).sum())
    return round(repeats / share)


def names_every_row(table: Table, ids: Ids) -> bool:
    """Whether no id is missing and none repeats."""
    lacking = map_in_shares("ids", partial(_lacks_an_id, ids), table.spans(16))
    return not any(lacking) and not repeated_ids(table, ids)


def _lacks_an_id(ids: Ids, span: Span) -> bool:
    return bool(pc.any(pc.is_null(ids.read(span), nan_is_null=True)).as_py())


def _always_rise(ids: Ids, spans: list[Span]) -> bool:
    ends = map_in_shares("order", partial(_ends_if_rising, ids), spans)
    return all(ends) and all(last < first for (_, last), (first, _) in pairwise(ends))


def _ends_if_rising(ids: Ids, span: Span) -> tuple[int, ...]:
    """A span's first and last id if each is above the one before, and else nothing."""
    column = ids.read(span).combine_chunks()
    values = numbers(column)
    rising = not column.null_count and (values[1:] > values[:-1]).all()
    return (int(values[0]), int(values[-1])) if rising else ()


def _sampled_hashes(ids: Ids, share: float, span: Span) -> Array:
    hashed = hashes(ids.read(span).cast(workable(ids.type)).drop_null(), repeats=False)
    return hashed if share == 1 else hashed[hashed < share * 2**64]
