"""Label a table with a stored model, and write the result folder."""

import logging
import time
from typing import Any

from dclust.errors import InputError
from dclust.options.commands import PredictOptions
from dclust.options.keywords import takes
from dclust.options.table import Profiling, Reading
from dclust.report.advice import unseen_levels
from dclust.report.names import segment_names
from dclust.report.profile import Profile
from dclust.report.rules import stated_rules
from dclust.report.sections import Occasion, report_page
from dclust.results import folder
from dclust.results.model_file import load
from dclust.results.pipeline import Pipeline
from dclust.results.profiles import Profiles
from dclust.results.summaries import PredictionSummary
from dclust.spelling import option, spelled
from dclust.storage.location import Location
from dclust.tables.inference.profiled import profiled_columns
from dclust.tables.opening import open_table


@takes(PredictOptions)
def predict(options: PredictOptions) -> dict[str, Any]:
    """Do what `dclust predict` does, on the active Dask scheduler. Returns the summary."""
    return run_predict(options).to_json()


def run_predict(options: PredictOptions) -> PredictionSummary:
    started = time.perf_counter()
    source = Location.of(options.model)
    out = Location.of(options.out)
    model = load(source)
    if folder.holds_more_than_predictions(out) or out.real_path() == source.real_path():
        raise InputError(
            f"{option('out')} would replace the model and labels in {out}. Choose another."
        )
    reading = Reading.of(options)
    inputs = folder.given_inputs(options.inputs)
    table = open_table(folder.snapshot_beside(inputs, out), reading)
    pipeline = Pipeline.applying(model, table, reading, options.id)
    if model.id_column and not pipeline.roles.ids.column:
        logging.getLogger("dclust").warning(
            "The input has no column %r, so rows are numbered. %s names another id column.",
            model.id_column,
            spelled(option("id")),
        )
    profiled = profiled_columns(table, pipeline.roles, Profiling.of(options), reading)
    profiled = profiled.for_clusters(model.clusters.k)

    with folder.result_in(out) as stage:
        parts = len(pipeline.pieces)
        labelled = pipeline.label(
            model, folder.label_files(stage.hidden, parts), profiled=profiled, counts_repeats=True
        )
        profile = Profile.of(model, labelled)
        for warning in unseen_levels(profile):
            logging.getLogger("dclust").warning("%s", warning)
        clusters, account, labelling = pipeline.described(
            model, labelled, segment_names(profile), labelled.ids.repeats()
        )
        summary = PredictionSummary(
            clusters=clusters,
            account=account,
            labelling=labelling,
            profiles=Profiles.of(profiled, labelled.profiled, labelled.sizes),
            rules=stated_rules(profile, model.rules),
            passes=pipeline.passes,
        )
        occasion = Occasion.of_table(summary, inputs, options.examples)
        page = report_page(summary, profile, occasion) if options.report else None
        files = folder.write_result(stage.hidden, model, parts, page)
        summary = folder.finished(summary, files, started)
        stage.publish(summary.to_json(), files, folder.indent_for(model))
        return summary
