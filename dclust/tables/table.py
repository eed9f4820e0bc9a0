"""Many files as one table, cut into spans of rows that tasks can read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, compress, pairwise

import numpy as np

from dclust.engine.sizing import block_count, most_uncut
from dclust.errors import NoRowsError
from dclust.kernels.buffers import Array
from dclust.tables.batches import Batch, joined_if_small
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

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def row_numbers(self) -> Array:
        return self.rows_before + self.view.row_numbers(self.start, self.stop)


@dataclass(frozen=True)
class Span:
    """Consecutive rows of the table, from position `start`."""

    number: int
    start: int
    ranges: tuple[RowRange, ...]

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.ranges)

    @property
    def file_starts(self) -> list[int]:
        """The positions of those of its rows that are the first of a file."""
        firsts = accumulate((part.rows for part in self.ranges), initial=self.start)
        return [first for first, part in zip(firsts, self.ranges, strict=False) if not part.start]

    def batches(self, columns: Sequence[str], *, keep: bool = False) -> Iterator[Batch]:
        """With `keep`, they are put by for a later read. See `Table.expect_rereading`."""
        return joined_if_small(self._batches(columns, keep))

    def _batches(self, columns: Sequence[str], keep: bool) -> Iterator[Batch]:
        offset = 0
        for part in self.ranges:
            for first, batch, locate in part.view.batches(columns, part.start, part.stop, keep):
                yield Batch(batch, locate, offset + first - part.start)
            offset += part.rows

    def head(self, rows: int) -> "Span":
        ranges = []
        for part in self.ranges:
            if rows > 0:
                ranges.append(replace(part, stop=min(part.stop, part.start + rows)))
            rows -= part.rows
        return replace(self, ranges=tuple(ranges))

    def row_numbers(self) -> Array:
        """Where the rows stand among all that were read."""
        return np.concatenate([part.row_numbers() for part in self.ranges])


@dataclass(frozen=True)
class Table:
    """The files of an input that have rows, as `views`, under one schema.

    `rows_before` counts, for each view, the rows read from the files before it.
    """

    views: tuple[FragmentView, ...]
    rows_before: tuple[int, ...]
    schema: Schema
    counts: RowCounts

    @classmethod
    def of(cls, views: Sequence[FragmentView], files_not_opened: int = 0) -> "Table":
        has_rows = [view.rows > 0 for view in views]
        filled = tuple(compress(views, has_rows))
        if not filled:
            raise NoRowsError(f"The input has no rows: {views[0].fragment.name} is empty.")
        rows_before = accumulate((view.rows_read for view in views), initial=0)
        counts = RowCounts(
            read=sum(view.rows_read for view in views),
            filtered_out=sum(sum(view.fragment.group_rows) - view.rows for view in views),
            skipped=sum(view.fragment.skipped.count for view in views),
            rows_without_value=sum(view.rows_without_value for view in views),
            files_not_opened=files_not_opened,
        )
        return cls(
            views=filled,
            rows_before=tuple(compress(rows_before, has_rows)),
            schema=Schema.of(filled),
            counts=counts,
        )

    @cached_property
    def rows(self) -> int:
        return sum(view.rows for view in self.views)

    def expect_rereading(self) -> None:
        """Before tasks read with `keep`."""
        for stash in {view.fragment.stash for view in self.views}:
            if stash:
                stash.open_on_workers()

    def whole(self) -> Span:
        """All rows as one span."""
        pairs = zip(self.views, self.rows_before, strict=True)
        ranges = [RowRange(view, before, start=0, stop=view.rows) for view, before in pairs]
        return Span(number=0, start=0, ranges=tuple(ranges))

    def head(self, rows: int) -> Span:
        """The first rows as one span."""
        return self.whole().head(rows)

    def spans(self, row_bytes: int) -> list[Span]:
        """Spans of about equal size: small files are joined, and large row groups cut."""
        count = block_count(self.rows, row_bytes)
        starts: dict[int, int] = {}
        dealt: dict[int, list[RowRange]] = {}
        position = 0
        for part in self._cut_groups(self.rows / count, most_uncut(self.rows, row_bytes)):
            # Of `count` equal shares of the table, the one that has the part's middle.
            share = (2 * position + part.rows) * count // (2 * self.rows)
            starts.setdefault(share, position)
            ranges = dealt.setdefault(share, [])
            if ranges and ranges[-1].view is part.view:
                ranges[-1] = replace(ranges[-1], stop=part.stop)
            else:
                ranges.append(part)
            position += part.rows
        return [
            Span(number, starts[share], tuple(ranges))
            for number, (share, ranges) in enumerate(dealt.items())
        ]

    def _cut_groups(self, span_rows: float, uncut: int) -> Iterator[RowRange]:
        """Every row group, in order. One of more than `uncut` rows comes in parts, each a span."""
        for view, rows_before in zip(self.views, self.rows_before, strict=True):
            start = 0
            for rows in filter(None, view.group_rows):
                cuts = min(_MOST_CUTS, rows, max(1, round(rows / span_rows + 0.3)))
                if rows <= uncut:
                    cuts = 1
                edges = [start + rows * cut // cuts for cut in range(cuts + 1)]
                for low, high in pairwise(edges):
                    yield RowRange(view, rows_before, start=low, stop=high)
                start += rows
