"""The files of a result folder, and the steps that every command takes to fill one."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

from dclust.engine.inputs import is_frame
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.results.labelling import Labelled
from dclust.results.model import Model
from dclust.results.model_file import MODEL_FILE, save
from dclust.storage.commit import Stage, staging
from dclust.storage.location import Location, PathLike
from dclust.tables.listing import InputFile, list_files
from dclust.tables.repeats import repeated_ids
from dclust.tables.roles import Roles
from dclust.tables.table import Table

SUMMARY_FILE = "summary.json"
LABELS = "labels"

Inputs = PathLike | Location | Iterable[PathLike | Location]


def input_files(inputs: Inputs, out: Location) -> list[InputFile]:
    if is_frame(inputs) or hasattr(inputs, "dtype"):
        raise InputError("Give the paths of files. For a frame or an array, use dclust.KMeans.")
    single = isinstance(inputs, str | os.PathLike | Location)
    files = list_files([inputs] if single else list(inputs))  # type: ignore[arg-type, list-item]
    if not files:
        raise InputError("No input was given.")
    for folder in {file.location.parent.path: file.location.parent for file in files}.values():
        if (out / LABELS).contains(folder):
            raise InputError(f"The result would replace its own input, {folder}. Change --out.")
    return files


def result_in(out: Location) -> AbstractContextManager[Stage]:
    return staging(out, SUMMARY_FILE, [MODEL_FILE, f"{LABELS}/"])


def label_files(stage: Stage, parts: int) -> list[Location]:
    return [stage.place / _label_file(number) for number in range(parts)]


def _label_file(number: int) -> str:
    return f"{LABELS}/part-{number:06d}.parquet"


def describe(model: Model, sizes: Sequence[int] | Array, sse: float) -> dict[str, Any]:
    """The part of a summary that the model and its labels settle."""
    return {
        "method": model.method,
        "rows": int(sum(sizes)),
        "k": len(model.cluster_ids),
        "cluster_ids": list(model.cluster_ids),
        "features": model.features,
        "scale": model.preparation.scale,
        "sizes": list(map(int, sizes)),
        "centers": model.preparation.described(model.fitted.centers),
        "sse": sse,
    }


def describe_table(model: Model, table: Table, roles: Roles, labelled: Labelled) -> dict[str, Any]:
    summary = describe(model, labelled.tally.sizes, labelled.tally.sse)
    missing = zip(model.features, labelled.missing.tolist(), strict=True)
    return summary | {
        "id": roles.ids.column,
        "weight": roles.weight and roles.weight.name,
        "missing": {name: count for name, count in missing if count},
        "dropped": table.rows - summary["rows"],
        "repeated_ids": repeated_ids(table, roles.ids),
    }


def publish(
    stage: Stage, model: Model, parts: int, summary: Mapping[str, Any], started: float
) -> dict[str, Any]:
    files = [*save(model, stage.place), *map(_label_file, range(parts))]
    return stage.publish({**summary, "seconds": round(time.perf_counter() - started, 3)}, files)
