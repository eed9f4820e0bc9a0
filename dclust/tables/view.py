"""A fragment as a part of the table: with its partition, filtered, under the table's names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dclust.kernels.buffers import Array
from dclust.tables.arrays import arrow
from dclust.tables.features import Locate
from dclust.tables.filters import Filter
from dclust.tables.names import Names
from dclust.tables.sources.base import Fragment

_BATCH_ROWS = 2**16


class FilterCount(NamedTuple):
    """How many of a group's rows pass the filters, and how many only lack the value for one."""

    passing: int
    without_value: int


class _Passing(NamedTuple):
    """Rows of one group that pass the filters."""

    group: int
    first: int
    """The position of the first of them in the view."""
    stored: Array
    """Their positions in the fragment."""


@dataclass(frozen=True)
class FragmentView:
    """The rows of a fragment that pass `filters`, which `group_rows` counts.

    A column that the file lacks is null.
    """

    fragment: Fragment
    group_rows: tuple[int, ...]
    filters: tuple[Filter, ...] = ()
    rows_without_value: int = 0

    @cached_property
    def partition(self) -> dict[str, str | None]:
        stored = Names(self.fragment.schema.names)
        return {n: value for n, value in self.fragment.partition.items() if not stored.find(n)}

    @cached_property
    def range_indexes(self) -> dict[str, range]:
        """Named indexes that pandas noted in the metadata and did not write as columns."""
        noted = (self.fragment.schema.pandas_metadata or {}).get("index_columns", [])
        found = {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in noted
            if isinstance(index, dict) and index["name"] is not None
        }
        rows = sum(self.fragment.group_rows)
        stored = self.fragment.schema.names
        return {
            name: index
            for name, index in found.items()
            if len(index) == rows and name not in stored
        }

    @property
    def rows(self) -> int:
        return sum(self.group_rows)

    @property
    def rows_read(self) -> int:
        return sum(self.fragment.group_rows) + self.fragment.skipped.count

    def count(self, group: int) -> FilterCount:
        """Count a group's rows. It is not read if its statistics say that every row fails."""
        for rule in self.filters:
            name = self._names.find(rule.column)
            ends = None if name is None else self.fragment.ends(name, group)
            if ends is not None and not rule.may_pass(ends):
                return FilterCount(0, 0)
        if not self.fragment.group_rows[group]:
            return FilterCount(0, 0)
        failing, lacking = self._verdicts(group)
        return FilterCount(
            passing=int((~failing & ~lacking).sum()), without_value=int((~failing & lacking).sum())
        )

    def counted(self, counts: Sequence[FilterCount]) -> "FragmentView":
        return replace(
            self,
            group_rows=tuple(count.passing for count in counts),
            rows_without_value=sum(count.without_value for count in counts),
        )

    def batches(
        self, columns: Sequence[str], start: int, stop: int, keep: bool = False
    ) -> Iterator[tuple[int, pa.RecordBatch, Locate]]:
        """Rows start..stop, some rows of some columns at a time, each with its first row."""
        if not self.filters:
            for at, batch in self._unfiltered(columns, start, stop, keep):
                yield at, batch, partial(self._locate, range(at, at + len(batch)))
            return
        for group, first, stored in self._passing_rows(start, stop):
            for at, batch in self._unfiltered(columns, *self._bounds(group), keep):
                begin, end = np.searchsorted(stored, [at, at + len(batch)]).tolist()
                if begin < end:
                    rows = stored[begin:end]
                    yield first + begin, batch.take(arrow(rows - at)), partial(self._locate, rows)

    def row_numbers(self, start: int, stop: int) -> Array:
        """Where rows start..stop stand in the file, counting those filtered out or skipped."""
        if self.filters:
            stored = np.concatenate([part.stored for part in self._passing_rows(start, stop)])
        else:
            stored = np.arange(start, stop)
        return self.fragment.skipped.row_numbers(stored)

    def _locate(self, stored: range | Array, row: int) -> str:
        (number,) = self.fragment.skipped.row_numbers(np.array([stored[row]]))
        return self.fragment.locate(int(number))

    @cached_property
    def _names(self) -> Names:
        return Names([*self.fragment.schema.names, *self.partition, *self.range_indexes])

    def _bounds(self, group: int) -> tuple[int, int]:
        low = sum(self.fragment.group_rows[:group])
        return low, low + self.fragment.group_rows[group]

    def _passing_rows(self, start: int, stop: int) -> Iterator[_Passing]:
        """Rows start..stop of the view, a group at a time."""
        for group, first in enumerate(accumulate(self.group_rows[:-1], initial=0)):
            rows = self.group_rows[group]
            if rows and first < stop and first + rows > start:
                failing, lacking = self._verdicts(group)
                low, _ = self._bounds(group)
                stored = low + np.flatnonzero(~failing & ~lacking)
                wanted = slice(max(0, start - first), stop - first)
                yield _Passing(group, max(start, first), stored[wanted])

    def _verdicts(self, group: int) -> tuple[Array, Array]:
        """Which rows fail a filter, and which lack the value for one."""
        low, high = self._bounds(group)
        failing, lacking = np.zeros((2, high - low), bool)
        for rule in self.filters:
            for at, batch in self._unfiltered([rule.column], low, high, keep=True):
                here = slice(at - low, at - low + len(batch))
                verdicts = rule.verdicts(batch.column(0))
                failing[here] |= ~np.asarray(verdicts.fill_null(True))
                lacking[here] |= np.asarray(verdicts.is_null())
        return failing, lacking

    def _unfiltered(
        self, columns: Sequence[str], start: int, stop: int, keep: bool
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        in_file = set(self.fragment.schema.names)
        own = {name: self._names.find(name) for name in columns}
        # From the file's name for a column to the table's.
        stored = {here: name for name, here in own.items() if here is not None and here in in_file}
        is_renamed = any(here != name for here, name in stored.items())
        if stored:
            for at, batch in self.fragment.read(list(stored), start, stop, keep):
                names = [stored[name] for name in batch.schema.names] if is_renamed else None
                yield at, batch.rename_columns(names) if names else batch
        others = [name for name, here in own.items() if here not in stored]
        if others:
            for at in range(start, stop, _BATCH_ROWS):
                end = min(at + _BATCH_ROWS, stop)
                arrays = [self._implied(own[name], at, end) for name in others]
                yield at, pa.RecordBatch.from_arrays(arrays, others)

    def _implied(self, name: str | None, start: int, stop: int) -> pa.Array:
        """A column that is not stored: a range index, a partition's value, or nulls."""
        if name in self.range_indexes:
            values = self.range_indexes[str(name)][start:stop]
            return arrow(np.arange(values.start, values.stop, values.step))
        value = None if name is None else self.partition[name]
        return pa.repeat(value, stop - start)
