"""Which files an input names, and in what order."""

import glob
import logging
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from dclust.errors import AccessError, InputChangedError, InputError
from dclust.storage import tree
from dclust.storage.location import Location, PathLike
from dclust.tables.sources.result_files import ResultFiles
from dclust.tables.sources.table_logs import TableLogs

_SURE_DRAFTS = (".tmp", ".inprogress", "._copying_")
_DRAFTS = (*_SURE_DRAFTS, ".temp", ".part", ".partial", ".crdownload")
_VERSION_KEYS = ("size", "mtime", "ETag", "etag", "generation", "last_modified")


@dataclass(frozen=True)
class InputFile:
    """A file as it was when listed."""

    location: Location
    fingerprint: str
    root: str
    """The folder that was searched. Any `name=value` folder below it is a partition."""
    named: bool = False
    """Whether the user gave this very file, and not a folder or a pattern."""
    unfinished: bool = False
    """Whether its name, or the log of its table, says that it is still being written."""
    refusal: str | None = None

    def __str__(self) -> str:
        return str(self.location)

    def require_readable(self) -> None:
        if self.refusal:
            raise InputError(self.refusal)

    @contextmanager
    def access(self) -> Iterator[None]:
        """Around a read, to tell a lack of rights to this file from any other."""
        try:
            yield
        except PermissionError as error:
            raise AccessError(str(self.location.denied(error))) from None

    def check_unchanged(self) -> None:
        with self.access():
            info = self.location.info()
        if info is None or _fingerprint(info) != self.fingerprint:
            raise InputChangedError(
                f"{self} changed or vanished during the run, or a worker cannot see it."
            )


def list_files(inputs: Sequence[PathLike | Location]) -> list[InputFile]:
    """Every file once, in natural order (`part.2` before `part.10`) however it was named."""
    found: list[InputFile] = []
    logs = TableLogs()
    locations = [Location.of(given) for given in inputs]
    for given in locations:
        files = list(_expand(given, logs))
        if not files:
            raise InputError(f"There are no data files in {given}.")
        found += files
    # One file named alone is meant as it is. Several may be a shell's expansion of a whole table.
    if len(found) > 1 or not all(file.named for file in found):
        searched = _common_folder({file.root for file in found})
        found = [_by_its_log(file, logs, searched) for file in found]
        for given in locations:
            _require_whole_sinks(given, found, logs)
    report_left_out([file for file in found if file.unfinished], "unfinished")
    finished = [file for file in found if not file.unfinished]
    if found and not finished:
        raise InputError(f"The input has only unfinished files, such as {found[0]}.")
    for file in finished:
        file.require_readable()
    root = _common_folder({file.root for file in finished})
    return _each_once(replace(file, root=root) for file in finished)


def files_in(folder: Location) -> list[InputFile]:
    """As `list_files` of one folder, but with the files that are unfinished or refused."""
    logs = TableLogs()
    return _each_once([_by_its_log(file, logs, folder.path) for file in _walk(folder, logs)])


def report_left_out(files: Sequence[InputFile], reason: str) -> None:
    if files:
        more = f" and {len(files) - 1:,} more" if len(files) > 1 else ""
        logging.getLogger("dclust").warning("Left out, as %s: %s%s", reason, files[0], more)


def _each_once(files: Iterable[InputFile]) -> list[InputFile]:
    """In natural order. A file reached by several paths keeps the one without links."""
    by_target: dict[str, InputFile] = {}
    for file in sorted(files, key=lambda file: natural_order(str(file))):
        target = file.location.real_path()
        if target not in by_target or target == str(file):
            by_target[target] = file
    return sorted(by_target.values(), key=lambda file: natural_order(str(file)))


def natural_order(name: str) -> tuple[list[Any], str]:
    """A sort key by which digits count as numbers."""
    parts = re.split("([0-9]+)", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _common_folder(folders: set[str]) -> str:
    shared = posixpath.commonprefix([f"{folder}/" for folder in folders])
    return shared.rpartition("/")[0]


def _by_its_log(file: InputFile, logs: TableLogs, searched: str) -> InputFile:
    verdict = logs.verdict(file.location, searched)
    return replace(
        file,
        refusal=verdict.refusal or file.refusal,
        unfinished=file.unfinished or verdict.uncommitted,
    )


def _require_whole_sinks(folder: Location, listed: Sequence[InputFile], logs: TableLogs) -> None:
    for sink, committed in logs.sinks_in(folder).items():
        inside = (file for file in listed if file.location.path.startswith(f"{sink.path}/"))
        if committed <= {file.location.name for file in inside}:
            continue
        # Listed anew, since Spark may have committed a batch after the first listing.
        lost = committed - {file.location.name for file in _walk(sink, logs)}
        if lost:
            raise InputError(
                f"{sink} lacks {len(lost):,} of the files that Spark has committed, such as "
                f"{min(lost)}. If they were deleted on purpose, give the others by a glob."
            )


def _expand(given: Location, logs: TableLogs) -> Iterable[InputFile]:
    info = given.info()
    if info and info["type"] == "directory":
        return _walk(given, logs)
    if info:
        return [InputFile(given, _fingerprint(info), given.parent.path, named=True)]
    if glob.has_magic(given.path):
        return _glob(given, logs)
    raise InputError(f"{given} does not exist.")


def _walk(folder: Location, logs: TableLogs) -> Iterator[InputFile]:
    entries = tree.entries_under(folder, _is_visible)
    logs.note_listing(folder, entries)
    return _data_files(folder, entries)


def _glob(pattern: Location, logs: TableLogs) -> Iterator[InputFile]:
    """The files that match. A folder that matches stands for all under it."""
    searched = tree.fixed_part(pattern)
    entries = tree.matches(pattern, _is_visible)
    folders = {path for path, info in entries.items() if info["type"] == "directory"}
    for path in folders:
        if _is_visible(path) and posixpath.dirname(path) not in folders:
            folder = Location(pattern.fs, path)
            inside = tree.entries_under(folder, _is_visible)
            logs.note_listing(folder, inside)
            entries |= inside
    for file in _data_files(searched, entries):
        yield replace(file, unfinished=False) if _is_draft(pattern.name) else file


def _data_files(searched: Location, entries: tree.Entries) -> Iterator[InputFile]:
    """All files but those that are hidden, and the results of other runs."""
    results = ResultFiles(searched)
    for path, info in entries.items():
        location = Location(searched.fs, path)
        names = path[len(searched.path) :].split("/")
        # An object store marks a folder by an empty file whose name ends in a slash.
        if not names[-1] or not all(map(_is_visible, names)) or path in results:
            continue
        is_draft = any(map(_is_draft, names))
        if info["type"] == "file":
            yield InputFile(location, _fingerprint(info), searched.path, unfinished=is_draft)
        elif info["type"] == tree.DANGLING:
            refusal = f"{location} is a link to a file that does not exist."
            yield InputFile(
                location, tree.DANGLING, searched.path, unfinished=is_draft, refusal=refusal
            )


def _is_visible(path: str) -> bool:
    """Spark's rule: `_temporary` is hidden, but the partition `_day=3` is not."""
    name = posixpath.basename(path)
    if name == "lost+found":  # at the top of a disk, where only root may list it
        return False
    return not name.startswith(".") and (not name.startswith("_") or "=" in name)


def _is_draft(name: str) -> bool:
    """`a.parquet.part` and `day=3.tmp` are, but the partition `kind=spare.part` is not."""
    return name.lower().endswith(_SURE_DRAFTS if "=" in name else _DRAFTS)


def _fingerprint(info: Mapping[str, Any]) -> str:
    return " ".join(str(info[key]) for key in _VERSION_KEYS if key in info)
