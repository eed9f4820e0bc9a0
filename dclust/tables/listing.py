"""Which files an input names, and in what order."""

import glob
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dclust.errors import InputChangedError, InputError
from dclust.storage.location import Location, PathLike

_VERSION_KEYS = ("size", "mtime", "ETag", "etag", "generation", "last_modified")
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}


@dataclass(frozen=True)
class InputFile:
    """`named` tells a file that the user gave from one found in a folder or by a pattern."""

    location: Location
    fingerprint: str
    named: bool

    def __str__(self) -> str:
        return str(self.location)

    def check_unchanged(self) -> None:
        try:
            unchanged = _fingerprint(self.location.fs.info(self.location.path)) == self.fingerprint
        except FileNotFoundError:
            unchanged = False
        if not unchanged:
            raise InputChangedError(
                f"{self} changed or vanished during the run, or a worker cannot see it."
            )


def list_files(inputs: Sequence[PathLike | Location]) -> list[InputFile]:
    """Every file once, in natural order (`part.2` before `part.10`) however it was named."""
    found: dict[str, InputFile] = {}
    for given in map(Location.of, inputs):
        files = list(_expand(given))
        if not files:
            raise InputError(f"There are no data files in {given}.")
        found |= {str(file): file for file in files}
    return [found[name] for name in sorted(found, key=natural_order)]


def natural_order(name: str) -> tuple[list[Any], str]:
    runs = re.split("([0-9]+)", name)
    return [int(run) if index % 2 else run for index, run in enumerate(runs)], name


def _expand(given: Location) -> Iterator[InputFile]:
    if given.is_folder():
        yield from walk(given)
    elif given.exists():
        yield InputFile(given, _fingerprint(given.fs.info(given.path)), named=True)
    elif glob.has_magic(given.path):
        fixed = posixpath.dirname(re.split(r"[*?\[]", given.path)[0])
        for path, info in given.fs.glob(given.path, detail=True).items():
            match = Location(given.fs, path)
            if not _hidden(path[len(fixed) :]):
                yield from _file_or_folder(match, info)
    else:
        raise InputError(f"{given} does not exist.")


def walk(folder: Location) -> Iterator[InputFile]:
    """The files under a folder, less those that are hidden and the results of other runs."""
    folder.fs.invalidate_cache(folder.path)
    entries = folder.fs.find(folder.path, detail=True)
    results = tuple(
        f"{root}/{part}"
        for root, name in map(posixpath.split, entries)
        if name == "model.json"
        for part in ("labels/", "model", "summary.json")
    )
    for path, info in entries.items():
        relative = path[len(folder.path) :]
        for log, kind in _TABLE_LOGS.items():
            if f"/{log}/" in relative:
                raise InputError(
                    f"{folder} holds a {kind} table, whose files include deleted rows. "
                    "Export the table as plain Parquet first."
                )
        if not _hidden(relative) and not path.startswith(results):
            yield from _file_or_folder(Location(folder.fs, path), info)


def _file_or_folder(place: Location, info: Mapping[str, Any]) -> Iterator[InputFile]:
    if info["type"] != "file" and place.is_folder():
        yield from walk(place)
    elif info.get("islink") and not place.exists():
        raise InputError(f"{place} is a link to a file that does not exist.")
    else:
        current = place.fs.info(place.path) if info.get("islink") else info
        yield InputFile(place, _fingerprint(current), named=False)


def _hidden(relative: str) -> bool:
    """Spark's rule: `_temporary` is hidden, but the partition `_day=3` is not."""
    return any(
        part.startswith(".") or (part.startswith("_") and "=" not in part)
        for part in relative.split("/")
    )


def _fingerprint(info: Mapping[str, Any]) -> str:
    return " ".join(str(info[key]) for key in _VERSION_KEYS if key in info)
