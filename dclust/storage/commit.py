"""Replace the files of a folder so that its result is whole or absent.

New files are staged in a hidden subfolder. Writing the journal commits them: from
then on the swap is finished, by this run or by the next to open the folder. The
manifest, which lists the files, is taken away first and put back last.
"""

import errno
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import compress
from pathlib import PurePosixPath
from typing import Any

from dclust.errors import InputError, StorageError, StoreConflictError
from dclust.spelling import option
from dclust.storage.location import Location, at_once
from dclust.storage.lock import locked
from dclust.version import __version__

_STAGE = ".dclust-stage-"
_DAY = 86_400
_JOURNAL = ".dclust-swap.json"


@dataclass(frozen=True)
class Stage:
    """Write files under `hidden`, then `publish` them."""

    folder: Location
    hidden: Location
    manifest: str

    def publish(
        self, content: Mapping[str, Any], files: Sequence[str], indent: int | None = 2
    ) -> dict[str, Any]:
        """Swap `files` in for the last result's. Returns the manifest: `content` and the list."""
        old = _listed(self.folder / self.manifest)
        if not all(at_once(Location.exists, [self.hidden / name for name in files])):
            raise StoreConflictError(
                f"Files of this run have vanished from {self.folder}. Is another writing there?"
            )
        _refuse_foreign(self.folder, set(files) - set(old))
        manifest = {**content, "dclust_version": __version__, "files": list(files)}
        (self.hidden / self.manifest).write_json(manifest, indent)
        stale = sorted(set(old) - set(files))
        swap = {"stage": self.hidden.name, "manifest": self.manifest, "new": files, "stale": stale}
        (self.hidden / _JOURNAL).write_json(swap)
        if self.folder.is_local:
            (self.hidden / _JOURNAL).move(self.folder / _JOURNAL)
        elif not (self.folder / _JOURNAL).create_json(swap):
            raise StoreConflictError(f"Another run is publishing to {self.folder}.")
        _finish_swap(self.folder)
        return manifest


@contextmanager
def staging(folder: Location, manifest: str, reserved: Sequence[str]) -> Iterator[Stage]:
    """Start a result in `folder`. If none is published, everything is left as it was.

    `reserved` names the files, and with a final "/" the subfolders, that the result
    will take. A file there that dclust did not write is refused before work starts.
    """
    with created(folder), locked(folder):
        _finish_swap(folder)
        folder.remove_drafts()
        for name in folder.names():
            # With no lock, a recent stage may be that of a run still at work.
            if name.startswith(_STAGE) and (folder.is_local or name < _stage_name(-_DAY)):
                (folder / name).remove_tree()
        subfolders = [name.rstrip("/") for name in reserved if name.endswith("/")]
        taken = {name for name in reserved if not name.endswith("/")}
        for sub in subfolders:
            if (folder / sub).exists() and not (folder / sub).is_folder():
                taken.add(sub)
            taken |= {f"{sub}/{n}" for n in (folder / sub).names() if not n.startswith((".", "_"))}
        _refuse_foreign(folder, taken - set(_listed(folder / manifest)))

        location = folder / _stage_name()
        try:
            with writable(folder):
                for part in (location, *(location / sub for sub in subfolders)):
                    part.make_folder()
            yield Stage(folder, location, manifest)
        finally:
            _finish_swap(folder)  # if Ctrl-C came in the middle of it
            location.remove_tree()


def _stage_name(seconds_from_now: int = 0) -> str:
    return f"{_STAGE}{int(time.time()) + seconds_from_now:012d}-{uuid.uuid4().hex}"


def recover(folder: Location) -> None:
    """Finish a swap that was interrupted. Call it before reading a result."""
    if (folder / _JOURNAL).exists():
        with locked(folder, wait=True):
            _finish_swap(folder)


@contextmanager
def created(folder: Location) -> Iterator[None]:
    """Make the folder and its parents, and take away again any that stay empty."""
    missing = []
    location = folder
    while folder.is_local and not location.exists():
        missing.append(location)
        location = location.parent
    with suppress(PermissionError):  # keys may be good for one prefix only
        if (
            "s3" in folder.fs.protocol
            and not Location(folder.fs, folder.path.split("/")[0]).exists()
        ):
            raise InputError(f"The bucket of {folder} does not exist.")
    if location.exists() and not location.is_folder():
        raise InputError(f"{location} is a file, so {folder} cannot be the output folder.")
    try:
        with writable(folder):
            folder.make_folder()
        yield
    finally:
        for location in missing:
            location.remove_if_empty()


@contextmanager
def writable(folder: Location) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC or isinstance(error, StorageError):
            raise
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None


def _finish_swap(folder: Location) -> None:
    """Every step is safe to repeat."""
    journal = folder / _JOURNAL
    try:
        swap = journal.read_json()
    except FileNotFoundError:
        return
    if not _inside([swap["stage"], swap["manifest"], *swap["new"], *swap["stale"]]):
        raise InputError(f"{journal} names files outside its folder; dclust did not write it.")
    stage = folder / swap["stage"]

    def move_in(file: Location) -> None:
        target = folder / file.path[len(stage.path) + 1 :]
        target.parent.make_folder()
        with suppress(FileNotFoundError):  # moved already
            file.move(target)

    # Where there is no lock, two may be at this at once. Each puts the manifest back itself.
    with suppress(FileNotFoundError):
        manifest = (stage / swap["manifest"]).read_bytes().decode()
        (folder / swap["manifest"]).remove()
        at_once(Location.remove, [folder / name for name in swap["stale"]])
        at_once(move_in, [stage / name for name in swap["new"]])
        (folder / swap["manifest"]).write_text(manifest)
    journal.remove()
    stage.remove_tree()


def _listed(manifest: Location) -> list[str]:
    if not manifest.exists():
        return []
    with suppress(ValueError, TypeError, KeyError, IsADirectoryError):
        content = manifest.read_json()
        if content["dclust_version"] and _inside(content["files"]):
            return list(content["files"])
    raise _foreign(manifest)


def _inside(names: Sequence[str]) -> bool:
    return not any(p.is_absolute() or ".." in p.parts for p in map(PurePosixPath, names))


def _refuse_foreign(folder: Location, names: set[str]) -> None:
    files = [folder / name for name in sorted(names)]
    for file in compress(files, at_once(Location.exists, files)):
        raise _foreign(file)


def _foreign(file: Location) -> InputError:
    return InputError(
        f"{file} is in the way, and no earlier fit or predict wrote it. "
        f"Move it, or choose another {option('out')}."
    )
