"""Score a stored model on a table."""

import logging
import math
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.batch.predicting import roles_in
from dclust.engine import progress, tasks
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.summaries import Totals
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.models import CenteredModel, spread_of
from dclust.metrics.contingency import Contingency
from dclust.metrics.dispersion import separation_of
from dclust.metrics.silhouettes import silhouette_of
from dclust.options.commands import EvaluateOptions
from dclust.options.keywords import takes
from dclust.options.table import Reading
from dclust.results.folder import given_inputs
from dclust.results.model_file import load
from dclust.tables import text
from dclust.tables.arrays import is_nested
from dclust.tables.opening import open_table
from dclust.tables.pieces import FeaturePiece, feature_pieces
from dclust.tables.sources.formats import snapshot_of


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> dict[str, Any]:
    """Do what `dclust evaluate` does, on the active Dask scheduler. Returns the scores."""
    stored, reading = load(options.model), options.part(Reading)
    inputs, truth, seed = options.inputs, options.truth, options.seed
    table = open_table(snapshot_of(given_inputs(inputs)), reading)
    classes = table.schema[truth] if truth else None
    if classes and classes.has(is_nested):
        raise InputError(f"Column {classes.name!r} holds lists or records, not classes.")
    roles, fitted, k = (
        roles_in(table, stored, None, reading),
        stored.clusters,
        len(stored.cluster_ids),
    )
    if stored.weight_column and not roles.weight:
        logging.getLogger("dclust").warning(
            "The input has no column %r, so every row weighs 1.", stored.weight_column
        )
    pieces = feature_pieces(table, roles, stored.preparation.missing, stored.preparation)
    against_truth: dict[str, Any] = {}
    if classes:
        counts = [_Count(fitted, piece, classes.name, reading) for piece in pieces]
        counted = tasks.merge_calls("truth", counts, "Counting")
        against_truth = {**asdict(counted.table.agreement()), "without_truth": counted.unknown}
    points, labeller = DaskPoints(pieces), partial(_labels, fitted)
    progress.report("Scoring", 0)
    spread, separation = spread_of(points, fitted), separation_of(points, labeller, k)
    silhouette = silhouette_of(points, labeller, k, RandomStream(seed))
    by_cluster = silhouette.by_cluster.tolist() if silhouette else [math.nan] * k
    sse = math.fsum(spread.sums())
    dropped = table.rows - points.survey.rows
    return {
        "rows": points.survey.rows,
        "k": k,
        "cluster_ids": list(stored.cluster_ids),
        "sizes": spread.counts[1:].tolist(),
        "noise": int(spread.counts[0]),
        "dropped": dropped,
        **table.counts.described(labelled=points.survey.rows, dropped=dropped),
        "weight": roles.weight and roles.weight.name,
        "sse": sse,
        "mean_distortion": sse / (math.fsum(spread.mass()) or 1),
        "calinski_harabasz": separation.calinski_harabasz,
        "davies_bouldin": separation.davies_bouldin,
        "silhouette": silhouette and silhouette.score,
        "silhouette_standard_error": silhouette and silhouette.standard_error,
        "silhouette_rows": silhouette.rows if silhouette else 0,
        "silhouettes": [None if math.isnan(score) else score for score in by_cluster],
        **against_truth,
    }


def _labels(model: CenteredModel, block: Block) -> Array:
    return model.measure_block(block).labels


@dataclass(frozen=True)
class _Counted(Totals):
    table: Contingency
    unknown: int


@dataclass(frozen=True)
class _Count:
    model: CenteredModel
    piece: FeaturePiece
    column: str
    reading: Reading

    def __call__(self) -> _Counted:
        # As text, so that a class is the same in files that store it as 1, 1.0 and "1".
        rows, batches = self.piece.read_rows(), self.piece.span.batches([self.column])
        cells = [text.cells(b.columns[0], self.reading.nulls, usual_nulls=False) for b in batches]
        classes = text.without_zero_decimals(pa.chunked_array(cells))
        classes = classes if rows.kept is None else classes.filter(rows.kept)
        known = np.asarray(pc.fill_null(pc.not_equal(classes, "nan"), False))
        labels = self.model.measure(rows.values).labels[known]
        weights = None if rows.weights is None else rows.weights[known]
        table = Contingency.of(np.asarray(classes.filter(known)), labels, weights)
        return _Counted(table, int((~known).sum()))
