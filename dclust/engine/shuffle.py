"""Regroup rows: each task sends parcels to numbered groups, through Dask's own shuffle.

On a cluster that goes from worker to worker, and on threads through local scratch. A parcel is
one row of the frame that is shuffled, so it may hold anything, at no cost for each of its rows.
"""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import dask
import numpy as np
from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.scratch import scratch_folder
from dclust.kernels.buffers import Array

_FEW_PAIRS = 16


def regrouped(senders: Sequence[Delayed], groups: int) -> list[Delayed]:
    """Each sender gives a dict from group to parcel. Each group gets a list, in senders' order."""
    if len(senders) * groups <= _FEW_PAIRS:
        return [tasks.task("receive", partial(_pick, group), *senders) for group in range(groups)]
    import dask.dataframe as dd

    frames = [tasks.task("send", partial(_packed, n), sender) for n, sender in enumerate(senders)]
    settings = {"dataframe.convert-string": False, "temporary-directory": scratch_folder()}
    with dask.config.set(settings):
        frame = dd.from_delayed(frames, meta=_packed(0, {0: None})[:0], verify_meta=False)
        parts = frame.set_index("group", divisions=list(range(groups + 1))).to_delayed()
    return [tasks.task("receive", _unpacked, part) for part in parts]


def by_group(groups: Array) -> Iterator[tuple[int, Array]]:
    """Each group that occurs, with the indices of its rows."""
    order = np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0))), kind="stable")
    for group, members in enumerate(np.split(order, np.cumsum(np.bincount(groups))[:-1])):
        if len(members):
            yield group, members


def _pick(group: int, *sent: Mapping[int, Any]) -> list[Any]:
    return [parcels[group] for parcels in sent if group in parcels]


def _packed(sender: int, parcels: Mapping[int, Any]) -> Any:
    import pandas as pd

    blobs = pd.Series(
        [pickle.dumps(parcel, protocol=5) for parcel in parcels.values()], dtype=object
    )
    return pd.DataFrame(
        {"group": np.array([*parcels], np.int64), "sender": sender, "parcel": blobs}
    )


def _unpacked(frame: Any) -> list[Any]:
    return list(map(pickle.loads, frame.sort_values("sender")["parcel"]))
