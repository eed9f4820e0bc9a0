"""Plain files, each of which is a fragment: of Parquet, or of any other format listed here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from dclust.engine.cluster import require_shared
from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.storage.location import Location
from dclust.tables.sources import csv_format, parquet
from dclust.tables.sources.base import Fragment, Opened, Partition, Snapshot, Version
from dclust.tables.sources.file_fragment import FileFragment, partition_of
from dclust.tables.sources.listing import InputFile, list_files, report_left_out

FileFormat = Callable[[Sequence[InputFile], Reading], Sequence[FileFragment]]
"""Opens those of the files that are its own, and passes over the others."""

FILE_FORMATS: dict[str, FileFormat] = {
    "Parquet": parquet.open_parquet,
    "CSV": csv_format.open_csv,
}
"""The likeliest first. CSV is last, as it takes any file that the user named."""


@dataclass(frozen=True)
class Files(Snapshot):
    files: Sequence[InputFile]

    @classmethod
    def take(cls, inputs: Sequence[Any]) -> Self:
        return cls(list_files(inputs))

    @property
    def versions(self) -> list[Version]:
        return [Version(str(file), file.fingerprint) for file in self.files]

    @property
    def folders(self) -> list[Location]:
        parents = (file.location.parent for file in self.files)
        return list({parent.path: parent for parent in parents}.values())

    def outside(self, folder: Location) -> Self:
        return replace(self, files=[f for f in self.files if not folder.contains(f.location)])

    def open(self, reading: Reading, is_wanted: Callable[[Partition], bool]) -> Opened:
        require_shared(self.files[0].location)
        wanted = self.files
        if reading.filters:
            wanted = [file for file in self.files if is_wanted(partition_of(file))]
        fragments = _fragments(wanted, reading) if wanted else []
        return Opened(fragments, ruled_out=len(self.files) - len(wanted))


def _fragments(files: Sequence[InputFile], reading: Reading) -> list[Fragment]:
    """Files that the user named are all data. Of those found, only the likeliest format is."""
    opened: dict[InputFile, Fragment] = {}
    candidates = files
    for open_files in FILE_FORMATS.values():
        own = open_files(candidates, reading) if candidates else []
        opened |= {fragment.file: fragment for fragment in own}
        candidates = [file for file in candidates if file not in opened]
        if any(not fragment.file.named for fragment in own):
            candidates = [file for file in candidates if file.named]

    skipped = [file for file in files if file not in opened]
    if not opened:
        raise InputError(
            f"The input has no {' or '.join(FILE_FORMATS)} files; {skipped[0]} is of another kind."
        )
    report_left_out(skipped, "empty or of another kind")
    return [opened[file] for file in files if file in opened]
