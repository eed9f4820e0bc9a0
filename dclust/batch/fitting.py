"""Cluster a table, and write the result folder."""

import logging
import time
from dataclasses import replace
from typing import Any

from dclust.engine import checkpoints
from dclust.methods import checks
from dclust.methods.plan import Plan
from dclust.options.commands import FitOptions
from dclust.options.flags import flag_spelling
from dclust.options.keywords import takes
from dclust.options.table import ColumnChoice, Profiling, Reading, Recipe
from dclust.report.advice import imbalance
from dclust.report.command import repeating_command
from dclust.report.names import generated_names
from dclust.report.profile import Profile
from dclust.report.rules import rule_book, stated_rules
from dclust.report.sections import Occasion, report_page
from dclust.report.stability import stability_of
from dclust.results import folder
from dclust.results.pipeline import Pipeline, suited_to
from dclust.results.profiles import Profiles
from dclust.results.records import plain
from dclust.results.summaries import FitSummary, Fitting
from dclust.spelling import spelled
from dclust.storage.checkpoint import signature_of
from dclust.storage.location import Location
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.inference.profiled import profiled_columns
from dclust.tables.opening import open_table

_AS_STORED = flag_spelling(FitOptions)
"""A result is the same whoever asked for it, and its report has the command that repeats it."""


@takes(FitOptions)
def fit(options: FitOptions) -> dict[str, Any]:
    """Do what `dclust fit` does, on the active Dask scheduler. Returns the summary."""
    return run_fit(options).to_json()


def run_fit(options: FitOptions) -> FitSummary:
    started = time.perf_counter()
    out = Location.of(options.out)
    inputs = folder.given_inputs(options.inputs)
    plan = Plan.of(
        options.method,
        options.k,
        options.settings or {},
        outliers=options.outliers,
        min_size=options.min_size,
        max_size=options.max_size,
    )
    choice = ColumnChoice.of(options)
    recipe = Recipe.of(options)
    reading = Reading.of(options)
    profiling = Profiling.of(options)

    snapshot = folder.snapshot_beside(inputs, out)
    table = open_table(snapshot, reading)
    checks.enough_rows(table.rows, plan.method.k or 1)
    table_options = plain(choice) | plain(profiling) | plain(recipe) | plain(reading)
    choice, recipe = suited_to(plan.method, choice, recipe)
    roles = assign_roles(
        table, choice, recipe, reading, takes_vectors=True, profiled=options.profile
    )
    if roles.features[0].is_sparse:
        plan.require_takes_sparse()
    profiled = profiled_columns(table, roles, profiling, reading, choice.categorical)
    signature = signature_of(
        snapshot.versions, table_options, plan.name, plain(plan.method), plan.wanted, options.seed
    )

    with folder.result_in(out) as stage, checkpoints.kept_in(out, signature):
        if roles.features[0].is_sparse:
            pipeline = Pipeline.of_sparse(table, roles, recipe, plan.method.kind_of_distance)
            ranges = None
        else:
            pipeline, ranges = Pipeline.learning(table, roles, recipe)
        outcome = pipeline.fit(plan, options.seed)
        model = pipeline.model(plan.name, outcome.model)
        parts = len(pipeline.pieces)
        profiled = profiled.for_clusters(model.clusters.k)
        label_files = folder.label_files(stage.hidden, parts)
        labelled = pipeline.label(model, label_files, profiled=profiled, counts_repeats=True)
        profile = Profile.of(model, labelled)
        model = replace(model, descriptions=generated_names(profile), rules=rule_book(profile))

        advice = imbalance(model, labelled.tally.sizes, ranges)
        for warning in advice:
            logging.getLogger("dclust").warning("%s", spelled(warning))
        clusters, account, labelling = pipeline.described(
            model, labelled, model.descriptions, labelled.ids.repeats()
        )
        summary = FitSummary(
            clusters=clusters,
            account=account,
            labelling=labelling,
            passes=pipeline.passes,
            fitting=Fitting.of(outcome),
            columns=pipeline.roles.explained(_AS_STORED),
            treatments=tuple(model.preparation.treatments()),
            profiles=Profiles.of(profiled, labelled.profiled, labelled.sizes),
            rules=stated_rules(profile, model.rules),
            stability=stability_of(profile, outcome.method, options.seed),
            warnings=tuple(_AS_STORED.of(warning) for warning in advice),
            inputs=[str(each) for each in inputs],
            options=table_options,
        )

        page = None
        if options.report:
            page = report_page(
                summary,
                profile,
                Occasion.of_table(summary, inputs, options.examples, repeating_command(summary)),
            )
        files = folder.write_result(stage.hidden, model, parts, page)
        summary = folder.finished(summary, files, started)
        stage.publish(summary.to_json(), files, folder.indent_for(model))
        return summary
