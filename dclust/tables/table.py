"""Many files as one table, cut into spans of rows that tasks can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import pyarrow as pa

from dclust.engine.sizing import block_count
from dclust.errors import NoRowsError
from dclust.tables.schema import Schema
from dclust.tables.view import FileView

_MOST_CUTS = 8
"""A part of a row group is read by decoding all that comes before it, so cuts are few."""


@dataclass(frozen=True)
class Run:
    """Rows start..stop of one file."""

    view: FileView
    start: int
    stop: int


@dataclass(frozen=True)
class Batch:
    """Some rows of some columns, from row `offset` of their span. `place` says where a row is."""

    columns: pa.RecordBatch
    place: Callable[[int], str]
    offset: int

    @property
    def names(self) -> list[str]:
        return self.columns.schema.names


@dataclass(frozen=True)
class Span:
    """Consecutive rows of the table, from position `start`."""

    number: int
    start: int
    runs: tuple[Run, ...]

    @property
    def rows(self) -> int:
        return sum(run.stop - run.start for run in self.runs)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        offset = 0
        for run in self.runs:
            for first, batch in run.view.batches(columns, run.start, run.stop):
                yield Batch(batch, partial(_place, run.view, first), offset + first - run.start)
            offset += run.stop - run.start


@dataclass(frozen=True)
class Table:
    views: tuple[FileView, ...]
    schema: Schema

    @classmethod
    def of(cls, views: Sequence[FileView]) -> "Table":
        filled = tuple(view for view in views if any(view.group_rows))
        if not filled:
            raise NoRowsError(f"The input has no rows: {views[0].file} is empty.")
        return cls(filled, Schema.of(filled))

    @cached_property
    def rows(self) -> int:
        return sum(sum(view.group_rows) for view in self.views)

    def spans(self, row_bytes: int) -> list[Span]:
        """Spans of about equal size: small files are joined, and large row groups cut."""
        total = self.rows
        count = block_count(total, row_bytes)
        dealt: dict[int, tuple[int, list[Run]]] = {}
        position = 0
        for run in self._atoms(total / count):
            size = run.stop - run.start
            _, runs = dealt.setdefault((2 * position + size) * count // (2 * total), (position, []))
            if runs and runs[-1].view is run.view:
                run = Run(run.view, runs.pop().start, run.stop)
            runs.append(run)
            position += size
        return [Span(n, start, tuple(runs)) for n, (start, runs) in enumerate(dealt.values())]

    def _atoms(self, span_rows: float) -> Iterator[Run]:
        for view in self.views:
            start = 0
            for rows in filter(None, view.group_rows):
                cuts = min(_MOST_CUTS, rows, max(1, round(rows / span_rows + 0.3)))
                for a, b in pairwise(rows * cut // cuts for cut in range(cuts + 1)):
                    yield Run(view, start + a, start + b)
                start += rows


def _place(view: FileView, first: int, row: int) -> str:
    return view.place(first + row)
