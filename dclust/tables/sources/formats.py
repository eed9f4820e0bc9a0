"""Find the format of an input, before anything is listed or read."""

from collections.abc import Sequence
from typing import Any

from dclust.errors import InputError
from dclust.tables.sources import files, frame
from dclust.tables.sources.base import Snapshot

FORMATS: tuple[type[Snapshot], ...] = (
    frame.Frame,
    files.Files,
)
"""The first that takes the input has it. Plain files are last, as they take any path."""


def snapshot_of(inputs: Sequence[Any]) -> Snapshot:
    if not inputs:
        raise InputError("No input was given.")
    snapshots = (kind.take(inputs) for kind in FORMATS)
    return next(snapshot for snapshot in snapshots if snapshot is not None)
