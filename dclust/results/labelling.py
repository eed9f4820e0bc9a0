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
from dclust.results.profiles import ColumnSums
from dclust.stats.strata import Strata
from dclust.storage.location import Location
from dclust.tables.arrays import arrow, as_text
from dclust.tables.feature_kinds import PlaceholderFeature
from dclust.tables.features import Feature, starts
from dclust.tables.labels import Ids, write_labels
from dclust.tables.names import output_name
from dclust.tables.pieces import FeaturePiece, Rows

_SAMPLE_VALUES = 2**19
_LEAST_SAMPLED = 2000
_MOST_SAMPLED = 50_000
_TYPICAL_ROWS = 3
_LONGEST_ID = 200
_STAGE = "Writing labels"


@dataclass(frozen=True)
class Labelled(Totals):
    """`missing` counts, for each feature, the rows that lacked it, or had `placeholders`.

    `sample` has random rows of each cluster, and `typical` those nearest its centre. Both take
    noise as cluster k.
    """

    tally: Tally
    noise: int
    missing: Array
    placeholders: Array
    sample: Strata
    typical: Strata
    profiled: ColumnSums | None


@dataclass(frozen=True)
class Sampling:
    """How many random rows of each cluster to keep."""

    quota: int = 1
    bars: Array | None = None
    """A random key above its cluster's bar is all but sure not to be among the lowest."""

    @classmethod
    def for_profile(cls, model: TableModel, rows: int, spread: Spread | None) -> "Sampling":
        """The `spread` of these very rows makes their sample quicker to draw."""
        k = len(model.cluster_ids)
        budget = min(_MOST_SAMPLED, max(_LEAST_SAMPLED, _SAMPLE_VALUES // model.preparation.width))
        least = max(1, min(25, 4 * budget // k))  # many clusters get a larger sample
        quota = rows if rows <= budget else max(least, budget // k)
        if spread is None:
            return cls(quota)
        sizes_with_noise_last = np.roll(spread.counts, -1)
        return cls(quota, (quota + 8 * quota**0.5 + 30) / sizes_with_noise_last.clip(1))


@dataclass(frozen=True)
class LabelWriter:
    """The `carried` columns of the input are copied into the labels, and the `profiled` summed."""

    model: TableModel
    piece: FeaturePiece
    ids: Ids
    file: Location
    sampling: Sampling
    carried: Sequence[str]
    profiled: Sequence[Feature]

    def from_block(self, reread: bool, block: Block) -> Labelled:
        rows = self.piece.read_rows() if reread else Rows(block.rows, block.weights)
        return self._label(rows, self.model.clusters.measure_block(block))

    def from_files(self) -> Labelled:
        rows = self.piece.read_rows()
        return self._label(rows, self.model.clusters.measure(rows.values))

    def _label(self, rows: Rows, measured: Measured) -> Labelled:
        ids = self.ids.read(self.piece.span)
        columns = self._columns(rows, measured)
        write_labels(self.file, {output_name(self.ids.name, columns): ids, **columns})

        missing = np.zeros(len(self.piece.features), int)
        if rows.missing is not None:
            missing = rows.missing.sum(axis=0)
        placeholders = _count_placeholders(self.piece.features, rows.raw)
        sample, typical = self._samples(rows, measured, ids)
        profiled = None
        if self.profiled:
            labels = _for_all(measured.labels, rows.kept, NOISE)
            profiled = ColumnSums.of(self.profiled, self.piece.span, labels, self.model.clusters.k)
        return Labelled(
            tally=measured.tally(measured.squared, rows.weights, self.model.clusters.k),
            noise=0 if measured.noise is None else int(measured.noise.sum()),
            missing=missing,
            placeholders=placeholders,
            sample=sample,
            typical=typical,
            profiled=profiled,
        )

    def _columns(self, rows: Rows, measured: Measured) -> dict[str, Any]:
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
        if rows.missing is None:
            columns["missing"] = np.zeros(span.rows, np.int32)
        else:
            columns["missing"] = rows.missing.sum(axis=1, dtype=np.int32)
        for name, values in model.clusters.described(measured.details).items():
            if name in columns:
                raise TypeError(f"A model's detail cannot be called {name!r}, as a label's is.")
            columns[name] = _for_all(values, rows.kept, None)
        for name in self.carried:
            columns[name] = pa.chunked_array([batch.columns[0] for batch in span.batches([name])])
        return columns

    def _unclipped(self, rows: Rows, measured: Measured, distances: Array) -> Array:
        """The distances to the same centres, had no far-out value been clipped."""
        if rows.raw is None:
            return distances
        clipped, values = self.model.preparation.unclipped(rows.raw)
        if not len(clipped):
            return distances
        clusters = self.model.clusters
        distances = distances.copy()
        distances[clipped] = clusters.distance.to_own(
            values, clusters.centers, measured.nearest[clipped]
        )
        return distances

    def _samples(
        self, rows: Rows, measured: Measured, ids: pa.ChunkedArray
    ) -> tuple[Strata, Strata]:
        span = self.piece.span
        k = self.model.clusters.k
        offsets = np.arange(span.rows)
        keys = RandomStream(0).of("profile").uniform(span.rows, span.start)
        if rows.kept is not None:
            offsets = offsets[rows.kept]
            keys = keys[rows.kept]
        strata = measured.nearest
        if measured.noise is not None:
            strata = np.where(measured.noise, k, strata)
        if self.sampling.bars is not None:
            keys[keys > self.sampling.bars.take(strata)] = np.inf

        def raw(chosen: Array) -> Array:
            if rows.raw is None:
                return self.model.preparation.in_input_units(rows.values[chosen])
            return rows.raw[chosen].astype(np.float64)

        def sample(chosen: Array) -> dict[str, Array]:
            weights = np.ones(len(chosen)) if rows.weights is None else rows.weights[chosen]
            return {"raw": raw(chosen), "rows": rows.values[chosen], "weights": weights}

        def typical(chosen: Array) -> dict[str, Array]:
            cells = as_text(ids.take(offsets[chosen]).combine_chunks()).to_pylist()
            names = [str(cell)[:_LONGEST_ID] for cell in cells]
            return {"raw": raw(chosen), "ids": np.array(names, object)}

        positions = span.start + offsets
        return (
            Strata.of(keys, positions, strata, k + 1, self.sampling.quota, sample),
            Strata.of(measured.costs, positions, strata, k + 1, _TYPICAL_ROWS, typical),
        )


def label_from_files(writers: Sequence[LabelWriter]) -> Labelled:
    return tasks.merge_calls("label", [writer.from_files for writer in writers], _STAGE)


def label_held(writers: Sequence[LabelWriter], held: DaskPoints, reread: bool) -> Labelled:
    """`held` are the writers' pieces. Unless they must be `reread`, only their ids are read."""
    labelled = held.each([partial(writer.from_block, reread) for writer in writers], _STAGE)
    filled = set(held.filled)
    emptied = [writer for index, writer in enumerate(writers) if index not in filled]
    return labelled.merge(label_from_files(emptied)) if emptied else labelled


def _count_placeholders(features: Sequence[Feature], raw: Array | None) -> Array:
    counts = np.zeros(len(features), int)
    for index, (feature, first) in enumerate(zip(features, starts(features), strict=True)):
        if raw is not None and isinstance(feature, PlaceholderFeature):
            counts[index] = np.count_nonzero(raw[:, first + 1] == 1)
    return counts


def _for_all(values: Array, kept: Array | None, otherwise: float | None) -> Any:
    """From the rows that were kept to every row. With no `otherwise`, an Arrow array with nulls."""
    if kept is None:
        return pa.array(values) if values.dtype.kind in "UO" else values
    every = np.full(len(kept), otherwise or 0, values.dtype)
    every[kept] = values
    return pa.array(every, mask=~kept) if otherwise is None else every
