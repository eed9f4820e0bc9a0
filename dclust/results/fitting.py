"""Cluster a table, and write the result folder."""

import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from dclust.engine.dask_points import DaskPoints
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.results import folder
from dclust.results.catalogue import configure
from dclust.results.model import Model
from dclust.storage.location import Location, PathLike
from dclust.tables.features import feature_pieces, learn_preparation
from dclust.tables.labels import Ids
from dclust.tables.preparation import check_scale
from dclust.tables.roles import ColumnChoice, Roles
from dclust.tables.table import Table


def fit(
    inputs: folder.Inputs,
    out: PathLike | Location,
    k: int | None = None,
    *,
    method: str = "kmeans",
    settings: Mapping[str, Any] | None = None,
    id: str | None = None,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    weight: str | None = None,
    scale: str = "standard",
    seed: int = 0,
) -> dict[str, Any]:
    """Do what `dclust fit` does, on the active Dask scheduler. Returns the summary."""
    started, out = time.perf_counter(), Location.of(out)
    checks.whole("seed", seed, 0)
    check_scale(scale)
    chosen = configure(method, k, settings or {})
    table = Table.open(folder.input_files(inputs, out))
    checks.enough_rows(table.rows, k or 1)
    roles = Roles.assign(table.schema, ColumnChoice.of(id, columns, exclude, weight))
    ids = Ids.of(table.schema, roles.id)

    with folder.result_in(out) as stage:
        preparation = learn_preparation(table, roles.features, roles.weight, scale)
        pieces = feature_pieces(table, preparation, roles.weight)
        points = DaskPoints(pieces)
        found = chosen.fit(points, Chance(seed))
        found.warn_if_short()
        cluster_ids = tuple(range(len(found.model.centers)))
        model = Model(method, preparation, found.model, cluster_ids, roles.id, roles.weight)
        writers = folder.LabelWriter.for_each(model, pieces, ids, stage)
        tally = points.each([writer.from_block for writer in writers], "Writing labels")
        summary = {
            **folder.describe(model, tally.sizes, tally.sse),
            **found.findings,
            "id": roles.id,
            "weight": roles.weight,
            "left_out": roles.left_out,
            "seed": int(seed),
            "settings": json.loads(json.dumps(asdict(chosen), default=_plain)),  # type: ignore[call-overload]
            "iterations": found.iterations,
            "history": [asdict(line) for line in found.history],
            "passes": points.passes + (scale != "none"),
        }
        return folder.publish(stage, model, len(pieces), summary, started)


def _plain(value: Any) -> Any:
    return np.asarray(value).tolist()
