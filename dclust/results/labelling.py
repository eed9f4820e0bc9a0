"""Label a piece of a table, write its file, and keep a few of its rows for the profile."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dclust.engine import tasks
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.models import NOISE, Measured
from dclust.metrics.spread import Spread
from dclust.metrics.tally import Tally
from dclust.results.model import TableModel
from dclust.stats.strata import Strata
from dclust.storage.location import Location
from dclust.tables.arrays import arrow, as_text
from dclust.tables.labels import Ids, write_labels
from dclust.tables.pieces import FeaturePiece, Rows

_SAMPLE_VALUES, _MOST_SAMPLED = 2**19, 50_000
_TYPICAL_ROWS = 3
_STAGE = "Writing labels"


@dataclass(frozen=True)
class Labelled(Totals):
    """`missing` counts, for each feature, the rows that lacked it.

    `sample` has random rows of each cluster, and `typical` those nearest its centre. Both take
    noise as cluster k.
    """

    tally: Tally
    noise: int
    missing: Array
    sample: Strata
    typical: Strata


def label_pieces(
    model: TableModel, pieces: Sequence[FeaturePiece], ids: Ids, files: Sequence[Location],
    held: DaskPoints | None = None, *, has_missing: bool = True, sampled: bool = True,
    carried: Sequence[str] = (), spread: Spread | None = None,
) -> Labelled:  # fmt: skip
    """`held` are the pieces as fitted. Unless it `has_missing`, that spares a read of the files.

    The `carried` columns of the input are copied into the labels. The `spread` of these very rows
    makes their sample quicker to draw.
    """
    rows, k = sum(piece.span.rows for piece in pieces), len(model.cluster_ids)
    budget = min(_MOST_SAMPLED, max(2000, _SAMPLE_VALUES // model.preparation.width))
    least = max(1, min(25, 4 * budget // k))  # many clusters get a larger sample
    quota = (rows if rows <= budget else max(least, budget // k)) if sampled else 1
    bars = None
    if spread:  # a key above its cluster's bar is all but sure not to be among the lowest
        bars = (quota + 8 * quota**0.5 + 30) / np.roll(spread.counts, -1).clip(1)
    writers = [
        _Writer(model, p, ids, file, quota, bars, carried)
        for p, file in zip(pieces, files, strict=True)
    ]
    if not held:
        return tasks.merge_calls("label", [writer.from_files for writer in writers], _STAGE)
    reread = has_missing or not model.preparation.can_be_undone
    labelled = held.each([partial(writer.from_block, reread) for writer in writers], _STAGE)
    if emptied := [writers[n].from_files for n in sorted({*range(len(pieces))} - {*held.filled})]:
        labelled = labelled.merge(tasks.merge_calls("label", emptied, _STAGE))
    return labelled


@dataclass(frozen=True)
class _Writer:
    model: TableModel
    piece: FeaturePiece
    ids: Ids
    file: Location
    quota: int
    bars: Array | None
    carried: Sequence[str]

    def from_block(self, reread: bool, block: Block) -> Labelled:
        rows = self.piece.read_rows() if reread else Rows(block.rows, block.weights)
        return self._write(rows, self.model.clusters.measure_block(block))

    def from_files(self) -> Labelled:
        rows = self.piece.read_rows()
        return self._write(rows, self.model.clusters.measure(rows.values))

    def _write(self, rows: Rows, measured: Measured) -> Labelled:
        span, model, k = self.piece.span, self.model, len(self.model.cluster_ids)
        ids, distances = self.ids.read(span), measured.distances
        labels = _for_all(measured.labels, rows.kept, NOISE)
        with np.errstate(over="ignore"):
            scores = (distances / model.radii.take(measured.nearest)).astype(np.float32)
        by_row, by_feature = np.zeros(span.rows, np.int32), np.zeros(len(self.piece.features), int)
        if rows.missing is not None:
            by_row, by_feature = rows.missing.sum(axis=1, dtype=np.int32), rows.missing.sum(axis=0)
        columns: dict[str, Any] = {self.ids.name: ids, "cluster": model.ids_of(labels)}
        if model.names:
            columns["segment"] = pa.array([*model.names, None]).take(arrow(labels % (k + 1)))
        columns["distance"] = _for_all(distances, rows.kept, np.nan)
        columns["outlier_score"] = _for_all(scores, rows.kept, np.nan)
        columns["missing"] = by_row
        for name, values in model.clusters.described(measured.details).items():
            columns[name] = _for_all(values, rows.kept, None)
        for name in self.carried:
            columns[name] = pa.chunked_array([batch.columns[0] for batch in span.batches([name])])
        write_labels(self.file, columns)
        noise = 0 if measured.noise is None else int(measured.noise.sum())
        tally = measured.tally(measured.squared, rows.weights, k)
        return Labelled(tally, noise, by_feature, *self._samples(rows, measured, ids))

    def _samples(
        self, rows: Rows, measured: Measured, ids: pa.ChunkedArray
    ) -> tuple[Strata, Strata]:
        span, k = self.piece.span, len(self.model.cluster_ids)
        places, keys = (
            np.arange(span.rows),
            RandomStream(0).of("profile").uniform(span.rows, span.start),
        )
        if rows.kept is not None:
            places, keys = places[rows.kept], keys[rows.kept]
        strata = (
            measured.nearest
            if measured.noise is None
            else np.where(measured.noise, k, measured.nearest)
        )

        def raw(chosen: Array) -> Array:
            if rows.raw is None:
                return self.model.preparation.in_input_units(rows.values[chosen])
            return rows.raw[chosen].astype(np.float64)

        def sample(chosen: Array) -> dict[str, Array]:
            weights = np.ones(len(chosen)) if rows.weights is None else rows.weights[chosen]
            return {"raw": raw(chosen), "rows": rows.values[chosen], "weights": weights}

        def typical(chosen: Array) -> dict[str, Array]:
            cells = as_text(ids.take(places[chosen]).combine_chunks()).to_pylist()
            names = [str(cell)[:200] for cell in cells]
            return {"raw": raw(chosen), "ids": np.array(names, object)}

        positions = span.start + places
        if self.bars is not None:
            keys[keys > self.bars.take(strata)] = np.inf
        return (
            Strata.of(keys, positions, strata, k + 1, self.quota, sample),
            Strata.of(measured.squared, positions, strata, k + 1, _TYPICAL_ROWS, typical),
        )


def _for_all(values: Array, kept: Array | None, otherwise: float | None) -> Any:
    """From the rows that were kept to every row. With no `otherwise`, an Arrow array with nulls."""
    if kept is None:
        return pa.array(values) if values.dtype.kind in "UO" else values
    every = np.full(len(kept), otherwise or 0, values.dtype)
    every[kept] = values
    return pa.array(every, mask=~kept) if otherwise is None else every
