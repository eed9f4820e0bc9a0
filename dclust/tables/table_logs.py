"""Tables whose log alone tells which files count: the others hold deleted or uncommitted rows."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import unquote

from dclust.storage.location import Location

_SPARK_SINK = "Spark streaming"
_LOG_FOLDERS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "_spark_metadata": _SPARK_SINK}
_IN_A_LOG = re.compile(rf"(.*?)/({'|'.join(map(re.escape, _LOG_FOLDERS))})(/.*)?")
_ICEBERG_LOG = re.compile(r"(.*)/metadata/v?\d[^/]*\.metadata\.json(\.gz)?")
_SINK_BATCH = re.compile(r"(\d+)(\.compact)?")


class TableLogs:
    """Finds the log of a file's table, however many folders above the file it lies."""

    def __init__(self) -> None:
        self._formats: dict[str, str] = {}
        self._searched: set[str] = set()
        self._committed: dict[str, frozenset[str] | None] = {}

    def note_listing(self, folder: Location, paths: Iterable[str]) -> None:
        """Learn from all that lies under a folder, which spares a search of each subfolder."""
        for path in paths:
            self._note(path)
            parent = posixpath.dirname(path)
            while len(parent) >= len(folder.path) and parent not in self._searched:
                self._searched.add(parent)
                parent = posixpath.dirname(parent)

    def refusal(self, file: Location) -> str | None:
        """Why the file cannot be read as plain data, if it cannot."""
        root = self._root_of(file)
        if root is None or self._committed_in(root) is not None:
            return None
        return (
            f"{root} is a table in {self._formats[root.path]} format, whose files may include "
            "deleted rows. Export the table as plain Parquet first."
        )

    def is_uncommitted(self, file: Location) -> bool:
        """Whether a Spark stream wrote the file in a batch that failed, or is still under way."""
        root = self._root_of(file)
        committed = self._committed_in(root) if root else None
        return committed is not None and file.name not in committed

    def _root_of(self, file: Location) -> Location | None:
        for folder in _folders_above(file):
            if folder.path not in self._searched and "=" not in folder.name:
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

    def _committed_in(self, root: Location) -> frozenset[str] | None:
        """The names of the files that count, or None for a log that dclust cannot read."""
        if self._formats[root.path] != _SPARK_SINK:
            return None
        if root.path not in self._committed:
            try:
                self._committed[root.path] = frozenset(_sink_files(root / "_spark_metadata"))
            except (ValueError, KeyError, TypeError):
                self._committed[root.path] = None
        return self._committed[root.path]


def _folders_above(file: Location) -> Iterator[Location]:
    """Nearest first. A web address has none."""
    folder = file.parent
    while folder.name and "://" not in file.path:
        yield folder
        folder = folder.parent


def _sink_files(log: Location) -> Iterator[str]:
    """Each batch has a file with a line of JSON for each data file, whose name is unique.

    Now and then a batch is `compact`, and repeats all those before it.
    """
    batches = {int(match[1]): match for match in map(_SINK_BATCH.fullmatch, log.names()) if match}
    first = max((number for number, match in batches.items() if match[2]), default=0)
    for number in range(first, max(batches, default=-1) + 1):
        version, *lines = (log / batches[number][0]).read_bytes().decode().splitlines()
        if version != "v1":
            raise ValueError(f"the log has version {version}")
        for entry in map(json.loads, lines):
            if entry["action"] == "add":
                yield unquote(posixpath.basename(entry["path"]))
