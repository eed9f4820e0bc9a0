"""The files of a result folder, and the steps that every command takes to fill one."""

import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np

from dclust.engine.cluster import require_shared
from dclust.engine.inputs import is_frame
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.results.labelling import Labelled
from dclust.results.model import TableModel
from dclust.results.model_file import MODEL_FILE, save
from dclust.spelling import option
from dclust.storage.commit import Stage, staging
from dclust.storage.location import Location, PathLike
from dclust.tables.inference.roles import Roles
from dclust.tables.repeats import repeated_ids
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.table import Table

SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
LABELS = "labels"

Inputs = PathLike | Location | Iterable[PathLike | Location]


def given_inputs(inputs: Inputs) -> list[Location]:
    if is_frame(inputs) or hasattr(inputs, "dtype"):
        raise InputError("Give the paths of files. For a frame or an array, use dclust.KMeans.")
    if isinstance(inputs, str | os.PathLike | Location):
        return [Location.of(inputs)]
    return list(map(Location.of, inputs))


def snapshot_beside(inputs: Sequence[Location], out: Location) -> Snapshot:
    snapshot = snapshot_of(inputs)
    for folder in snapshot.folders:
        if (out / LABELS).contains(folder):
            raise InputError(
                f"The result would replace its own input, {folder}. Change {option('out')}."
            )
    return snapshot


@contextmanager
def result_in(out: Location) -> Iterator[Stage]:
    with staging(out, SUMMARY_FILE, [MODEL_FILE, REPORT_FILE, f"{LABELS}/"]) as stage:
        require_shared(stage.hidden)
        yield stage


def label_files(stage: Stage, parts: int) -> list[Location]:
    return [stage.hidden / label_file(number) for number in range(parts)]


def label_file(number: int) -> str:
    return f"{LABELS}/part-{number:06d}.parquet"


def describe(model: TableModel, sizes: Sequence[int] | Array, sse: float) -> dict[str, Any]:
    """The part of a summary that the model and its labels settle."""
    return {
        "method": model.method,
        "rows": int(sum(sizes)),
        "k": len(model.cluster_ids),
        "cluster_ids": list(model.cluster_ids),
        "features": model.features,
        "scale": model.preparation.scale,
        "sizes": list(map(int, sizes)),
        "centers": model.preparation.described(model.clusters.centers),
        "sse": sse,
    }


def describe_table(
    model: TableModel, table: Table, roles: Roles, labelled: Labelled
) -> dict[str, Any]:
    summary = describe(model, labelled.tally.sizes, labelled.tally.sse)
    missing = zip(model.features, labelled.missing.tolist(), strict=True)
    rows = summary["rows"] + labelled.noise
    return summary | {
        "rows": rows,
        "noise": labelled.noise,
        "id": roles.ids.column,
        "weight": roles.weight and roles.weight.name,
        "missing": {name: count for name, count in missing if count},
        "dropped": table.rows - rows,
        **table.counts.described(labelled=rows, dropped=table.rows - rows),
        "repeated_ids": repeated_ids(table, roles.ids),
    }


def plain(settings: Any) -> dict[str, Any]:
    """A dataclass as JSON would give it back."""
    return json.loads(json.dumps(asdict(settings), default=_as_list))


def _as_list(value: Any) -> Any:
    array = np.asarray(value)
    return repr(value) if array.dtype == object and not array.ndim else array.tolist()


def publish(
    stage: Stage, model: TableModel, parts: int, summary: Mapping[str, Any], started: float,
    page: str | None,
) -> dict[str, Any]:  # fmt: skip
    files = [*save(model, stage.hidden), *map(label_file, range(parts))]
    if page:
        (stage.hidden / REPORT_FILE).write_text(page)
        files.append(REPORT_FILE)
    return stage.publish({**summary, "seconds": round(time.perf_counter() - started, 3)}, files)
