"""What became of the rows of an input, and where each stands in its file."""

from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array


@dataclass(frozen=True)
class RowCounts:
    """The rows in the files that were opened, and those of them that never reach the table."""

    read: int
    filtered_out: int = 0
    skipped: int = 0
    """Rows of CSV with nothing in them."""
    rows_without_value: int = 0
    """Those of `filtered_out` that failed only for lack of a value."""
    files_not_opened: int = 0
    """Files whose folders fail a filter. They are not opened, so their rows are not in `read`."""


@dataclass(frozen=True, eq=False)
class SkippedRows:
    """The empty rows of a file, by stretches: a spreadsheet may end in a million of them."""

    kept_before: Array
    """For each stretch, how many rows that are not empty come before it."""
    totals: Array
    """How many rows were skipped before the first stretch, which is 0, and by the end of each."""

    @classmethod
    def of(cls, kept_before: Array, lengths: Array) -> "SkippedRows":
        return cls(kept_before, np.concatenate([[0], np.cumsum(lengths)]))

    @property
    def count(self) -> int:
        return int(self.totals[-1])

    def row_numbers(self, kept: Array) -> Array:
        """From positions among the rows that are kept, to positions among all."""
        if not self.count:
            return kept
        return kept + self.totals[np.searchsorted(self.kept_before, kept, "right")]


NONE_SKIPPED = SkippedRows.of(np.empty(0, np.int64), np.empty(0, np.int64))
