"""Regroup rows: each task sends parcels to numbered groups.

On a cluster they go through Dask's own shuffle, from worker to worker, each as one row of a frame,
so a parcel may hold anything. On threads they wait in memory or in scratch: Dask's shuffle would
there hold a gigabyte whatever the limit, and leave the rest in named files if it were killed.
"""

import pickle
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from dclust.engine import memory, tasks
from dclust.engine.kept import Kept
from dclust.engine.scratch import scratch_folder

_FEW_PAIRS = 16


def regrouped(senders: Sequence[Delayed], groups: int) -> list[Delayed]:
    """Each sender gives a dict from group to parcel. Each group gets a list, in senders' order."""
    if len(senders) * groups <= _FEW_PAIRS:
        return [tasks.task("receive", partial(_pick, group), *senders) for group in range(groups)]
    if not tasks.active_client():
        keep = partial(_keep_all, uuid.uuid4().hex, memory.configured_limit())
        sent = tasks.task("sent", _listed, *(tasks.task("send", keep, s) for s in senders))
        return [tasks.task("receive", partial(_fetch, group), sent) for group in range(groups)]
    import dask.dataframe as dd

    frames = [tasks.task("send", partial(_packed, n), sender) for n, sender in enumerate(senders)]
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_delayed(frames, meta=_packed(0, {0: None})[:0], verify_meta=False)
        parts = frame.set_index("group", divisions=list(range(groups + 1))).to_delayed()
    return [tasks.task("receive", _unpacked, part) for part in parts]


def _pick(group: int, *sent: Mapping[int, Any]) -> list[Any]:
    return [parcels[group] for parcels in sent if group in parcels]


def _kept(parcel: Any, run: str, limit: int | None) -> Kept:
    """In memory or in scratch; or if the disk has no room, in all the memory that can be spared."""
    arrays: list[pickle.PickleBuffer] = []
    size = len(pickle.dumps(parcel, protocol=5, buffer_callback=arrays.append))
    size += sum(memoryview(array).nbytes for array in arrays)
    with suppress(OSError):
        return Kept(parcel, size, memory.WAITING_SHARE, run, limit)
    try:
        return Kept(parcel, size, memory.MEMO_SHARE, run, limit)
    except OSError as error:
        raise OSError(
            f"The rows fit neither in memory nor in scratch under {scratch_folder()} "
            f"({error.strerror}). Point TMPDIR at a disk with room."
        ) from None


def _keep_all(run: str, limit: int | None, parcels: Mapping[int, Any]) -> dict[int, Kept]:
    return {group: _kept(parcel, run, limit) for group, parcel in parcels.items()}


def _listed(*sent: Any) -> list[Any]:
    return list(sent)


def _fetch(group: int, sent: list[Mapping[int, Kept]]) -> list[Any]:
    return [parcel.opened() for parcel in _pick(group, *sent)]


def _packed(sender: int, parcels: Mapping[int, Any]) -> Any:
    blobs = pd.Series(
        [pickle.dumps(parcel, protocol=5) for parcel in parcels.values()], dtype=object
    )
    return pd.DataFrame(
        {"group": np.array([*parcels], np.int64), "sender": sender, "parcel": blobs}
    )


def _unpacked(frame: Any) -> list[Any]:
    return list(map(pickle.loads, frame.sort_values("sender")["parcel"]))
