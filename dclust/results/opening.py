"""Find a stored result: a folder, or the current run of a store."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from dclust.errors import InputError
from dclust.results.stored import (
    CURRENT_FILE,
    LABELS,
    MODEL_FILE,
    STORE_FORMAT,
    SUMMARY_FILE,
    require_format,
)
from dclust.storage.commit import recover
from dclust.storage.location import Location, PathLike


@dataclass(frozen=True)
class StoredResult:
    """`names` are those that a store has given to segments since, by their id."""

    folder: Location
    names: Mapping[int, str] = field(default_factory=dict)

    @classmethod
    def of(cls, path: PathLike | Location) -> Self:
        folder = Location.of(path)
        recover(folder)
        if not is_store(folder):
            return cls(folder)
        file = folder / CURRENT_FILE
        try:
            pointer = file.read_json()
            require_format(pointer, STORE_FORMAT, folder)
            names = {int(key): str(name) for key, name in pointer.get("names", {}).items()}
            return cls(folder / pointer["path"], names)
        except InputError:
            raise
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise InputError(f"{file} is damaged ({error!r}). The next run mends it.") from None

    @cached_property
    def summary(self) -> dict[str, Any]:
        file = self.folder / SUMMARY_FILE
        if not file.exists():
            raise InputError(
                f"{self.folder} has no {SUMMARY_FILE}. Give a result folder or a store."
            )
        try:
            summary = dict(file.read_json())
        except (ValueError, TypeError):
            summary = {}
        if "dclust_version" not in summary:
            raise InputError(f"{file} is damaged, or dclust did not write it.")
        return summary

    @cached_property
    def label_files(self) -> list[Location]:
        """In the order of their rows. A stream's summary does not list them."""
        if "files" in self.summary:
            names = [name for name in self.summary["files"] if name.startswith(f"{LABELS}/")]
        else:
            found = sorted((self.folder / LABELS).names())
            names = [f"{LABELS}/{name}" for name in found if name.endswith(".parquet")]
        return [self.folder / name for name in names]


def is_store(folder: Location) -> bool:
    return not (folder / MODEL_FILE).exists() and (folder / CURRENT_FILE).exists()
