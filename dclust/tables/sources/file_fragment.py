"""A fragment that is one file, with the values of the hive folders above it."""

from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from urllib.parse import unquote

from dclust.tables.sources.base import Fragment, Partition
from dclust.tables.sources.listing import InputFile

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True, kw_only=True)
class FileFragment(Fragment):
    file: InputFile

    @property
    def name(self) -> str:
        return str(self.file)

    @property
    def partition(self) -> Partition:
        return partition_of(self.file)

    def modified(self) -> datetime:
        return self.file.location.modified()


def partition_of(file: InputFile) -> dict[str, str | None]:
    """The values in hive folders, such as `year=2026`, as text.

    Above the folder that was searched, they count only up to the first plain folder. Farther up, a
    name such as `run_id=7` is no part of the table.
    """
    below = file.location.parent.path[len(file.root) :].split("/")
    above = takewhile(lambda name: "=" in name, reversed(file.root.split("/")))
    folders = [name for name in (*reversed(below), *above) if "=" in name]
    pairs = (map(_decoded, folder.split("=", 1)) for folder in folders)
    return {name: None if value == _NULL_PARTITION else value for name, value in pairs if name}


def _decoded(name: str) -> str:
    """A folder's name is UTF-8 in any locale. Other bytes come as escapes, and stay apart."""
    return unquote(name.encode(errors="surrogateescape"), errors="backslashreplace")
