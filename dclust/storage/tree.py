"""List what lies under a folder, or matches a pattern. A folder that cannot be listed is an error.

fsspec's `find` and `glob` pass over such a folder without a word, except on object stores.
"""

import posixpath
import re
from collections.abc import Callable, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from fsspec.utils import glob_translate

from dclust.errors import InputError
from dclust.storage.location import Location
from dclust.storage.retry import with_retries

Entries = dict[str, dict[str, Any]]
"""fsspec's details, by path. A link has those of its target, or the type `DANGLING`."""

DANGLING = "a dangling link"

_OBJECT_STORES = {"s3", "gs", "abfs"}
"""These list all keys under a prefix at once, where a walk would take a request for each folder."""


def entries_under(folder: Location, enters: Callable[[str], bool]) -> Entries:
    """A subfolder whose path `enters` turns down may be given as itself, without its contents."""
    if _is_object_store(folder):
        return dict(with_retries(partial(folder.fs.find, folder.path, detail=True)))
    return dict(_walk(folder, enters, frozenset()))


def matches(pattern: Location, enters: Callable[[str], bool]) -> Entries:
    """The files and folders that a glob names."""
    try:
        wanted = re.compile(glob_translate(pattern.path))
    except ValueError:
        raise InputError(f"In {pattern}, ** must stand alone, as in data/**/*.parquet.") from None
    if _is_object_store(pattern):
        return dict(with_retries(partial(pattern.fs.glob, pattern.path, detail=True)))
    start, parts = fixed_part(pattern), pattern.path.split("/")
    if not start.is_folder():
        return {}
    found = _walk(start, lambda path: enters(path) and _may_hold(path, parts), frozenset())
    return {path: details for path, details in found if wanted.match(path)}


def fixed_part(pattern: Location) -> Location:
    """The deepest folder that comes before any wildcard."""
    return Location(pattern.fs, posixpath.dirname(re.split(r"[*?\[]", pattern.path)[0]))


def _is_object_store(location: Location) -> bool:
    protocol = location.fs.protocol
    return not _OBJECT_STORES.isdisjoint([protocol] if isinstance(protocol, str) else protocol)


def _may_hold(folder: str, pattern_parts: list[str]) -> bool:
    """Whether anything inside the folder could match."""
    names = folder.split("/")
    for name, part in zip(names, pattern_parts, strict=False):
        if part == "**":
            return True
        if not fnmatchcase(name, part):
            return False
    return len(names) < len(pattern_parts)


def _walk(
    folder: Location, enters: Callable[[str], bool], above: frozenset[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    target = folder.real_path()
    if target in above:  # a link leads in a circle
        return
    for path, details in folder.entries().items():
        location = Location(folder.fs, path)
        if details.get("islink") and enters(path):
            details = location.info() or {"type": DANGLING}
        yield path, details
        if details["type"] == "directory" and enters(path):
            yield from _walk(location, enters, above | {target})
