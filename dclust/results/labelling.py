"""Label a piece of a table, write its file, and keep a few of its rows for the profile."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from dclust.engine import tasks
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.summaries import Totals, merged
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.models import NOISE, Measured
from dclust.metrics.tally import Tally
from dclust.results.model import TableModel
from dclust.results.profiles import ColumnSums
from dclust.results.sampling import Sampling
from dclust.stats.strata import Strata
from dclust.storage.location import Location
from dclust.tables.arrays import arrow, as_text
from dclust.tables.inference.profiled import UNREADABLE, Profiled
from dclust.tables.labels import Ids, write_labels
from dclust.tables.names import output_name
from dclust.tables.pieces import FeaturePiece, Rows
from dclust.tables.repeats import SeenIds

_LONGEST_ID = 200
_LONGEST_CAPTION = 500
_STAGE = "Writing labels"


@dataclass(frozen=True)
class Labelled(Totals):
    """`missing` counts, for each feature, the rows that lacked it, or had `placeholders`.

    `sample` has random rows of each cluster, and `typical` those nearest its centre. Both take
    noise as cluster k, and have any `captions`.
    """

    tally: Tally
    noise: int
    missing: Array
    placeholders: Array
    sample: Strata
    typical: Strata
    profiled: ColumnSums | None
    ids: SeenIds

    @property
    def sizes(self) -> Array:
        """Those of the clusters, and then of the noise."""
        return np.append(self.tally.sizes, self.noise)


@dataclass(frozen=True)
class LabelWriter:
    """The `carried` columns of the input are copied into the labels, and the `profiled` summed.

    A `compared` share of the ids is kept, to count those that repeat.
    """

    model: TableModel
    piece: FeaturePiece
    ids: Ids
    file: Location
    sampling: Sampling
    carried: Sequence[str]
    profiled: Profiled
    compared: float

    def from_block(self, block: Block) -> Labelled:
        originals = block.aside.opened() if block.aside else self.piece.read_rows().originals
        rows = Rows(block.rows, block.weights, originals)
        return self._label(rows, self.model.clusters.measure_block(block))

    def from_files(self) -> Labelled:
        rows = self.piece.read_rows()
        return self._label(rows, self.model.clusters.measure(rows.values))

    def _label(self, rows: Rows, measured: Measured) -> Labelled:
        span = self.piece.span
        k = self.model.clusters.k
        missing_by_row, missing = rows.originals.missing(self.piece.features, span.rows)
        sample, typical = self._samples(rows, measured)
        columns = self._columns(rows, measured, missing_by_row)
        seen, names = self._write(columns, named=typical.positions - span.start)
        profiled = None
        if self.profiled.features:
            slots = _for_all(_with_noise_last(measured, k), rows.kept, k + 1)
            profiled = ColumnSums.of(self.profiled, span, slots, k)
        if self.profiled.caption:
            sample, typical = self._captioned(self.profiled.caption, sample, typical)
        return Labelled(
            tally=measured.tally(measured.squared, rows.weights, k),
            noise=0 if measured.noise is None else int(measured.noise.sum()),
            missing=missing,
            placeholders=rows.originals.placeholders,
            sample=sample,
            typical=replace(typical, columns={**typical.columns, "ids": names}),
            profiled=profiled,
            ids=seen,
        )

    def _write(self, columns: pa.Table, named: Array) -> tuple[SeenIds, Array]:
        """Write the columns beside their ids. Also returns the ids of the `named` rows."""
        id_name = output_name(self.ids.name, columns.column_names)
        seen = []
        names: list[str] = []

        def parts() -> Iterator[pa.Table]:
            start = 0
            for ids in self.ids.runs(self.piece.span):
                here = named[(named >= start) & (named < start + len(ids))] - start
                cells = as_text(ids.take(here).combine_chunks()).to_pylist()
                names.extend(str(cell)[:_LONGEST_ID] for cell in cells)
                seen.append(SeenIds.of(ids, self.compared))
                yield columns.slice(start, len(ids)).add_column(0, id_name, ids)
                start += len(ids)

        write_labels(self.file, parts())
        return merged(*seen), np.array(names, object)

    def _captioned(self, name: str, *samples: Strata) -> list[Strata]:
        """The samples, with each row's text in the column `name`."""
        span = self.piece.span
        wanted = np.unique(np.concatenate([each.positions for each in samples])) - span.start
        texts = np.full(len(wanted), "", object)
        with suppress(*UNREADABLE):
            for batch in span.batches([name]):
                ends = batch.offset, batch.offset + len(batch.columns)
                here = slice(*np.searchsorted(wanted, ends))
                cells = as_text(batch.columns[0].take(arrow(wanted[here] - batch.offset)))
                texts[here] = [(cell or "")[:_LONGEST_CAPTION] for cell in cells.to_pylist()]
        captioned = []
        for each in samples:
            own = texts[np.searchsorted(wanted, each.positions - span.start)]
            captioned.append(replace(each, columns={**each.columns, "captions": own}))
        return captioned

    def _columns(self, rows: Rows, measured: Measured, missing: Array) -> pa.Table:
        """All but the id, with an entry for every row of the span."""
        span = self.piece.span
        model = self.model
        distances = measured.distances
        labels = _for_all(measured.labels, rows.kept, NOISE)
        with np.errstate(over="ignore"):
            radii = model.radii.take(measured.nearest)
            scores = (self._unclipped(rows, measured, distances) / radii).astype(np.float32)

        columns: dict[str, Any] = {"cluster": model.ids_of(labels)}
        if model.names:
            names_with_noise_last = pa.array([*model.names, None])
            columns["segment"] = names_with_noise_last.take(arrow(labels % (len(model.names) + 1)))
        columns["distance"] = _for_all(distances, rows.kept, np.nan)
        columns["outlier_score"] = _for_all(scores, rows.kept, np.nan)
        columns["missing"] = missing
        for name, values in model.clusters.described(measured.details).items():
            if name in columns:
                raise TypeError(f"A model's detail cannot be called {name!r}, as a label's is.")
            columns[name] = _for_all(values, rows.kept, None)
        for name in self.carried:
            columns[name] = pa.chunked_array([batch.columns[0] for batch in span.batches([name])])
        arrays = [
            arrow(each) if isinstance(each, np.ndarray) else each for each in columns.values()
        ]
        return pa.Table.from_arrays(arrays, list(columns))

    def _unclipped(self, rows: Rows, measured: Measured, distances: Array) -> Array:
        """The distances to the same centres, had no far-out value been clipped."""
        chosen, values = self.model.preparation.unclipped(rows.originals.values)
        if not len(chosen):
            return distances
        clipped = rows.originals.lost[chosen]
        clusters = self.model.clusters
        distances = distances.copy()
        distances[clipped] = clusters.distance.to_own(
            values, clusters.centers, measured.nearest[clipped]
        )
        return distances

    def _samples(self, rows: Rows, measured: Measured) -> tuple[Strata, Strata]:
        span = self.piece.span
        k = self.model.clusters.k
        positions = np.arange(span.start, span.start + span.rows)
        keys = RandomStream(0).of("profile").uniform(span.rows, span.start)
        if rows.kept is not None:
            positions = positions[rows.kept]
            keys = keys[rows.kept]
        strata = _with_noise_last(measured, k)
        keys[keys > self.sampling.bars(strata, k + 1).take(strata)] = np.inf

        def typical(chosen: Array) -> dict[str, Array]:
            raw = self.model.preparation.recovered(rows.values[chosen])
            if not self.model.preparation.is_sparse:
                rows.originals.restore(chosen, raw)
            return {"raw": raw}

        def sample(chosen: Array) -> dict[str, Array]:
            weights = np.ones(len(chosen)) if rows.weights is None else rows.weights[chosen]
            return {**typical(chosen), "rows": rows.values[chosen], "weights": weights}

        return (
            Strata.of(keys, positions, strata, k + 1, self.sampling.quota, sample),
            Strata.of(measured.costs, positions, strata, k + 1, self.sampling.typical, typical),
        )


def label_from_files(writers: Sequence[LabelWriter]) -> Labelled:
    return tasks.merge_calls("label", [writer.from_files for writer in writers], _STAGE)


def label_held(writers: Sequence[LabelWriter], held: DaskPoints) -> Labelled:
    """`held` are the writers' pieces, so only their ids are read."""
    labelled = held.each([writer.from_block for writer in writers], _STAGE)
    filled = set(held.filled)
    emptied = [writer for index, writer in enumerate(writers) if index not in filled]
    return labelled.merge(label_from_files(emptied)) if emptied else labelled


def _with_noise_last(measured: Measured, k: int) -> Array:
    """The labels as int32, with k for noise."""
    labels = measured.nearest
    if measured.noise is not None:
        labels = np.where(measured.noise, k, labels)
    return labels.astype(np.int32, copy=False)


def _for_all(values: Array, kept: Array | None, otherwise: float | None) -> Any:
    """From the rows that were kept to every row. With no `otherwise`, an Arrow array with nulls."""
    if kept is None:
        return pa.array(values) if values.dtype.kind in "UO" else values
    every = np.full(len(kept), otherwise or 0, values.dtype)
    every[kept] = values
    return pa.array(every, mask=~kept) if otherwise is None else every
