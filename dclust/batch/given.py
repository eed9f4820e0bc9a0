"""What `fit`, `predict` and `evaluate` were given to read: paths, or a frame of any kind."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from dask.delayed import Delayed

from dclust.engine import tasks
from dclust.engine.alignment import is_dask_frame, lengths_of, partitions
from dclust.engine.cluster import require_shared
from dclust.engine.outputs import partitioned_like
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.results import folder
from dclust.results.label_files import LabelFiles
from dclust.results.summaries import Source
from dclust.storage.checkpoint import signature_of
from dclust.storage.commit import Stage
from dclust.storage.location import Location
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.sources.frame import as_table, is_in_memory

_FILE_ROWS = 2**19
_GROUP_ROWS = 2**17


class Given:
    """An input, given as `paths`; its labels come back as pandas. Subclasses are of frames."""

    def __init__(self, paths: Sequence[Location] = ()) -> None:
        self.paths = paths

    @property
    def needs_scratch(self) -> bool:
        return False

    def snapshot(self, scratch: Location) -> Snapshot:
        """`scratch` is a folder that need not exist yet, for files that the workers can read."""
        return snapshot_of(self.paths)

    @contextmanager
    def staged(self, out: Location) -> Iterator[tuple[Snapshot, Stage]]:
        """Its snapshot, and the start of a result in `out`."""
        early = None if self.needs_scratch else self.snapshot(out)
        if early:
            folder.require_beside(early, out)
        with folder.result_in(out) as stage:
            yield early or self.snapshot(stage.hidden / "frame"), stage

    def source(self, snapshot: Snapshot, options: dict[str, Any]) -> Source:
        signature = signature_of(snapshot.versions) if self.paths else None
        inputs = [str(path) for path in self.paths]
        return Source(inputs=inputs, input_signature=signature, options=options)

    def labels(self, files: LabelFiles, rows: Array | None) -> Any:
        """In the caller's kind of frame. If only some were labelled, `rows` are their positions."""
        return _as_pandas(files.read())


class _InMemory(Given):
    """Other processes get it as files, since a task would carry all of it along.

    It has one snapshot only, and then lets go of the frame, which a result must not keep alive.
    """

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self._frame = frame
        self._library = type(frame).__module__.partition(".")[0]
        self._index = frame.index if isinstance(frame, pd.DataFrame) else None

    @property
    def needs_scratch(self) -> bool:
        return not tasks.shares_memory()

    def snapshot(self, scratch: Location) -> Snapshot:
        frame, self._frame = self._frame, None
        if not self.needs_scratch:
            return snapshot_of([frame])
        table = as_table(frame)
        starts = range(0, max(1, len(table)), _FILE_ROWS)
        for file, start in zip(_files_in(scratch, len(starts)), starts, strict=True):
            _write(file, table.slice(start, _FILE_ROWS))
        return snapshot_of([scratch])

    def labels(self, files: LabelFiles, rows: Array | None) -> Any:
        table = files.read()
        if self._index is not None:
            return _on_index(table, self._index, rows)
        return sys.modules["polars"].from_arrow(table) if self._library == "polars" else table


class _DaskFrame(Given):
    """It is computed once, into files. So its rows keep one order, and any number fit."""

    def __init__(self, frame: Any) -> None:
        super().__init__()
        self._frame = frame
        self._indexes: list[Delayed] = []

    @property
    def needs_scratch(self) -> bool:
        return True

    def snapshot(self, scratch: Location) -> Snapshot:
        parts = partitions(self._frame)
        pairs = zip(_files_in(scratch, len(parts)), parts, strict=True)
        writes = [tasks.task("frame", partial(_write, file), part) for file, part in pairs]
        indexes = [tasks.task("index", _index_of, part) for part in parts]
        self._indexes = tasks.persist([*writes, *indexes], "Computing")[len(parts) :]
        return snapshot_of([scratch])

    def labels(self, files: LabelFiles, rows: Array | None) -> Any:
        edges = list(accumulate(lengths_of(self._indexes), initial=0))
        cuts = edges if rows is None else np.searchsorted(rows, edges).tolist()
        parts = []
        for index, first, (start, stop) in zip(self._indexes, edges, pairwise(cuts), strict=False):
            own = None if rows is None else rows[start:stop] - first
            read = partial(_read_part, files, start, stop, own)
            parts.append(tasks.task("labels", read, index))
        meta = _on_index(files.read(0, 0), self._frame._meta.index, None)
        # Computed now, since the files may be temporary.
        return partitioned_like(self._frame, tasks.persist(parts), meta)


def given(inputs: Any) -> Given:
    if is_dask_frame(inputs) and hasattr(inputs, "columns") and inputs.ndim == 2:
        return _DaskFrame(inputs)
    if is_in_memory(inputs):
        return _InMemory(inputs)
    is_one = isinstance(inputs, str | os.PathLike) or hasattr(inputs, "dtype")
    paths = list(inputs) if isinstance(inputs, Iterable) and not is_one else [inputs]
    if not all(isinstance(each, str | os.PathLike | Location) for each in paths):
        raise InputError(
            "Give the paths of files, or one frame of pandas, Polars, Arrow or Dask. For an array, "
            "use dclust.KMeans."
        )
    return Given([Location.of(each) for each in paths])


def _files_in(scratch: Location, count: int) -> list[Location]:
    scratch.make_folder()
    require_shared(scratch)
    return [scratch / f"partition-{number}.parquet" for number in range(count)]


def _write(file: Location, frame: Any) -> None:
    table = as_table(frame)
    with file.writing() as stream:
        pq.write_table(table, stream, row_group_size=_GROUP_ROWS)


def _index_of(part: pd.DataFrame) -> pd.Index:
    return part.index


def _read_part(
    files: LabelFiles, start: int, stop: int, rows: Array | None, index: pd.Index
) -> pd.DataFrame:
    return _on_index(files.read(start, stop), index, rows)


def _as_pandas(labels: pa.Table) -> pd.DataFrame:
    """pandas would make floats of whole ids if one is null, and so round the large ones."""
    frame = labels.to_pandas()
    ids = labels[0]
    if ids.null_count and pa.types.is_integer(ids.type):
        frame.isetitem(0, pd.arrays.ArrowExtensionArray(ids))
    return frame


def _on_index(labels: pa.Table, index: pd.Index, rows: Array | None) -> pd.DataFrame:
    """An id that is the index is not a column too, or pandas could not tell which is meant."""
    frame = _as_pandas(labels).set_axis(index if rows is None else index[rows])
    return frame.drop(columns=[name for name in frame.columns[:1] if name in index.names])
