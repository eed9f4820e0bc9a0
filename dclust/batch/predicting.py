"""Label a table with a stored model, and write the result folder."""

import logging
import time
from dataclasses import replace
from functools import partial

from dclust.batch.given import Given
from dclust.batch.result import Finished, Result, result_of
from dclust.options.commands import PredictOptions
from dclust.options.keywords import takes
from dclust.options.table import Profiling, Reading
from dclust.report.advice import unseen_levels
from dclust.report.names import generated_names
from dclust.report.profile import Profile
from dclust.report.rules import stated_rules
from dclust.report.sections import Occasion, report_page
from dclust.results import folder
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.results.pipeline import Pipeline
from dclust.results.profiles import Profiles
from dclust.results.records import plain
from dclust.results.summaries import PredictionSummary
from dclust.spelling import option, spelled
from dclust.storage.location import Location
from dclust.tables.inference.profiled import profiled_columns
from dclust.tables.opening import open_table


@takes(PredictOptions)
def predict(options: PredictOptions) -> Result:
    """Do what `dclust predict` does, on the active Dask scheduler.

    It takes and returns what `dclust.fit` does. `model` may also be a result, or its `model`.
    """
    return result_of(partial(run_predict, options), options.inputs, options.out)


def run_predict(options: PredictOptions, source: Given, out: Location) -> Finished:
    started = time.perf_counter()
    model = load(options.model)
    is_stored = not isinstance(options.model, TableModel)
    if is_stored and out.real_path() == Location.of(options.model).real_path():
        raise folder.would_lose_a_model(out)
    folder.require_no_fit_in(out)
    reading = Reading.of(options)
    profiling = Profiling.of(options)

    with source.staged(out) as (snapshot, stage):
        table = open_table(snapshot, reading)
        pipeline = Pipeline.applying(model, table, reading, options.id)
        if model.id_column and not pipeline.roles.ids.column:
            logging.getLogger("dclust").warning(
                "The input has no column %r, so rows are numbered. %s names another id column.",
                model.id_column,
                spelled(option("id")),
            )
        profiled = profiled_columns(table, pipeline.roles, profiling, reading)
        profiled = profiled.for_clusters(model.clusters.k)
        parts = len(pipeline.pieces)
        label_files = folder.label_files(stage.hidden, parts)
        labelled = pipeline.label(model, label_files, profiled=profiled, counts_repeats=True)
        profile = Profile.of(model, labelled)
        for warning in unseen_levels(profile):
            logging.getLogger("dclust").warning("%s", warning)
        if not model.descriptions:
            model = replace(model, descriptions=generated_names(profile))

        clusters, account, labelling = pipeline.described(
            model, labelled, model.names or model.descriptions, labelled.ids.repeats()
        )
        summary = PredictionSummary(
            clusters=clusters,
            account=account,
            labelling=labelling,
            profiles=Profiles.of(profiled, labelled.profiled, labelled.sizes),
            rules=stated_rules(profile, model.rules),
            passes=pipeline.passes,
            source=source.source(snapshot, plain(profiling) | plain(reading)),
        )
        occasion = Occasion.of_table(summary, source.paths, options.examples)
        page = report_page(summary, profile, occasion) if options.report else None
        summary = folder.published(stage, summary, model, parts, page, started)
    return Finished(summary=summary, model=model, profile=profile, page=page, table=table)
