"""Batches of a table's rows, and how the many small ones of tiny files are joined."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa

_SMALL_ROWS = 2**12
_JOINED_ROWS = 2**14
_JOINED_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Batch:
    """Some rows of some columns, from row `offset` of their span. `locate` says where a row is."""

    columns: pa.RecordBatch
    locate: Callable[[int], str]
    offset: int

    @property
    def names(self) -> list[str]:
        return self.columns.schema.names


def joined_if_small(batches: Iterable[Batch]) -> Iterator[Batch]:
    """Work on a batch takes some time however few its rows. Each column keeps its order."""
    waiting: dict[tuple[str, ...], list[Batch]] = {}
    size = 0
    for batch in batches:
        names = tuple(batch.names)
        is_small = len(batch.columns) < _SMALL_ROWS
        if not is_small or size > _JOINED_BYTES or not _may_follow(waiting.get(names), batch):
            yield from _joined(waiting.values())
            waiting = {}
            size = 0
        if is_small:
            waiting.setdefault(names, []).append(batch)
            size += batch.columns.get_total_buffer_size()
        else:
            yield batch
    yield from _joined(waiting.values())


def _may_follow(earlier: Sequence[Batch] | None, batch: Batch) -> bool:
    if not earlier:
        return True
    last = earlier[-1]
    return (
        last.offset + len(last.columns) == batch.offset
        and batch.offset - earlier[0].offset < _JOINED_ROWS
        and last.columns.schema.equals(batch.columns.schema)
    )


def _joined(runs: Iterable[Sequence[Batch]]) -> Iterator[Batch]:
    for parts in runs:
        # The codes of several dictionaries may not fit the type of one.
        if len(parts) == 1 or any(map(pa.types.is_dictionary, parts[0].columns.schema.types)):
            yield from parts
        else:
            columns = pa.concat_batches([part.columns for part in parts])
            yield Batch(columns, partial(_locate, parts), parts[0].offset)


def _locate(parts: Sequence[Batch], row: int) -> str:
    row += parts[0].offset
    part = parts[bisect_right(parts, row, key=lambda part: part.offset) - 1]
    return part.locate(row - part.offset)
