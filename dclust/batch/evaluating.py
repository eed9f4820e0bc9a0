"""Score a stored model on a table."""

import logging
import math
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.batch.given import given
from dclust.batch.result import scratch_folder
from dclust.engine import progress, tasks
from dclust.engine.blocks import Block
from dclust.engine.summaries import Totals
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.models import CenteredModel
from dclust.metrics.contingency import Agreement, Contingency
from dclust.metrics.dispersion import separation_of
from dclust.metrics.silhouettes import silhouette_of
from dclust.options.commands import EvaluateOptions
from dclust.options.keywords import takes
from dclust.options.table import Reading
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.results.pipeline import Pipeline
from dclust.results.records import Omitted, Record
from dclust.results.summaries import RowAccount
from dclust.storage.location import Location
from dclust.tables import text
from dclust.tables.arrays import is_nested
from dclust.tables.opening import open_table
from dclust.tables.pieces import FeaturePiece
from dclust.tables.table import Table


@dataclass(frozen=True, kw_only=True)
class AgainstTruth(Agreement, Record):
    without_truth: int


@dataclass(frozen=True, kw_only=True)
class Evaluation(Record):
    """A model's scores, which `docs/scores.md` explains. Lists follow `cluster_ids`."""

    rows: int
    k: int
    cluster_ids: list[int]
    sizes: list[int]
    noise: int
    dropped: int
    account: RowAccount
    weight: str | None
    sse: float
    mean_distortion: float
    calinski_harabasz: float | None
    davies_bouldin: float | None
    silhouette: float | None
    silhouette_standard_error: float | None
    silhouette_rows: int
    silhouettes: list[float | None]
    truth: Omitted[AgainstTruth]


@takes(EvaluateOptions)
def evaluate(options: EvaluateOptions) -> dict[str, Any]:
    """Do what `dclust evaluate` does, on the active Dask scheduler. Returns the scores.

    It takes what `dclust.predict` does.
    """
    return run_evaluate(options).to_json()


def run_evaluate(options: EvaluateOptions) -> Evaluation:
    model = load(options.model)
    source = given(options.inputs)
    with scratch_folder() if source.needs_scratch else nullcontext(".") as scratch:
        snapshot = source.snapshot(Location.of(scratch))
        return _evaluated(model, open_table(snapshot, Reading.of(options)), options)


def _evaluated(model: TableModel, table: Table, options: EvaluateOptions) -> Evaluation:
    reading = Reading.of(options)
    classes = table.schema[options.truth] if options.truth else None
    if classes and classes.has(is_nested):
        raise InputError(f"Column {classes.name!r} holds lists or records, not classes.")
    pipeline = Pipeline.applying(model, table, reading)
    weight = pipeline.roles.weight
    if model.weight_column and not weight:
        logging.getLogger("dclust").warning(
            "The input has no column %r, so every row weighs 1.", model.weight_column
        )

    truth = _against_truth(model.clusters, pipeline, classes.name, reading) if classes else None

    points = pipeline.points
    progress.report("Scoring", 0)
    k = model.clusters.k
    labeller = partial(_labels, model.clusters)
    spread = pipeline.spread(model.clusters)
    separation = separation_of(points, labeller, k)
    silhouette = silhouette_of(points, labeller, k, RandomStream(options.seed))
    by_cluster = silhouette.by_cluster.tolist() if silhouette else [math.nan] * k
    sse = math.fsum(spread.sums())
    dropped = table.rows - points.survey.rows
    return Evaluation(
        rows=points.survey.rows,
        k=k,
        cluster_ids=list(model.cluster_ids),
        sizes=spread.counts[1:].tolist(),
        noise=int(spread.counts[0]),
        dropped=dropped,
        account=RowAccount.of(table.counts, labelled=points.survey.rows, dropped=dropped),
        weight=weight.name if weight else None,
        sse=sse,
        mean_distortion=sse / (math.fsum(spread.mass()) or 1),
        calinski_harabasz=separation.calinski_harabasz,
        davies_bouldin=separation.davies_bouldin,
        silhouette=silhouette.score if silhouette else None,
        silhouette_standard_error=silhouette.standard_error if silhouette else None,
        silhouette_rows=silhouette.rows if silhouette else 0,
        silhouettes=[None if math.isnan(score) else score for score in by_cluster],
        truth=truth,
    )


def _against_truth(
    model: CenteredModel, pipeline: Pipeline, column: str, reading: Reading
) -> AgainstTruth:
    counts = [partial(_count, model, piece, column, reading) for piece in pipeline.pieces]
    counted = tasks.merge_calls("truth", counts, "Counting")
    return AgainstTruth(**asdict(counted.table.agreement()), without_truth=counted.unknown)


def _labels(model: CenteredModel, block: Block) -> Array:
    return model.measure_block(block).labels


@dataclass(frozen=True)
class _Counted(Totals):
    table: Contingency
    unknown: int


def _count(model: CenteredModel, piece: FeaturePiece, column: str, reading: Reading) -> _Counted:
    """Count the rows of one piece by their true class and their cluster."""
    rows = piece.read_rows()
    # As text, so that a class is the same in files that store it as 1, 1.0 and "1".
    cells = [
        text.cells(batch.columns[0], reading.nulls, usual_nulls=False)
        for batch in piece.span.batches([column])
    ]
    classes = text.without_zero_decimals(pa.chunked_array(cells))
    if rows.kept is not None:
        classes = classes.filter(rows.kept)
    known = np.asarray(pc.fill_null(pc.not_equal(classes, "nan"), False))
    labels = model.measure(rows.values).labels[known]
    weights = None if rows.weights is None else rows.weights[known]
    table = Contingency.of(np.asarray(classes.filter(known)), labels, weights)
    return _Counted(table, unknown=int((~known).sum()))
