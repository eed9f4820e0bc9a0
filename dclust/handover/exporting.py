"""`dclust export --to`: the labels as one file, for people and programs outside dclust."""

import posixpath
from dataclasses import dataclass
from fnmatch import fnmatchcase

from dclust.errors import InputError
from dclust.handover.file_writers import WRITERS, Rows
from dclust.handover.with_input import input_paths, with_input
from dclust.options.commands import FileExport
from dclust.options.keywords import takes
from dclust.results.label_files import LabelFiles
from dclust.results.model_file import load
from dclust.results.opening import StoredResult
from dclust.results.stored import LABELS
from dclust.spelling import option
from dclust.storage.commit import created, writable
from dclust.storage.location import Location


@dataclass(frozen=True)
class Exported:
    file: Location
    rows: int


@takes(FileExport)
def export(options: FileExport) -> int:
    """Do what `dclust export --to` does. Returns the number of rows."""
    return run_export(options).rows


def run_export(options: FileExport) -> Exported:
    file = Location.of(options.to)
    suffix = posixpath.splitext(file.name)[1].lower()
    if suffix not in WRITERS:
        raise InputError(f"{option('to')} must end in .csv, .xlsx or .parquet; got {file.name!r}.")
    stored = StoredResult.of(options.model)
    labels = LabelFiles.of(stored.label_files, load(stored).names_by_id)
    _require_harmless(file, stored)

    rows = Rows(labels.schema, labels.rows, labels.parts())
    if options.with_input:
        rows = with_input(labels, stored.summary, is_typed=suffix != ".csv")
    with created(file.parent), writable(file.parent), file.streaming() as stream:
        WRITERS[suffix](rows, stream)
    return Exported(file, rows.count)


def _require_harmless(file: Location, stored: StoredResult) -> None:
    if file.is_folder():
        raise InputError(f"{file} is a folder. Give {option('to')} the name of a file.")
    own = [stored.folder / name for name in (LABELS, *stored.summary.get("files", ()))]
    if any(each.contains(file) for each in own):
        raise InputError(f"{file} would spoil the result itself. Change {option('to')}.")
    for path in input_paths(stored.summary):
        is_matched = fnmatchcase(file.url, path.url) and file.exists()
        if is_matched or (
            path.contains(file) and (file.exists() or file.name.endswith(".parquet"))
        ):
            raise InputError(
                f"{file} would replace the input, or become part of it. Change {option('to')}."
            )
