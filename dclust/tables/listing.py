"""Which files an input names, and in what order."""

import glob
import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from dclust.errors import InputChangedError, InputError
from dclust.storage.location import Location, PathLike
from dclust.storage.retry import with_retries
from dclust.tables.lookalikes import ResultFiles, refuse_logged_tables

_DANGLING = "a dangling link"
_VERSION_KEYS = ("size", "mtime", "ETag", "etag", "generation", "last_modified")


@dataclass(frozen=True)
class InputFile:
    """`named` tells a file that the user gave from one found in a folder or by a pattern."""

    location: Location
    fingerprint: str
    named: bool

    def __str__(self) -> str:
        return str(self.location)

    def require_target(self) -> None:
        if self.fingerprint == _DANGLING:
            raise InputError(f"{self} is a link to a file that does not exist.")

    def check_unchanged(self) -> None:
        if (info := self.location.info()) is None or _fingerprint(info) != self.fingerprint:
            raise InputChangedError(
                f"{self} changed or vanished during the run, or a worker cannot see it."
            )


def list_files(inputs: Sequence[PathLike | Location]) -> list[InputFile]:
    """Every file once, in natural order (`part.2` before `part.10`) however it was named."""
    found: list[InputFile] = []
    for given in map(Location.of, inputs):
        if not (files := list(_expand(given))):
            raise InputError(f"There are no data files in {given}.")
        found += files
    for file in found:
        file.require_target()
    if len(found) > 1 or not all(file.named for file in found):
        refuse_logged_tables(file.location for file in found)
    return each_once(found)


def each_once(files: Iterable[InputFile]) -> list[InputFile]:
    """In natural order. A file reached by several paths keeps the one without links."""
    by_target: dict[str, InputFile] = {}
    for file in sorted(files, key=lambda file: natural_order(str(file))):
        target = file.location.real_path()
        if target not in by_target or target == str(file):
            by_target[target] = file
    return sorted(by_target.values(), key=lambda file: natural_order(str(file)))


def natural_order(name: str) -> tuple[list[Any], str]:
    runs = re.split("([0-9]+)", name)
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], name


def _expand(given: Location) -> Iterator[InputFile]:
    if given.is_folder():
        yield from walk(given)
    elif given.exists():
        yield InputFile(given, _fingerprint(given.info() or {}), named=True)
    elif glob.has_magic(given.path):
        fixed = posixpath.dirname(re.split(r"[*?\[]", given.path)[0])
        matches = with_retries(partial(given.fs.glob, given.path, detail=True))
        yield from _data_files(Location(given.fs, fixed), matches, frozenset())
    else:
        raise InputError(f"{given} does not exist.")


def walk(folder: Location, entered: frozenset[str] = frozenset()) -> Iterator[InputFile]:
    """The files under a folder, less those that are hidden and the results of other runs."""
    if (target := folder.real_path()) not in entered:  # else a link leads in a circle
        entries = with_retries(partial(folder.fs.find, folder.path, detail=True))
        yield from _data_files(folder, entries, entered | {target})


def _data_files(
    searched: Location, entries: Mapping[str, Any], entered: frozenset[str]
) -> Iterator[InputFile]:
    results = ResultFiles(searched)
    for path, info in entries.items():
        place = Location(searched.fs, path)
        if _hidden(path[len(searched.path) :]) or path in results:
            continue
        if path.endswith("/"):  # the marker of a folder in an object store
            continue
        if info["type"] != "file" and place.is_folder():
            yield from (file for file in walk(place, entered) if file.location.path not in results)
        elif info.get("islink") and not place.exists():
            yield InputFile(place, _DANGLING, named=False)
        else:
            current = place.fs.info(path) if info.get("islink") else info
            yield InputFile(place, _fingerprint(current), named=False)


def _hidden(relative: str) -> bool:
    """Spark's rule: `_temporary` is hidden, but the partition `_day=3` is not."""
    return any(
        part.startswith(".") or (part.startswith("_") and "=" not in part)
        for part in relative.split("/")
    )


def _fingerprint(info: Mapping[str, Any]) -> str:
    return " ".join(str(info[key]) for key in _VERSION_KEYS if key in info)
