"""Sort the files of a watched folder by what a stream has already done with them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from dclust.segments.ledger import Entry
from dclust.storage.location import Location
from dclust.tables.listing import InputFile, each_once, walk
from dclust.tables.parquet import lacks_footer

_DRAFT_SUFFIXES = (".tmp", ".temp", ".part", ".partial", ".inprogress", ".crdownload", "._copying_")
_PATIENCE_SECONDS = 600


@dataclass(frozen=True)
class Arrivals:
    """`new` is in natural order, and has the files set aside that have changed since."""

    new: dict[str, InputFile] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    set_aside: dict[str, str] = field(default_factory=dict)


def look(folder: Location, state: Location, known: Mapping[str, Entry]) -> Arrivals:
    files = each_once(walk(folder))
    found = {file.location.path[len(folder.path) :].lstrip("/"): file for file in files}
    # A consumed file that has left its name, and turns up under another, was only moved.
    moved = {
        (entry.fingerprint, name.rpartition("/")[2])
        for name, entry in known.items()
        if name not in found and not entry.problem
    }
    arrivals = Arrivals()
    for name, file in found.items():
        entry = known.get(name)
        if entry and not entry.problem:
            if entry.fingerprint != file.fingerprint:
                arrivals.changed.append(name)
        elif entry and entry.problem and entry.fingerprint == file.fingerprint:
            arrivals.set_aside[name] = entry.problem
        elif not (
            name.lower().endswith(_DRAFT_SUFFIXES)
            or (file.fingerprint, file.location.name) in moved
            or state.contains(file.location)
        ):
            arrivals.new[name] = file
    return arrivals


def still_being_written(file: InputFile) -> bool:
    """Parquet's footer comes last. A file that has lacked it for ten minutes is a bad one."""
    if not lacks_footer(file):
        return False
    place = file.location
    return bool(time.time() - place.fs.modified(place.path).timestamp() < _PATIENCE_SECONDS)
