"""Many files as one table, cut into spans of rows that tasks can read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import pyarrow as pa

from dclust.engine import tasks
from dclust.engine.sizing import block_count
from dclust.errors import InputError
from dclust.tables.listing import InputFile
from dclust.tables.parquet import ParquetSource
from dclust.tables.schema import Schema

_MOST_CUTS = 8
"""A part of a row group is read by decoding all that comes before it, so cuts are few."""


@dataclass(frozen=True)
class Run:
    """Rows start..stop of one file."""

    source: ParquetSource
    start: int
    stop: int


@dataclass(frozen=True)
class Batch:
    """Part of a span. `first` counts rows from the start of `file`, `offset` from the span's."""

    columns: pa.RecordBatch
    file: InputFile
    first: int
    offset: int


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
            for first, batch in run.source.batches(columns, run.start, run.stop):
                yield Batch(batch, run.source.file, first, offset + first - run.start)
            offset += run.stop - run.start


@dataclass(frozen=True)
class Table:
    sources: tuple[ParquetSource, ...]
    schema: Schema

    @classmethod
    def open(cls, files: Sequence[InputFile]) -> "Table":
        shares = min(len(files), tasks.thread_count())
        edges = pairwise(len(files) * share // shares for share in range(shares + 1))
        jobs = [tasks.task("inspect", partial(_inspect, files[a:b])) for a, b in edges]
        found = [source for share in tasks.compute(jobs) for source in share]
        skipped = [file for file, source in zip(files, found, strict=True) if source is None]
        if len(skipped) == len(files):
            raise InputError(f"The input has no Parquet files; {skipped[0]} is not one.")
        if skipped:
            more = f" and {len(skipped) - 1:,} more" if len(skipped) > 1 else ""
            logging.getLogger("dclust").warning("Left out, as not Parquet: %s%s", skipped[0], more)
        return cls.of([source for source in found if source])

    @classmethod
    def of(cls, sources: Sequence[ParquetSource]) -> "Table":
        filled = tuple(source for source in sources if any(source.group_rows))
        if not filled:
            raise InputError(f"The input has no rows: {sources[0].file} is empty.")
        return cls(filled, Schema.of([(str(source.file), source.schema) for source in filled]))

    @property
    def rows(self) -> int:
        return sum(sum(source.group_rows) for source in self.sources)

    def spans(self, row_bytes: int) -> list[Span]:
        """Spans of about equal size: small files are joined, and large row groups cut."""
        total = self.rows
        count = block_count(total, row_bytes)
        dealt: dict[int, tuple[int, list[Run]]] = {}
        position = 0
        for run in self._atoms(total / count):
            size = run.stop - run.start
            _, runs = dealt.setdefault((2 * position + size) * count // (2 * total), (position, []))
            if runs and runs[-1].source is run.source:
                run = Run(run.source, runs.pop().start, run.stop)
            runs.append(run)
            position += size
        return [Span(n, start, tuple(runs)) for n, (start, runs) in enumerate(dealt.values())]

    def _atoms(self, span_rows: float) -> Iterator[Run]:
        for source in self.sources:
            start = 0
            for rows in filter(None, source.group_rows):
                cuts = min(_MOST_CUTS, rows, max(1, round(rows / span_rows + 0.3)))
                for a, b in pairwise(rows * cut // cuts for cut in range(cuts + 1)):
                    yield Run(source, start + a, start + b)
                start += rows


def _inspect(files: Sequence[InputFile]) -> list[ParquetSource | None]:
    return [ParquetSource.inspect(file) for file in files]
