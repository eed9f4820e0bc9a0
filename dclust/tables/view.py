"""One file as a part of the table: with its folders' values, filtered, under the table's names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, takewhile
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from dclust.kernels.buffers import Array
from dclust.tables.arrays import arrow
from dclust.tables.csv_file import CsvSource
from dclust.tables.filters import Filter
from dclust.tables.listing import InputFile
from dclust.tables.names import Names
from dclust.tables.parquet import ParquetSource

Source = ParquetSource | CsvSource

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_BATCH_ROWS = 2**16


def partition_of(file: InputFile) -> dict[str, str | None]:
    """The values in hive folders, such as `year=2026`, as text.

    Above the folder that was searched, they count only up to the first plain folder. Farther up, a
    name such as `run_id=7` is no part of the table.
    """
    below = file.location.parent.path[len(file.root) :].split("/")
    above = takewhile(lambda name: "=" in name, reversed(file.root.split("/")))
    folders = [name for name in (*reversed(below), *above) if "=" in name]
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
    return {name: None if value == _NULL_PARTITION else value for name, value in pairs if name}


@dataclass(frozen=True)
class FileView:
    """`group_rows` counts the rows that pass `filters`. A column that the file lacks is null."""

    source: Source
    group_rows: tuple[int, ...]
    filters: tuple[Filter, ...] = ()

    @property
    def file(self) -> InputFile:
        return self.source.file

    @cached_property
    def partition(self) -> dict[str, str | None]:
        stored = Names(self.source.schema.names)
        return {n: value for n, value in partition_of(self.file).items() if not stored.find(n)}

    @cached_property
    def ranges(self) -> dict[str, range]:
        """Named indexes that pandas noted in the metadata and did not write as columns."""
        noted = (self.source.schema.pandas_metadata or {}).get("index_columns", [])
        found = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in noted
            if isinstance(index, dict) and index["name"] is not None
        }
        rows, stored = sum(self.source.group_rows), self.source.schema.names
        return {
            name: span for name, span in found.items() if len(span) == rows and name not in stored
        }

    def place(self, row: int) -> str:
        return f"in row {row + 1:,} of {self.file}{' after filtering' * bool(self.filters)}"

    def count(self, group: int) -> int:
        """The rows of a group that pass the filters. It is not read if its statistics say none."""
        if isinstance(self.source, ParquetSource):
            for rule in self.filters:
                ends = self.source.ends(self._names.find(rule.column), group)
                if ends is not None and not rule.may_pass(ends):
                    return 0
        return int(self._passing(group).sum()) if self.source.group_rows[group] else 0

    def counted(self, counts: Sequence[int]) -> "FileView":
        return replace(self, group_rows=tuple(counts))

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Rows start..stop, some rows of some columns at a time, each with its first row."""
        if not self.filters:
            yield from self._unfiltered(columns, start, stop)
            return
        for group, first in enumerate(accumulate(self.group_rows[:-1], initial=0)):
            if self.group_rows[group] and first < stop and first + self.group_rows[group] > start:
                passing, (low, high) = self._passing(group), self._bounds(group)
                positions = first + np.cumsum(passing) - passing
                wanted = passing & (positions >= start) & (positions < stop)
                for at, batch in self._unfiltered(columns, low, high):
                    if len(kept := batch.filter(wanted[at - low : at - low + len(batch)])):
                        yield max(start, int(positions[at - low])), kept

    @cached_property
    def _names(self) -> Names:
        return Names([*self.source.schema.names, *self.partition, *self.ranges])

    def _bounds(self, group: int) -> tuple[int, int]:
        low = sum(self.source.group_rows[:group])
        return low, low + self.source.group_rows[group]

    def _passing(self, group: int) -> Array:
        low, high = self._bounds(group)
        passing = np.ones(high - low, bool)
        for rule in self.filters:
            for at, batch in self._unfiltered([rule.column], low, high):
                passed = rule.passes(batch.column(0)).to_numpy(zero_copy_only=False)
                passing[at - low : at - low + len(batch)] &= passed
        return passing

    def _unfiltered(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        in_file = set(self.source.schema.names)
        own = {name: self._names.find(name) for name in columns}
        stored = {here: name for name, here in own.items() if here is not None and here in in_file}
        for at, batch in self.source.batches(list(stored), start, stop) if stored else ():
            batch = batch.select([name for name in batch.schema.names if name in stored])
            yield at, batch.rename_columns([stored[name] for name in batch.schema.names])
        if others := [name for name in columns if name not in stored.values()]:
            for at in range(start, stop, _BATCH_ROWS):
                end = min(at + _BATCH_ROWS, stop)
                arrays = [self._implied(own[name], at, end) for name in others]
                yield at, pa.RecordBatch.from_arrays(arrays, others)

    def _implied(self, name: str | None, start: int, stop: int) -> pa.Array:
        if name in self.ranges:
            values = self.ranges[str(name)][start:stop]
            return arrow(np.arange(values.start, values.stop, values.step))
        return pa.repeat(self.partition.get(name or ""), stop - start)
