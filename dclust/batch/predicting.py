"""Label a table with a stored model, and write the result folder."""

import logging
import time
from contextlib import suppress
from typing import Any

from dclust.errors import InputError
from dclust.options.commands import PredictOptions
from dclust.options.keywords import takes
from dclust.options.table import Reading
from dclust.report.names import segment_names
from dclust.report.profile import Profile
from dclust.report.sections import report_page
from dclust.results import folder
from dclust.results.labelling import label_pieces
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.spelling import option, spelled
from dclust.storage.commit import recover
from dclust.storage.location import Location
from dclust.tables.inference.roles import Roles
from dclust.tables.opening import open_table
from dclust.tables.pieces import feature_pieces
from dclust.tables.table import Table


@takes(PredictOptions)
def predict(options: PredictOptions) -> dict[str, Any]:
    """Do what `dclust predict` does, on the active Dask scheduler. Returns the summary."""
    started, source, out = time.perf_counter(), Location.of(options.model), Location.of(options.out)
    inputs, id, report = options.inputs, options.id, options.report
    stored = load(source)
    recover(out)
    if out.real_path() == source.real_path() or _holds_a_fit(out):
        raise InputError(
            f"{option('out')} would replace the model and labels in {out}. Choose another."
        )
    reading = options.part(Reading)
    table = open_table(folder.snapshot_beside(folder.given_inputs(inputs), out), reading)
    roles = roles_in(table, stored, id, reading)
    if stored.id_column and not roles.ids.column:
        logging.getLogger("dclust").warning(
            "The input has no column %r, so rows are numbered. %s names another id column.",
            stored.id_column,
            spelled(option("id")),
        )
    with folder.result_in(out) as stage:
        pieces = feature_pieces(table, roles, stored.preparation.missing, stored.preparation)
        labelled = label_pieces(stored, pieces, roles.ids, folder.label_files(stage, len(pieces)))
        profile = Profile.of(stored, labelled)
        summary = folder.describe_table(stored, table, roles, labelled)
        summary |= {"names": list(segment_names(profile)), "iterations": 0, "passes": 1}
        page = report_page(summary, profile) if report else None
        return folder.publish(stage, stored, len(pieces), summary, started, page)


def roles_in(table: Table, model: TableModel, id: str | None, reading: Reading) -> Roles:
    """The model's columns in a new table, which need not have its id or its weight."""
    id_column, weight = (
        name and table.schema.names.find(name) for name in (model.id_column, model.weight_column)
    )
    return Roles.of_model(table, model.preparation.features, id or id_column, weight, reading)


def _holds_a_fit(out: Location) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, TypeError):
        return "seed" in (out / folder.SUMMARY_FILE).read_json()
    return False
