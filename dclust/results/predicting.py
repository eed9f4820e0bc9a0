"""Label a table with a stored model, and write the result folder."""

import logging
import time
from contextlib import suppress
from typing import Any

from dclust.engine import tasks
from dclust.errors import InputError
from dclust.results import folder
from dclust.results.model_file import load
from dclust.storage.commit import recover
from dclust.storage.location import Location, PathLike
from dclust.tables.features import feature_pieces
from dclust.tables.labels import Ids
from dclust.tables.table import Table


def predict(
    model: PathLike | Location,
    inputs: folder.Inputs,
    out: PathLike | Location,
    *,
    id: str | None = None,
) -> dict[str, Any]:
    """Do what `dclust predict` does, on the active Dask scheduler. Returns the summary."""
    started, source, out = time.perf_counter(), Location.of(model), Location.of(out)
    stored = load(source)
    recover(out)
    if out.real_path() == source.real_path() or _holds_a_fit(out):
        raise InputError(f"--out would replace the model and labels in {out}. Choose another.")
    table = Table.open(folder.input_files(inputs, out))
    known = table.schema.columns
    ids = Ids.of(table.schema, id or (stored.id_column if stored.id_column in known else None))
    weight = stored.weight_column if stored.weight_column in known else None
    pieces = feature_pieces(table, stored.preparation, weight)
    if stored.id_column and not ids.column:
        logging.getLogger("dclust").warning(
            "The input has no column %r, so rows are numbered. --id names another id column.",
            stored.id_column,
        )

    with folder.result_in(out) as stage:
        writers = folder.LabelWriter.for_each(stored, pieces, ids, stage)
        jobs = [tasks.task("label", writer.from_files) for writer in writers]
        tally = tasks.merge_results(jobs, "Writing labels")
        summary = {
            **folder.describe(stored, tally.sizes, tally.sse),
            "id": ids.column,
            "weight": weight,
            "iterations": 0,
            "passes": 1,
        }
        return folder.publish(stage, stored, len(pieces), summary, started)


def _holds_a_fit(out: Location) -> bool:
    with suppress(OSError, ValueError, TypeError):
        return "seed" in (out / folder.SUMMARY_FILE).read_json()
    return False
