"""Label a piece of a table, and write its file."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dclust.engine import tasks
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.kernels.buffers import Array
from dclust.metrics.tally import Tally
from dclust.results.model import UNCLUSTERED, Model
from dclust.storage.location import Location
from dclust.tables.labels import Ids, write_labels
from dclust.tables.pieces import FeaturePiece, Rows


@dataclass(frozen=True)
class Labelled:
    """`missing` counts, for each feature, the rows that lacked it."""

    tally: Tally
    missing: Array

    def merge(self, other: "Labelled") -> "Labelled":
        return Labelled(self.tally.merge(other.tally), self.missing + other.missing)


def label_pieces(
    model: Model, pieces: Sequence[FeaturePiece], ids: Ids, files: Sequence[Location],
    held: DaskPoints | None = None,
) -> Labelled:  # fmt: skip
    """`held` spares a read of the files, but must be of pieces with no missing value."""
    writers = [_Writer(model, piece, ids, file) for piece, file in zip(pieces, files, strict=True)]
    if held:
        return held.each([writer.from_block for writer in writers], "Writing labels")
    jobs = [tasks.task("label", writer.from_files) for writer in writers]
    return tasks.merge_results(jobs, "Writing labels")


@dataclass(frozen=True)
class _Writer:
    model: Model
    piece: FeaturePiece
    ids: Ids
    file: Location

    def from_block(self, block: Block) -> Labelled:
        return self._write(Rows(block.rows, block.weights))

    def from_files(self) -> Labelled:
        return self._write(self.piece.read_rows())

    def _write(self, rows: Rows) -> Labelled:
        span = self.piece.span
        labels, squared = self.model.fitted.assign(rows.values)
        clusters, distances = self.model.ids_of(labels), np.sqrt(squared)
        if rows.kept is not None:
            clusters = _spread(clusters, rows.kept, UNCLUSTERED)
            distances = _spread(distances, rows.kept, np.nan)
        by_row, by_feature = np.zeros(span.rows, np.int32), np.zeros(len(self.piece.features), int)
        if rows.gaps is not None:
            by_row, by_feature = rows.gaps.sum(axis=1, dtype=np.int32), rows.gaps.sum(axis=0)
        write_labels(self.file, self.ids, span, clusters, distances, by_row)
        tally = Tally.of(labels, squared, rows.weights, len(self.model.cluster_ids))
        return Labelled(tally, by_feature)


def _spread(values: Array, kept: Array, otherwise: float) -> Array:
    every = np.full(len(kept), otherwise, values.dtype)
    every[kept] = values
    return every
