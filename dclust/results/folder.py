"""The files of a result folder, and the steps that every command takes to fill one."""

import os
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.inputs import is_frame
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.metrics.tally import Tally
from dclust.results.model import Model
from dclust.results.model_file import MODEL_FILE, save
from dclust.storage.commit import Stage, staging
from dclust.storage.location import Location, PathLike
from dclust.tables.features import FeaturePiece
from dclust.tables.labels import Ids, write_labels
from dclust.tables.listing import InputFile, list_files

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


def label_file(number: int) -> str:
    return f"{LABELS}/part-{number:06d}.parquet"


@dataclass(frozen=True)
class LabelWriter:
    """A task that labels one piece and writes its file, from rows held or read anew."""

    model: Model
    piece: FeaturePiece
    ids: Ids
    file: Location

    @classmethod
    def for_each(
        cls, model: Model, pieces: Sequence[FeaturePiece], ids: Ids, stage: Stage
    ) -> list["LabelWriter"]:
        return [cls(model, p, ids, stage.place / label_file(p.span.number)) for p in pieces]

    def from_block(self, block: Block) -> Tally:
        return self.write(block.rows, block.weights)

    def from_files(self) -> Tally:
        return self.write(*self.piece.read())

    def write(self, rows: Array, weights: Array | None) -> Tally:
        labels, squared = self.model.fitted.assign(rows)
        clusters = self.model.ids_of(labels)
        write_labels(self.file, self.ids, self.piece.span, clusters, np.sqrt(squared))
        return Tally.of(labels, squared, weights, len(self.model.cluster_ids))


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
        "centers": model.centers.tolist(),
        "sse": sse,
    }


def publish(
    stage: Stage, model: Model, parts: int, summary: Mapping[str, Any], started: float
) -> dict[str, Any]:
    files = [*save(model, stage.place), *map(label_file, range(parts))]
    return stage.publish({**summary, "seconds": round(time.perf_counter() - started, 3)}, files)
