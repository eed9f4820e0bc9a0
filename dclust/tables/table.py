"""Many files as one table, cut into spans of rows that tasks can read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress, pairwise

import numpy as np
import pyarrow as pa

from dclust.engine.sizing import block_count
from dclust.errors import NoRowsError
from dclust.kernels.buffers import Array
from dclust.tables.row_counts import RowCounts
from dclust.tables.schema import Schema
from dclust.tables.view import FragmentView

_MOST_CUTS = 8
"""A part of a row group is read by decoding all that comes before it, so cuts are few."""


@dataclass(frozen=True)
class RowRange:
    """Rows start..stop of one file, before which `rows_before` were read from other files."""

    view: FragmentView
    rows_before: int
    start: int
    stop: int


@dataclass(frozen=True)
class Batch:
    """Some rows of some columns, from row `offset` of their span. `locate` says where a row is."""

    columns: pa.RecordBatch
    locate: Callable[[int], str]
    offset: int

    @property
    def names(self) -> list[str]:
        return self.columns.schema.names


@dataclass(frozen=True)
class Span:
    """Consecutive rows of the table, from position `start`."""

    number: int
    start: int
    runs: tuple[RowRange, ...]

    @property
    def rows(self) -> int:
        return sum(run.stop - run.start for run in self.runs)

    def batches(self, columns: Sequence[str]) -> Iterator[Batch]:
        offset = 0
        for run in self.runs:
            for first, batch, locate in run.view.batches(columns, run.start, run.stop):
                yield Batch(batch, locate, offset + first - run.start)
            offset += run.stop - run.start

    def row_numbers(self) -> Array:
        """Where the rows stand among all that were read."""
        return np.concatenate(
            [run.rows_before + run.view.row_numbers(run.start, run.stop) for run in self.runs]
        )


@dataclass(frozen=True)
class Table:
    """`views` have rows. `rows_before` counts, for each, those read from the files before it."""

    views: tuple[FragmentView, ...]
    rows_before: tuple[int, ...]
    schema: Schema
    counts: RowCounts

    @classmethod
    def of(cls, views: Sequence[FragmentView], files_not_opened: int = 0) -> "Table":
        has_rows = [any(view.group_rows) for view in views]
        filled = tuple(compress(views, has_rows))
        if not filled:
            raise NoRowsError(f"The input has no rows: {views[0].fragment.name} is empty.")
        rows_before = accumulate((view.rows_read for view in views), initial=0)
        counts = RowCounts(
            read=sum(view.rows_read for view in views),
            filtered_out=sum(sum(v.fragment.group_rows) - sum(v.group_rows) for v in views),
            skipped=sum(view.fragment.skipped.count for view in views),
            rows_without_value=sum(view.rows_without_value for view in views),
            files_not_opened=files_not_opened,
        )
        return cls(filled, tuple(compress(rows_before, has_rows)), Schema.of(filled), counts)

    @cached_property
    def rows(self) -> int:
        return sum(sum(view.group_rows) for view in self.views)

    @property
    def file_starts(self) -> list[int]:
        """The position of each file's first row."""
        return list(accumulate((sum(view.group_rows) for view in self.views[:-1]), initial=0))

    def whole(self) -> Span:
        """All rows as one span."""
        pairs = zip(self.views, self.rows_before, strict=True)
        runs = [RowRange(view, before, 0, sum(view.group_rows)) for view, before in pairs]
        return Span(number=0, start=0, runs=tuple(runs))

    def spans(self, row_bytes: int) -> list[Span]:
        """Spans of about equal size: small files are joined, and large row groups cut."""
        total = self.rows
        count = block_count(total, row_bytes)
        dealt: dict[int, tuple[int, list[RowRange]]] = {}
        position = 0
        for run in self._atoms(total / count):
            size = run.stop - run.start
            _, runs = dealt.setdefault((2 * position + size) * count // (2 * total), (position, []))
            if runs and runs[-1].view is run.view:
                run = replace(run, start=runs.pop().start)
            runs.append(run)
            position += size
        return [Span(n, start, tuple(runs)) for n, (start, runs) in enumerate(dealt.values())]

    def _atoms(self, span_rows: float) -> Iterator[RowRange]:
        for view, rows_before in zip(self.views, self.rows_before, strict=True):
            start = 0
            for rows in filter(None, view.group_rows):
                cuts = min(_MOST_CUTS, rows, max(1, round(rows / span_rows + 0.3)))
                for a, b in pairwise(rows * cut // cuts for cut in range(cuts + 1)):
                    yield RowRange(view, rows_before, start + a, start + b)
                start += rows
