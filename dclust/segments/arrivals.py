"""Sort the files of a watched folder by what a stream has already done with them."""

import hashlib
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from dclust.segments.ledger import Entry
from dclust.storage.location import Location
from dclust.tables.listing import InputFile, each_once, walk
from dclust.tables.parquet import lacks_footer

_DRAFTS = (".tmp", ".temp", ".part", ".partial", ".inprogress", ".crdownload", "._copying_")
_SIDE_FILES = (".md", ".md5", ".sha256", ".crc", ".done")
_PATIENCE_SECONDS = 600
_DIGESTED_BYTES = 2**20


@dataclass(frozen=True)
class Arrivals:
    """`new` is in natural order, and has the files set aside that have changed since."""

    moved: list[Entry]
    new: dict[str, InputFile] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)


def look(folder: Location, state: Location, known: Mapping[str, Entry]) -> Arrivals:
    found = {
        file.location.path[len(folder.path) :].lstrip("/"): file for file in each_once(walk(folder))
    }
    in_place = {
        n for n, file in found.items() if n in known and known[n].fingerprint == file.fingerprint
    }
    unknown = {
        name: file
        for name, file in found.items()
        if name not in in_place
        and not name.lower().endswith(_DRAFTS + _SIDE_FILES)
        and not state.contains(file.location)
    }
    gone = [entry for name, entry in known.items() if name not in in_place and entry.digest]
    arrivals = Arrivals(_moves(unknown, gone))
    settled = {entry.name for entry in arrivals.moved}
    vacated = {entry.moved_from for entry in arrivals.moved}
    for name, file in found.items():
        entry = None if name in vacated else known.get(name)
        if name in in_place and entry and entry.problem:
            arrivals.set_aside[name] = entry.problem
        elif name in unknown and name not in settled:
            if entry and not entry.problem:
                arrivals.changed.append(name)
            else:
                arrivals.new[name] = file
    return arrivals


def _moves(unknown: Mapping[str, InputFile], gone: list[Entry]) -> list[Entry]:
    """A consumed file that has left its name, and turns up under any, was only moved or touched."""
    by_digest: dict[str | None, list[str]] = {}
    for entry in gone:
        by_digest.setdefault(entry.digest, []).append(entry.name)
    moves = []
    for name, file in unknown.items() if gone else ():
        with suppress(OSError):
            if sources := by_digest.get(content := digest(file)):
                source = sources.pop(sources.index(name) if name in sources else 0)
                moves.append(Entry(name, file.fingerprint, content, moved_from=source))
    return moves


def digest(file: InputFile) -> str:
    """Of the size and both ends, which hold Parquet's first rows and its statistics."""
    with file.location.open() as stream:
        content = hashlib.sha256(stream.read(_DIGESTED_BYTES))
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - _DIGESTED_BYTES))
        content.update(stream.read())
    return f"{size}-{content.hexdigest()[:32]}"


def not_ready(file: InputFile) -> bool:
    """Parquet's footer comes last. A file that has lacked it for ten minutes is a bad one."""
    place = file.location
    if place.is_local and not os.access(place.path, os.R_OK):
        return True  # mending its mode will not show as a change
    if not lacks_footer(file):
        return False
    return bool(time.time() - place.modified().timestamp() < _PATIENCE_SECONDS)
