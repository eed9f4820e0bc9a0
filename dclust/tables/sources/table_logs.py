"""Tables whose log alone tells which files count: the others hold deleted or uncommitted rows."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote

from dclust.errors import AccessError
from dclust.storage.location import Location

_SPARK_SINK = "Spark streaming"
_LOG_FOLDERS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "_spark_metadata": _SPARK_SINK}
_IN_A_LOG = re.compile(rf"(.*?)/({'|'.join(map(re.escape, _LOG_FOLDERS))})(/.*)?")
_ICEBERG_LOG = re.compile(r"(.*)/metadata/(v\d+|\d+-[0-9a-f-]+)(\.gz)?\.metadata\.json(\.gz)?")
_SINK_BATCH = re.compile(r"(\d+)(\.compact)?")


@dataclass(frozen=True)
class Verdict:
    """What the log of its table says of a file."""

    refusal: str | None = None
    """Why it cannot be read as plain data."""
    uncommitted: bool = False
    """Whether a Spark stream wrote it in a batch that failed, or is still under way."""


class TableLogs:
    """Finds the log of a file's table, however many folders above the file it lies."""

    def __init__(self) -> None:
        self._formats: dict[str, str] = {}
        self._searched: set[str] = set()
        self._committed: dict[Location, frozenset[str]] = {}

    def note_listing(self, folder: Location, paths: Iterable[str]) -> None:
        """Learn from all that lies under a folder, which spares a search of each subfolder."""
        for path in paths:
            self._note(path)
            parent = posixpath.dirname(path)
            while len(parent) >= len(folder.path) and parent not in self._searched:
                self._searched.add(parent)
                parent = posixpath.dirname(parent)

    def verdict(self, file: Location, searched: str) -> Verdict:
        """What its table's log, if any, says of a file. The input lies under `searched`."""
        for location in _names_of(file):
            if root := self._root_of(location, searched):
                return self._verdict_of(root, location)
        return Verdict()

    def sinks_in(self, folder: Location) -> dict[Location, frozenset[str]]:
        """The outputs of Spark streams met in or under it, with their committed files' names."""
        return {sink: names for sink, names in self._committed.items() if folder.contains(sink)}

    def _verdict_of(self, root: Location, file: Location) -> Verdict:
        kind = self._formats[root.path]
        if kind != _SPARK_SINK:
            return Verdict(
                refusal=f"{root} is a table in {kind} format, whose files may include deleted "
                "rows. Export the table as plain Parquet first."
            )
        if root not in self._committed:
            self._committed[root] = _committed_files(root / "_spark_metadata")
        return Verdict(uncommitted=file.name not in self._committed[root])

    def _root_of(self, file: Location, searched: str) -> Location | None:
        for folder in _folders_above(file):
            # From afar, a search of each of the input's partitions would take too many requests.
            spared = not file.is_local and "=" in folder.name and len(folder.path) > len(searched)
            if folder.path not in self._searched and not spared:
                self._search(folder)
            if folder.path in self._formats:
                return folder
        return None

    def _search(self, folder: Location) -> None:
        self._searched.add(folder.path)
        with suppress(PermissionError):  # rights often end at the folder that was asked for
            for name in _LOG_FOLDERS:
                if (folder / name).is_folder():
                    self._note((folder / name).path)
            for name in (folder / "metadata").names():
                self._note((folder / "metadata" / name).path)

    def _note(self, path: str) -> None:
        if match := _IN_A_LOG.fullmatch(path):
            self._formats[match[1]] = _LOG_FOLDERS[match[2]]
        elif match := _ICEBERG_LOG.fullmatch(path):
            self._formats[match[1]] = "Iceberg"


def _names_of(file: Location) -> list[Location]:
    """A link may lead into a table, or out of one."""
    return [file, Location(file.fs, file.real_path())] if file.is_local else [file]


def _folders_above(file: Location) -> Iterator[Location]:
    """Nearest first. A web address has none."""
    folder = file.parent
    while folder.name and "://" not in file.path:
        yield folder
        folder = folder.parent


def _committed_files(log: Location) -> frozenset[str]:
    try:
        return frozenset(_sink_files(log))
    except (ValueError, KeyError, TypeError, FileNotFoundError) as error:
        raise AccessError(
            f"Cannot tell which files Spark has committed, since {log} is incomplete or "
            f"damaged ({error}). If it is still being copied, try again."
        ) from None


def _sink_files(log: Location) -> Iterator[str]:
    """The names of the data files that a Spark stream has committed, which are unique.

    Each batch has a file with a line of JSON for each of them. Now and then a batch is `compact`,
    and repeats all those before it.
    """
    matches = filter(None, map(_SINK_BATCH.fullmatch, log.names()))
    batches = {int(match[1]): match[0] for match in matches}
    compact = [number for number, name in batches.items() if name.endswith(".compact")]
    first = max(compact, default=0)
    for number in range(first, max(batches, default=-1) + 1):
        if number not in batches:
            raise ValueError(f"batch {number} is missing")
        content = (log / batches[number]).read_bytes().decode(errors="replace")
        version, *lines = content.split("\n")
        if version.strip() != "v1":
            raise ValueError(f"batch {number} does not start with v1")
        for entry in map(json.loads, filter(str.strip, lines)):
            if entry["action"] == "add":
                yield unquote(posixpath.basename(entry["path"]))
