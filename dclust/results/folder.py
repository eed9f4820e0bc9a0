"""Fill a result folder: stage its files, and publish them with their summary."""

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeGuard, TypeVar

from dclust.engine.cluster import require_shared
from dclust.engine.inputs import is_frame
from dclust.errors import InputError
from dclust.results.model import TableModel
from dclust.results.model_file import save
from dclust.results.stored import LABELS, MODEL_FILE, REPORT_FILE, SUMMARY_FILE, label_file
from dclust.results.summaries import PredictionSummary, TableSummary
from dclust.spelling import option
from dclust.storage.commit import Stage, recover, staging
from dclust.storage.location import Location, PathLike
from dclust.tables.sources.base import Snapshot
from dclust.tables.sources.formats import snapshot_of

_Summary = TypeVar("_Summary", bound=TableSummary)

_MOST_INDENTED = 100_000


def given_inputs(inputs: PathLike | Iterable[PathLike]) -> list[Location]:
    given: list[Any] = list(inputs) if _is_several(inputs) else [inputs]
    if not all(isinstance(each, str | os.PathLike | Location) for each in given):
        raise InputError("Give the paths of files. For a frame or an array, use dclust.KMeans.")
    return [Location.of(each) for each in given]


def _is_several(inputs: Any) -> TypeGuard[Iterable[Any]]:
    """A frame can be iterated too, over the names of its columns."""
    is_data = is_frame(inputs) or hasattr(inputs, "dtype")
    return isinstance(inputs, Iterable) and not isinstance(inputs, str) and not is_data


def snapshot_beside(inputs: Sequence[Location], out: Location) -> Snapshot:
    """Of an input that a result in `out` would leave as it is."""
    snapshot = snapshot_of(inputs)
    for folder in snapshot.folders:
        if (out / LABELS).contains(folder):
            raise InputError(
                f"The result would replace its own input, {folder}. Change {option('out')}."
            )
    return snapshot


def holds_more_than_predictions(out: Location) -> bool:
    """Whether dclust wrote a result there that no `predict` could have, such as a fit."""
    recover(out)
    with suppress(FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, TypeError):
        keys = set((out / SUMMARY_FILE).read_json())
        is_ours = "dclust_version" in keys  # any other file is refused when it is in the way
        return is_ours and not keys <= PredictionSummary.possible_keys()
    return False


@contextmanager
def result_in(out: Location) -> Iterator[Stage]:
    with staging(out, SUMMARY_FILE, [MODEL_FILE, REPORT_FILE, f"{LABELS}/"]) as stage:
        require_shared(stage.hidden)
        yield stage


def label_files(folder: Location, parts: int) -> list[Location]:
    return [folder / label_file(number) for number in range(parts)]


def write_result(folder: Location, model: TableModel, parts: int, page: str | None) -> list[str]:
    """Write the model and the report beside so many files of labels. Returns the names of all."""
    files = [*save(model, folder), *map(label_file, range(parts))]
    if page:
        (folder / REPORT_FILE).write_text(page)
        files.append(REPORT_FILE)
    return files


def finished(summary: _Summary, files: Sequence[str], started: float) -> _Summary:
    """`started` is from `time.perf_counter`."""
    return replace(summary, seconds=round(time.perf_counter() - started, 3), files=tuple(files))


def indent_for(model: TableModel) -> int | None:
    """That of the summary. One with thousands of wide centres is for programs, not for people."""
    is_vast = model.clusters.centers.size > _MOST_INDENTED and not model.preparation.is_sparse
    return None if is_vast else 2
