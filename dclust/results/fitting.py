"""Cluster a table, and write the result folder."""

import json
import logging
import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from dclust.engine.dask_points import DaskPoints
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.results import folder
from dclust.results.advice import imbalance
from dclust.results.catalogue import configure
from dclust.results.labelling import label_pieces
from dclust.results.model import Model
from dclust.storage.location import Location, PathLike
from dclust.tables.learning import learn
from dclust.tables.opening import open_table
from dclust.tables.options import ColumnChoice, Reading, Recipe, sort_options
from dclust.tables.pieces import feature_pieces
from dclust.tables.roles import Roles


def fit(
    inputs: folder.Inputs,
    out: PathLike | Location,
    k: int | None = None,
    *,
    method: str = "kmeans",
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    **options: Any,
) -> dict[str, Any]:
    """Do what `dclust fit` does, on the active Dask scheduler. Returns the summary.

    `options` are the command's: id, columns, exclude, weight; scale, missing, log, clip, pca;
    filters, delimiter, quote, decimal, nulls, header, skip_lines, encoding and date_format.
    """
    started, out = time.perf_counter(), Location.of(out)
    checks.whole("seed", seed, 0)
    choice, recipe, reading = sort_options(options, ColumnChoice, Recipe, Reading)
    chosen = configure(method, k, settings or {})
    table = open_table(folder.input_files(inputs, out), reading)
    checks.enough_rows(table.rows, k or 1)
    roles = Roles.assign(table, choice, reading)

    with folder.result_in(out) as stage:
        learned = learn(table, roles, recipe)
        roles, preparation = learned.roles, learned.preparation
        pieces = feature_pieces(table, roles, recipe.missing, preparation)
        points = learned.points or DaskPoints(pieces)
        found = chosen.fit(points, Chance(seed))
        found.warn_if_short()

        cluster_ids = tuple(range(len(found.model.centers)))
        weight = roles.weight.name if roles.weight else None
        model = Model(method, preparation, found.model, cluster_ids, roles.ids.column, weight)
        files = folder.label_files(stage, len(pieces))
        labelled = label_pieces(model, pieces, roles.ids, files, None if learned.gaps else points)
        advice = (
            imbalance(model, labelled.tally.sizes, learned.outline) if method != "canopy" else []
        )
        for warning in advice:
            logging.getLogger("dclust").warning("%s", warning)
        summary = {
            **folder.describe_table(model, table, roles, labelled),
            **found.findings,
            "columns": roles.explained(),
            "warnings": advice,
            "seed": int(seed),
            "settings": _plain(chosen),
            "options": _plain(choice) | _plain(recipe) | _plain(reading),
            "iterations": found.iterations,
            "history": [asdict(line) for line in found.history],
            "passes": learned.passes + points.passes + learned.gaps,
        }
        return folder.publish(stage, model, len(pieces), summary, started)


def _plain(settings: Any) -> dict[str, Any]:
    return json.loads(json.dumps(asdict(settings), default=lambda v: np.asarray(v).tolist()))
