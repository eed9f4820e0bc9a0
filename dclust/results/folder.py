"""Fill a result folder: stage its files, and publish them with their summary."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TypeVar

from dclust.engine.cluster import require_shared
from dclust.errors import InputError
from dclust.results.model import TableModel
from dclust.results.model_file import save
from dclust.results.stored import LABELS, MODEL_FILE, REPORT_FILE, SUMMARY_FILE, label_file
from dclust.results.summaries import PredictionSummary, TableSummary
from dclust.spelling import option
from dclust.storage.commit import Stage, recover, staging
from dclust.storage.location import Location
from dclust.tables.sources.base import Snapshot

_Summary = TypeVar("_Summary", bound=TableSummary)

_MOST_INDENTED = 100_000


def require_beside(snapshot: Snapshot, out: Location) -> None:
    """A result in `out` must leave its input as it is."""
    for folder in snapshot.folders:
        if (out / LABELS).contains(folder):
            raise InputError(
                f"The result would replace its own input, {folder}. Change {option('out')}."
            )


def require_no_fit_in(out: Location) -> None:
    """Before a prediction is written there."""
    if _holds_more_than_predictions(out):
        raise would_lose_a_model(out)


def would_lose_a_model(out: Location) -> InputError:
    return InputError(
        f"{option('out')} would replace the model and labels in {out}. Choose another."
    )


def _holds_more_than_predictions(out: Location) -> bool:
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


def published(
    stage: Stage, summary: _Summary, model: TableModel, parts: int, page: str | None, started: float
) -> _Summary:
    """Complete a result whose labels are staged. Returns its summary as it was written."""
    files = write_result(stage.hidden, model, parts, page)
    summary = finished(summary, files, started)
    stage.publish(summary.to_json(), files, indent_for(model))
    return summary


def finished(summary: _Summary, files: Sequence[str], started: float) -> _Summary:
    """`started` is from `time.perf_counter`."""
    return replace(summary, seconds=round(time.perf_counter() - started, 3), files=tuple(files))


def indent_for(model: TableModel) -> int | None:
    """That of the summary. One with thousands of wide centres is for programs, not for people."""
    is_vast = model.clusters.centers.size > _MOST_INDENTED and not model.preparation.is_sparse
    return None if is_vast else 2
