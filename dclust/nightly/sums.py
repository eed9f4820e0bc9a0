"""Order lines, summed by customer.

Money is summed as whole units and millionths, which is exact, so no split changes a total and an
order that is returned in full comes to 0.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from dclust.kernels.buffers import Array
from dclust.kernels.by_key import greatest_by_code, numbered, total_by_code

ID = "id"
NO_DAY = np.iinfo(np.int32).min
"""The last day of one who has never bought."""
_MILLION = 1e6
_ODD = np.uint64(0x9E3779B97F4A7C15)
_ADDED = ("frequency", "lines", "whole", "millionths")


def by_customer(lines: pa.Table) -> pa.Table:
    """A row for each id, with its last `day` and `_ADDED`. Only an order over 0 counts."""
    buyers, ids = _coded(lines[ID])
    amounts = np.asarray(lines["amount"])
    orders, firsts = numbered(np.asarray(lines["order"]) + buyers.astype(np.uint64) * _ODD)
    count = len(firsts)
    sums = {name: total_by_code(part, orders, count) for name, part in exact(amounts).items()}
    # A return under an order's own number must not make the order look more recent.
    days = np.where(amounts > 0, np.asarray(lines["day"]), NO_DAY)
    is_purchase = money(sums) > 0
    by_order = {
        "day": np.where(is_purchase, greatest_by_code(days, orders, count), NO_DAY),
        "frequency": is_purchase,
        "lines": total_by_code(np.ones(len(lines)), orders, count),
        **sums,
    }
    return _summed(by_order, buyers[firsts], ids)


def joined(parts: list[pa.Table]) -> pa.Table:
    """From `by_customer` of several sets of whole orders, that of them all."""
    rows = pa.concat_tables(parts)
    return _summed(rows, *_coded(rows[ID]))


def exact(amounts: Array) -> dict[str, Array]:
    whole = np.rint(amounts)
    return {"whole": whole, "millionths": np.rint((amounts - whole) * _MILLION)}


def money(sums: Any) -> Array:
    return (np.asarray(sums["whole"]) * _MILLION + np.asarray(sums["millionths"])) / _MILLION


def _coded(ids: pa.ChunkedArray) -> tuple[Array, pa.Array]:
    coded = ids.dictionary_encode()  # whose chunks share one dictionary
    return np.concatenate([chunk.indices for chunk in coded.chunks]), coded.chunks[-1].dictionary


def _summed(columns: Any, buyers: Array, ids: pa.Array) -> pa.Table:
    last_days = greatest_by_code(np.asarray(columns["day"]), buyers, len(ids))
    totals = {name: total_by_code(np.asarray(columns[name]), buyers, len(ids)) for name in _ADDED}
    return pa.table({ID: ids, "day": last_days, **totals})
