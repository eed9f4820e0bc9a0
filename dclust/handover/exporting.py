"""`dclust export --to`: the labels as one file, for people and programs outside dclust."""

import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass

from fsspec.utils import glob_translate

from dclust.errors import InputError
from dclust.handover.file_writers import WRITERS, RowStream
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
from dclust.tables.sources.listing import list_files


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

    rows = RowStream(labels.schema, labels.rows, labels.parts())
    if options.with_input:
        rows = with_input(labels, stored.summary, is_typed=suffix != ".csv")
    with created(file.parent), writable(file.parent), file.streaming() as stream:
        WRITERS[suffix](rows, stream)
    return Exported(file, rows.count)


def _require_harmless(file: Location, stored: StoredResult) -> None:
    if file.is_folder():
        raise InputError(f"{file} is a folder. Give {option('to')} the name of a file.")
    if _is_inside_a_result(file, stored):
        raise InputError(f"{file} would spoil the result itself. Change {option('to')}.")
    if any(_is_read_by(path, file) for path in input_paths(stored.summary)):
        raise InputError(
            f"{file} would replace the input, or become part of it. Change {option('to')}."
        )


def _is_inside_a_result(file: Location, stored: StoredResult) -> bool:
    """Among its files or labels, or anywhere in the published runs of its store."""
    guarded = [stored.folder / name for name in (LABELS, *stored.summary.get("files", ()))]
    if "run" in stored.summary and stored.folder.parent.name == "runs":
        guarded.append(stored.folder.parent)
    return any(each.contains(file) for each in guarded)


def _is_read_by(path: Location, file: Location) -> bool:
    """Whether an input, which may be a file, a folder or a glob, would take the file in."""
    present: list[Location] = []
    with suppress(InputError):  # the input has gone
        present = [each.location for each in list_files([path])]
    real_file = file.real_path()
    if any(each.real_path() == real_file for each in present):
        return True
    # Through a link, the input may reach the file's folder under another name.
    folders = {each.parent for each in present}
    target = file.parent.real_path()
    aliases = [folder / file.name for folder in folders if folder.real_path() == target]
    spellings = [(path.url, each.url) for each in (file, *aliases)]
    spellings.append((path.real_path(), real_file))

    # Of a folder, only the Parquet files are read, or with none, those of CSV.
    has_parquet = any(each.name.endswith(".parquet") for each in present)
    is_data = file.name.lower().endswith(".parquet" if has_parquet else (".parquet", ".csv"))
    is_glob = not path.exists()
    for given, spelt in spellings:
        pattern = re.compile(glob_translate(given) if is_glob else re.escape(given))
        parts = spelt.split("/")
        above = ("/".join(parts[:count]) for count in range(1, len(parts)))
        if pattern.fullmatch(spelt) or (is_data and any(map(pattern.fullmatch, above))):
            return True
    return False
