"""A frame in memory: pandas, or any that gives its columns to Arrow, as Polars does."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from dclust.engine.conversion import as_arrow_table, is_arrow_frame
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.storage.location import Location
from dclust.tables.sources.base import Fragment, Opened, Partition, Snapshot, Version

_GROUP_ROWS = 2**14
_BATCH_VALUES = 2**18
_LIST_ROWS = 2048
_COLUMNS_AT_ONCE = 16


@dataclass(frozen=True, kw_only=True)
class FrameFragment(Fragment):
    rows: pa.Table

    @property
    def name(self) -> str:
        return "the frame"

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        for first in range(0, len(columns), _COLUMNS_AT_ONCE):
            part = self.rows.select(columns[first : first + _COLUMNS_AT_ONCE])
            has_lists = any(map(pa.types.is_nested, part.schema.types))
            size = _LIST_ROWS if has_lists else _BATCH_VALUES // part.num_columns
            at = start
            for batch in filter(len, part.slice(start, stop - start).to_batches(size)):
                yield at, batch
                at += len(batch)

    def locate(self, row: int) -> str:
        """Without its number, which in a Dask frame would be that within a partition."""
        return "in the frame"

    def modified(self) -> datetime:
        return datetime.now()


@dataclass(frozen=True)
class Frame(Snapshot):
    fragment: FrameFragment

    @classmethod
    def take(cls, inputs: Sequence[Any]) -> Self | None:
        if len(inputs) != 1 or not is_in_memory(inputs[0]):
            return None
        rows = as_table(inputs[0])
        full, rest = divmod(len(rows), _GROUP_ROWS)
        groups = (*[_GROUP_ROWS] * full, rest)
        return cls(FrameFragment(schema=rows.schema, group_rows=groups, rows=rows))

    @property
    def versions(self) -> list[Version]:
        """Nothing tells whether a frame has changed, so it never has the same version twice."""
        return [Version(self.fragment.name, uuid.uuid4().hex)]

    @property
    def folders(self) -> list[Location]:
        return []

    def open(self, reading: Reading, is_wanted: Callable[[Partition], bool]) -> Opened:
        return Opened([self.fragment])


def is_in_memory(frame: Any) -> bool:
    return isinstance(frame, pd.DataFrame) or is_arrow_frame(frame)


def as_table(frame: Any) -> pa.Table:
    """With the types that the frame would have in a Parquet file. A named index is a column."""
    if isinstance(frame, pd.DataFrame):
        return _from_pandas(frame)
    table = as_arrow_table(frame)
    fields = [field.with_type(_without_views(field.type)) for field in table.schema]
    return table.cast(pa.schema(fields, table.schema.metadata))


def _from_pandas(frame: pd.DataFrame) -> pa.Table:
    names = [str(name) for name in frame.columns]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(f"The frame has two columns named {repeated[0]!r}. Rename one.")
    frame = frame.set_axis(names, axis=1)
    for name, kind in frame.dtypes.items():
        if isinstance(getattr(kind, "categories", None), pd.IntervalIndex):  # as from `pd.qcut`
            frame[name] = frame[name].cat.rename_categories(str)
    has_index = all(name is not None and name not in names for name in frame.index.names)
    try:
        return pa.Table.from_pandas(frame, preserve_index=has_index, nthreads=1)
    except (pa.ArrowException, OverflowError, TypeError):
        columns = {name: _storable(column) for name, column in frame.items()}
        return pa.Table.from_pandas(frame.assign(**columns), preserve_index=has_index, nthreads=1)


def _storable(column: pd.Series) -> pd.Series:
    """Values of several types become text, as in a CSV file, and need not stop a fit."""
    if isinstance(column.dtype, pd.SparseDtype):
        return column.sparse.to_dense()
    try:
        pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError, TypeError):
        return column.astype(object).map(str, na_action="ignore")
    return column


def _without_views(kind: pa.DataType) -> pa.DataType:
    """Polars holds text as views, with which Arrow can do little."""
    if pa.types.is_dictionary(kind):
        return pa.dictionary(pa.int32(), _without_views(kind.value_type))
    if pa.types.is_string_view(kind):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(kind) else kind
