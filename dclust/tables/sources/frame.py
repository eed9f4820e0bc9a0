"""A pandas frame in memory."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.storage.location import Location
from dclust.tables.sources.base import Fragment, Opened, Partition, Snapshot, Version


@dataclass(frozen=True, kw_only=True)
class FrameFragment(Fragment):
    rows: pa.RecordBatch

    @property
    def name(self) -> str:
        return "the frame"

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        yield start, self.rows.select(columns).slice(start, stop - start)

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
        if len(inputs) != 1 or not isinstance(inputs[0], pd.DataFrame):
            return None
        names = [str(name) for name in inputs[0].columns]
        arrays = [_as_arrow(str(name), column) for name, column in inputs[0].items()]
        rows = pa.RecordBatch.from_arrays(arrays, names)
        return cls(FrameFragment(schema=rows.schema, group_rows=(len(rows),), rows=rows))

    @property
    def versions(self) -> list[Version]:
        """Nothing tells whether a frame has changed, so it never has the same version twice."""
        return [Version(self.fragment.name, uuid.uuid4().hex)]

    @property
    def folders(self) -> list[Location]:
        return []

    def open(self, reading: Reading, is_wanted: Callable[[Partition], bool]) -> Opened:
        return Opened([self.fragment])


def _as_arrow(name: str, column: pd.Series) -> pa.Array:
    try:
        values = pa.array(column, from_pandas=True)
    except (pa.ArrowException, OverflowError) as error:
        raise InputError(f"Column {name!r} has values of no one type: {error}") from None
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
