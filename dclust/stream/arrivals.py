"""Sort the files of a watched folder by what a stream has already done with them."""

import hashlib
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from dclust.errors import AccessError
from dclust.storage.location import Location
from dclust.storage.retry import retried
from dclust.stream.ledger import LedgerEntry
from dclust.tables.sources.listing import InputFile, files_in
from dclust.tables.sources.parquet import lacks_footer

_SIDE_FILES = (".md", ".md5", ".sha256", ".crc", ".done")
_PATIENCE_SECONDS = 600
_DIGESTED_BYTES = 2**20


@dataclass(frozen=True)
class Arrivals:
    """The files of one look at the folder, by what is to be done with them.

    `new` is in natural order, and has the files set aside that have changed since. A file that is
    `unreadable` for now could be a consumed one under another name, so it must wait.
    """

    moved: list[LedgerEntry]
    unreadable: list[str]
    new: dict[str, InputFile] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)


def look(folder: Location, state: Location, known: Mapping[str, LedgerEntry]) -> Arrivals:
    found = {_name_in(folder, file): file for file in files_in(folder)}
    unchanged = {
        name
        for name, file in found.items()
        if name in known and known[name].fingerprint == file.fingerprint
    }
    unknown = {
        name: file
        for name, file in found.items()
        if name not in unchanged
        and not file.unfinished
        and not name.lower().endswith(_SIDE_FILES)
        and not state.contains(file.location)
    }
    gone = [entry for name, entry in known.items() if name not in unchanged and entry.digest]
    moved, unreadable = _moves(unknown, gone)
    arrivals = Arrivals(moved, unreadable)
    settled = {*unreadable, *(entry.name for entry in moved)}
    vacated = {entry.moved_from for entry in moved}
    for name, file in found.items():
        entry = None if name in vacated else known.get(name)
        if name in unchanged and entry and entry.problem:
            arrivals.set_aside[name] = entry.problem
        elif name in unknown and name not in settled:
            if entry and not entry.problem:
                arrivals.changed.append(name)
            else:
                arrivals.new[name] = file
    return arrivals


def _name_in(folder: Location, file: InputFile) -> str:
    return file.location.path[len(folder.path) :].lstrip("/")


def _moves(
    unknown: Mapping[str, InputFile], gone: list[LedgerEntry]
) -> tuple[list[LedgerEntry], list[str]]:
    """The files that were only moved or touched, and the names of those that could not be read.

    A consumed file was moved if it has left its name, and turns up under any.
    """
    by_digest: dict[str | None, list[str]] = {}
    for entry in gone:
        by_digest.setdefault(entry.digest, []).append(entry.name)
    moves = []
    unreadable = []
    for name, file in unknown.items():
        if not gone or file.refusal:
            continue
        try:
            content = digest(file)
        except (FileNotFoundError, AccessError):
            unreadable.append(name)
            continue
        if sources := by_digest.get(content):
            source = name if name in sources else sources[0]
            sources.remove(source)
            moves.append(LedgerEntry(name, file.fingerprint, content, moved_from=source))
    return moves, unreadable


@retried
def digest(file: InputFile) -> str:
    """A hash of the size and both ends, which hold Parquet's first rows and its statistics."""
    with file.access(), file.location.open() as stream:
        content = hashlib.sha256(stream.read(_DIGESTED_BYTES))
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - _DIGESTED_BYTES))
        content.update(stream.read())
    return f"{size}-{content.hexdigest()[:32]}"


@retried
def not_ready(file: InputFile) -> bool:
    """Whether a file is still being written.

    Parquet's footer comes last. A file that has lacked it for ten minutes is a bad one.
    """
    if not lacks_footer(file):
        return False
    with file.access():
        age = time.time() - file.location.modified().timestamp()
    return bool(age < _PATIENCE_SECONDS)
