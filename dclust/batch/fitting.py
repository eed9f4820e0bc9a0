"""Cluster a table, and write the result folder."""

import logging
import time
from dataclasses import asdict, replace
from typing import Any

from dclust.engine import checkpoints
from dclust.engine.dask_points import DaskPoints
from dclust.methods import checks
from dclust.methods.models import CenteredModel, spread_of
from dclust.methods.plan import Outcome, Plan
from dclust.metrics.spread import Spread, radii
from dclust.options.commands import FitOptions
from dclust.options.keywords import takes
from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.report.advice import imbalance
from dclust.report.names import segment_names
from dclust.report.profile import Profile
from dclust.report.sections import report_page
from dclust.results import folder
from dclust.results.labelling import label_pieces
from dclust.results.model import TableModel
from dclust.storage.checkpoint import signature_of
from dclust.storage.location import Location
from dclust.tables.inference.roles import Roles
from dclust.tables.opening import open_table
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.chain import Preparation
from dclust.tables.preparation.learning import learn


@takes(FitOptions)
def fit(options: FitOptions) -> dict[str, Any]:
    """Do what `dclust fit` does, on the active Dask scheduler. Returns the summary."""
    started, out = time.perf_counter(), Location.of(options.out)
    given = folder.given_inputs(options.inputs)
    k, method, settings, outliers = options.k, options.method, options.settings, options.outliers
    seed, report = options.seed, options.report
    choice, recipe, reading = (
        options.part(ColumnChoice),
        options.part(Recipe),
        options.part(Reading),
    )
    plan = Plan.of(method, k, settings or {}, outliers)
    sources = folder.snapshot_beside(given, out)
    table = open_table(sources, reading)
    checks.enough_rows(table.rows, plan.method.k or 1)
    roles = Roles.assign(table, choice, reading)
    asked = folder.plain(choice) | folder.plain(recipe) | folder.plain(reading)
    versions = sources.versions
    signature = signature_of(versions, asked, method, folder.plain(plan.method), plan.wanted, seed)
    with folder.result_in(out) as stage, checkpoints.kept_in(out, signature):
        learned = learn(table, roles, recipe)
        roles = learned.roles
        pieces = feature_pieces(table, roles, recipe.missing, learned.preparation)
        points = learned.points or DaskPoints(pieces)
        found = plan.run(points, seed)
        held = found.points
        spread = spread_of(held, found.model)
        model = new_model(method, roles, learned.preparation, found.model, spread)
        files = folder.label_files(stage, len(pieces))
        labelled = label_pieces(
            model, pieces, roles.ids, files, held, has_missing=learned.has_missing, spread=spread
        )
        profile = Profile.of(model, labelled)
        model = replace(model, descriptions=segment_names(profile))
        advice = imbalance(model, labelled.tally.sizes, learned.ranges)
        for warning in advice:
            logging.getLogger("dclust").warning("%s", warning)
        summary = {
            **folder.describe_table(model, table, roles, labelled),
            "names": list(segment_names(profile)),
            **describe_fit(found),
            "columns": roles.explained(),
            "warnings": advice,
            "inputs": list(map(str, given)),
            "options": asked,
            "passes": learned.passes + held.passes,
        }
        page = report_page(summary, profile, findings=found.result.findings) if report else None
        return folder.publish(stage, model, len(pieces), summary, started, page)


def new_model(
    method: str, roles: Roles, preparation: Preparation, fitted: CenteredModel, spread: Spread
) -> TableModel:
    """With ids from 0."""
    return TableModel(
        method, preparation, fitted, tuple(range(len(fitted.centers))), roles.ids.column,
        roles.weight.name if roles.weight else None, radii(spread.sums(), spread.mass()),
    )  # fmt: skip


def describe_fit(found: Outcome[Any]) -> dict[str, Any]:
    return {
        **{each.key: each.to_json() for each in found.result.findings},
        **({"k_choice": folder.plain(found.choice)} if found.choice else {}),
        "seed": found.seed,
        "settings": folder.plain(found.method),
        "iterations": found.result.iterations,
        "history": [asdict(line) for line in found.result.history],
    }
