"""A fragment that is one file, with the values of the hive folders above it."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import takewhile
from urllib.parse import unquote

import pyarrow as pa

from dclust.errors import InputError
from dclust.storage.retry import is_failure_of_storage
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

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        yield from self._batches(columns, start, stop)
        self.file.check_unchanged()

    @abstractmethod
    def _batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """As `batches`. Open the file inside `guarded`."""


@contextmanager
def guarded(file: InputFile, as_format: str, damage: tuple[type[Exception], ...]) -> Iterator[None]:
    """Around each read. It tells a damaged file from one that has changed, or is out of reach.

    `damage` is what the format's library raises on a bad file, besides `OSError`.
    """
    failures: tuple[type[Exception], ...] = (OSError, *damage)
    file.check_unchanged()
    try:
        with file.access():
            yield
    except MemoryError:
        raise
    except failures as error:
        file.check_unchanged()
        if is_failure_of_storage(error):
            raise
        reason = " ".join(str(error).split())
        raise InputError(f"Cannot read {file} as {as_format}: {reason}") from None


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
