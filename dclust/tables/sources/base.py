"""What a format is: it gives a snapshot of its input, which opens as fragments of one table."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import Any, ClassVar, NamedTuple, Self

import pyarrow as pa

from dclust.options.table import Reading
from dclust.storage.location import Location
from dclust.tables.row_counts import NONE_SKIPPED, SkippedRows
from dclust.tables.sources.stash import RecordBatches, Stash

Partition = Mapping[str, str | None]
"""Values that hold for every row of a fragment without being stored in it, as text."""


@dataclass(frozen=True, kw_only=True)
class Fragment(ABC):
    """A part of a table that has one schema, such as a file. It travels to the tasks that read it.

    Its rows are in groups, each of which can be read without those before it.
    """

    is_untyped: ClassVar[bool] = False
    """Whether its text may be anything, such as numbers or dates."""

    schema: pa.Schema
    group_rows: tuple[int, ...]
    skipped: SkippedRows = NONE_SKIPPED
    stash: Stash | None = None
    """Shared by the fragments of an input, if their rows take time to decode."""

    @property
    @abstractmethod
    def name(self) -> str:
        """For messages."""

    @property
    def partition(self) -> Partition:
        return {}

    @property
    def hints_at_decimal_comma(self) -> bool:
        return False

    @abstractmethod
    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Rows start..stop, some rows of some columns at a time, each with its first row.

        Text may come through a dictionary, whatever the schema says.
        """

    def read(
        self, columns: Sequence[str], start: int, stop: int, keep: bool = False
    ) -> RecordBatches:
        """As `batches`, but from the stash where it can be. With `keep`, the rest goes there."""
        lacking = list(columns)
        if self.stash:
            found, lacking = self.stash.find(self.name, columns, start, stop)
            yield from chain.from_iterable(found)
        if not lacking:
            return
        for at, batch in self.batches(lacking, start, stop):
            if keep and self.stash:
                self.stash.put(self.name, at, batch)
            yield at, batch

    def ends(self, column: str, group: int) -> pa.Array | None:
        """The least and greatest value of a group without nulls, if they are known unread."""
        return None

    def locate(self, row: int) -> str:
        """Where a row is, for a message. `row` counts from 0."""
        return f"in row {row + 1:,} of {self.name}"

    @abstractmethod
    def modified(self) -> datetime:
        """When its rows last changed. A nightly job refuses stale input by it."""


class Opened(NamedTuple):
    """`ruled_out` counts the fragments that were not opened, on account of their partition."""

    fragments: list[Fragment]
    ruled_out: int = 0


class Version(NamedTuple):
    """A part of an input, and a text that changes whenever that part does."""

    path: str
    version: str


class Snapshot(ABC):
    """An input as it is at one moment. Taking one reads no rows."""

    @classmethod
    @abstractmethod
    def take(cls, inputs: Sequence[Any]) -> Self | None:
        """None if the inputs, which are paths or objects, are not of this format."""

    @property
    @abstractmethod
    def versions(self) -> list[Version]:
        """If two snapshots have the same, they have the same rows."""

    @property
    @abstractmethod
    def folders(self) -> list[Location]:
        """Those that it reads from, so that no result is written over them."""

    def outside(self, folder: Location) -> Self:
        """Without what lies in a folder that dclust writes to, where the format allows."""
        return self

    @abstractmethod
    def open(self, reading: Reading, is_wanted: Callable[[Partition], bool]) -> Opened:
        """The fragments, in the order of their rows."""
