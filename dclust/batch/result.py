"""What `dclust.fit` and `dclust.predict` return: the summary, with the rest of the result on it."""

import html
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryDirectory
from typing import Any

import dask
import pandas as pd

from dclust.batch.given import Given, given
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.report.page import renamed
from dclust.report.profile import Profile
from dclust.report.profile_table import profile_table
from dclust.results import folder
from dclust.results.label_files import LabelFiles
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.results.opening import StoredResult
from dclust.results.summaries import PredictionSummary, TableSummary
from dclust.storage.location import Location, PathLike, at_once
from dclust.tables.table import Table

_FRAME_HEIGHT = 720


@dataclass(frozen=True, kw_only=True)
class Finished:
    """A result that has just been written, and the `table` that it is of."""

    summary: TableSummary
    model: TableModel
    profile: Profile
    page: str | None
    table: Table


class Result(dict[str, Any]):
    """The keys of `summary.json`. In a notebook it shows the report.

    It can be given wherever a result folder is taken, as to `dclust.predict`, `dclust.export`,
    `dclust.rename` and `dclust.compare`.

    Attributes
    ----------
    labels : frame
        Each row's id, `cluster`, `segment` and so on, in the input's order and its kind of frame:
        on the same index for pandas and Dask, and as a pandas frame for files.
    profile : pandas frame
        A line for each cluster: its name, size, outcomes, medians, rule and stability.
    model : TableModel
        As from `dclust.load`.
    """

    def __init__(self, finished: Finished, source: Given, out: PathLike) -> None:
        super().__init__(finished.summary.to_json())
        self.model = finished.model
        self._given = source
        self._folder = Location.of(out)
        self._summary = finished.summary
        self._page = finished.page
        self._medians = finished.profile.medians()
        self._rows: Array | None = None
        if finished.table.counts.filtered_out and not source.paths:
            self._rows = finished.table.whole().row_numbers()

    @cached_property
    def labels(self) -> Any:
        files = LabelFiles.of(self._stored().label_files, self.model.names_by_id)
        return self._given.labels(files, self._rows)

    @property
    def profile(self) -> pd.DataFrame:
        return profile_table(self._summary, list(self.model.names_by_id.values()), self._medians)

    def save(self, out: PathLike) -> None:
        """Copy the result to a folder, as if that had been given as `out`."""
        stored = self._stored()
        target = Location.of(out)
        if isinstance(self._summary, PredictionSummary):
            folder.require_no_fit_in(target)
        files = stored.summary["files"]
        with folder.result_in(target) as stage:

            def copy(file: Location) -> None:
                name = file.path.removeprefix(f"{stored.folder.path}/")
                with (stage.hidden / name).writing() as stream:
                    stream.write(file.read_bytes())

            at_once(copy, [stored.folder / name for name in files])
            stage.publish(stored.summary, files, folder.indent_for(self.model))

    def refresh(self) -> None:
        """Take the names that its folder has now, after `dclust rename`."""
        self.model = load(self._stored())
        self["names"] = list(self.model.names_by_id.values())
        self._page = self._page and renamed(self._page, self.model.names_by_id)
        vars(self).pop("labels", None)

    def __fspath__(self) -> str:
        location = self._stored().folder
        return location.path if location.is_local else location.url

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy or a pickle is the plain summary, since the files may be temporary."""
        return dict, (dict(self),)

    def _repr_html_(self) -> str | None:
        """In a frame of its own, so that its styles and the notebook's do not meet."""
        if self._page is None:
            return None
        page = self._page.replace("<title>", '<base href="about:srcdoc"><title>', 1)
        style = f"width:100%;height:{_FRAME_HEIGHT}px;border:1px solid #ddd;background:#fff"
        return (
            f'<iframe sandbox title="Report" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
        )

    def _stored(self) -> StoredResult:
        stored = StoredResult.of(self._folder)
        own = self._summary.clusters.sse, self._summary.seconds
        if (stored.summary.get("sse"), stored.summary.get("seconds")) != own:
            raise InputError(f"A later result has replaced this one in {self._folder}.")
        return stored


def scratch_folder() -> TemporaryDirectory[str]:
    """Under Dask's `temporary-directory`, which can be set to one that all workers see."""
    parent = dask.config.get("temporary-directory", None)
    return TemporaryDirectory(prefix="dclust-", dir=parent, ignore_cleanup_errors=True)


def result_of(
    run: Callable[[Given, Location], Finished], inputs: Any, out: PathLike | None
) -> Result:
    """With no `out`, the result is in a folder that lasts as long as it does."""
    source = given(inputs)
    if out is not None:
        return Result(run(source, Location.of(out)), source, out)
    with ExitStack() as cleaning:
        scratch = cleaning.enter_context(scratch_folder())
        result = Result(run(source, Location.of(scratch)), source, scratch)
        weakref.finalize(result, cleaning.pop_all().close)
    return result
