"""Cluster a table, and write the result folder."""

import logging
import time
from dataclasses import replace
from functools import partial

from dclust.batch.given import Given
from dclust.batch.result import Finished, Result, result_of
from dclust.engine import checkpoints
from dclust.methods import checks
from dclust.methods.plan import Plan
from dclust.options.commands import FitOptions
from dclust.options.flags import flag_spelling
from dclust.options.keywords import takes
from dclust.options.table import ColumnChoice, OtherColumns, Profiling, Reading, Recipe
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
from dclust.spelling import option, spelled
from dclust.storage.checkpoint import signature_of
from dclust.storage.location import Location
from dclust.tables.inference.assigning import assign_roles, numbers_as_text
from dclust.tables.inference.profiled import Profiled, profiled_columns
from dclust.tables.inference.roles import Roles
from dclust.tables.opening import open_table
from dclust.tables.table import Table

_AS_STORED = flag_spelling(FitOptions)
"""A result is the same whoever asked for it, and its report has the command that repeats it."""


@takes(FitOptions)
def fit(options: FitOptions) -> Result:
    """Do what `dclust fit` does, on the active Dask scheduler.

    `inputs` may also be a frame of pandas, Polars, Arrow or Dask. Without `out`, the result is in
    a temporary folder. Returns the summary, with `labels`, `profile` and `model` on it.
    """
    return result_of(partial(run_fit, options), options.inputs, options.out)


def run_fit(options: FitOptions, source: Given, out: Location) -> Finished:
    started = time.perf_counter()
    plan = Plan.of(
        options.method,
        options.k,
        options.settings or {},
        outliers=options.outliers,
        min_size=options.min_size,
        max_size=options.max_size,
    )
    groups = (ColumnChoice, Profiling, OtherColumns, Recipe, Reading)
    table_options = {key: value for g in groups for key, value in plain(g.of(options)).items()}

    with source.staged(out) as (snapshot, stage):
        table = open_table(snapshot, Reading.of(options))
        roles, recipe, profiled = _columns(table, plan, options)
        if not source.paths:
            _warn_of_numbers_as_text(table, roles)
        signature = signature_of(
            snapshot.versions,
            table_options,
            plan.name,
            plain(plan.method),
            plan.wanted,
            options.seed,
        )
        with checkpoints.kept_in(out, signature):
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
                source=source.source(snapshot, table_options),
            )

            page = None
            if options.report:
                repeat = repeating_command(summary)
                occasion = Occasion.of_table(summary, source.paths, options.examples, repeat)
                page = report_page(summary, profile, occasion)
            summary = folder.published(stage, summary, model, parts, page, started)
    return Finished(summary=summary, model=model, profile=profile, page=page, table=table)


def _warn_of_numbers_as_text(table: Table, roles: Roles) -> None:
    """One blank cell makes pandas read a column as text, and a notebook shows no list of roles."""
    for name in numbers_as_text(table, roles):
        logging.getLogger("dclust").warning(
            "Column %r holds numbers as text, so it is not clustered. To use it, name it in %s.",
            name,
            spelled(option("as_is")),
        )


def _columns(table: Table, plan: Plan, options: FitOptions) -> tuple[Roles, Recipe, Profiled]:
    """What is clustered, how it is prepared, and what is profiled."""
    checks.enough_rows(table.rows, plan.method.k or 1)
    reading = Reading.of(options)
    choice, recipe = suited_to(plan.method, ColumnChoice.of(options), Recipe.of(options))
    roles = assign_roles(
        table, choice, recipe, reading, takes_vectors=True, profiled=options.profile
    )
    if roles.features[0].is_sparse:
        plan.require_takes_sparse()
    profiled = profiled_columns(
        table,
        roles,
        Profiling.of(options),
        reading,
        choice.categorical,
        takes_others=options.other_columns,
    )
    return roles, recipe, profiled
