"""What was read of a span that its prepared rows cannot bring back, and that labelling needs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.tables.feature_kinds import PlaceholderFeature
from dclust.tables.features import Feature, optional_columns, starts, widths


@dataclass(frozen=True, kw_only=True)
class Originals:
    kept: Array | None
    """Which rows of the span were not dropped. None if all."""
    missing_cells: Array
    """The missing values, each as its row of the span times the width, plus its column."""
    placeholders: Array
    """For each feature, how many of the kept rows have one."""
    lost: Array
    """The positions, among the kept rows, of those that were clipped or projected."""
    values: Array
    """Those rows as they were."""

    @classmethod
    def of(
        cls, raw: Array, features: Sequence[Feature], *, has_missing: bool, drops: bool
    ) -> "Originals":
        """Of every row of a span, before any preparation. If it `drops`, only whole ones stay."""
        missing_cells = np.flatnonzero(np.isnan(raw)) if has_missing else np.empty(0, np.int64)
        missing_cells = missing_cells.astype(np.uint32 if raw.size < 2**32 else np.int64)
        kept = None
        if has_missing and drops:
            rows, columns = np.divmod(missing_cells, raw.shape[1])
            kept = np.ones(len(raw), bool)
            kept[rows[~optional_columns(features)[columns]]] = False
        placeholders = np.zeros(len(features), int)
        for index, (feature, first) in enumerate(zip(features, starts(features), strict=True)):
            if isinstance(feature, PlaceholderFeature):
                flags = raw[:, first + 1] if kept is None else raw[kept, first + 1]
                placeholders[index] = np.count_nonzero(flags == 1)
        none = np.empty(0, np.int64)
        return cls(
            kept=kept,
            missing_cells=missing_cells,
            placeholders=placeholders,
            lost=none,
            values=raw[none],
        )

    @classmethod
    def of_sparse(cls, is_missing: Array, width: int, *, drops: bool) -> "Originals":
        """Of rows that are missing whole, or not at all."""
        return cls(
            kept=~is_missing if drops and is_missing.any() else None,
            missing_cells=np.flatnonzero(is_missing) * width,
            placeholders=np.zeros(1, int),
            lost=np.empty(0, np.int64),
            values=np.empty((0, width)),
        )

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in vars(self).values() if part is not None)

    def missing(self, features: Sequence[Feature], rows: int) -> tuple[Array, Array]:
        """How many features each of the span's `rows` lacks, and how many rows lack each one."""
        row, column = np.divmod(self.missing_cells, sum(widths(features)))
        feature = np.searchsorted(starts(features), column, "right") - 1
        is_new = np.ones(len(row), bool)
        is_new[1:] = (row[1:] != row[:-1]) | (feature[1:] != feature[:-1])
        by_row = np.bincount(row[is_new], minlength=rows).astype(np.int32)
        return by_row, np.bincount(feature[is_new], minlength=len(features))

    def restore(self, chosen: Array, undone: Array) -> None:
        """Mend the `undone` preparation of some kept rows, whose positions rise."""
        _, here, there = np.intersect1d(chosen, self.lost, assume_unique=True, return_indices=True)
        undone[here] = self.values[there]
        if len(self.missing_cells):
            rows = chosen if self.kept is None else np.flatnonzero(self.kept)[chosen]
            width = undone.shape[1]
            cells = (rows[:, None] * width + np.arange(width)).astype(self.missing_cells.dtype)
            found = self.missing_cells.take(np.searchsorted(self.missing_cells, cells), mode="clip")
            undone[found == cells] = np.nan
