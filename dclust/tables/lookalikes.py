"""Files that look like input and are not: dclust's own results, and tables with a log."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from dclust.errors import InputError
from dclust.storage.location import Location

_RESULT_FILE = re.compile(
    r"(.*)/(labels/part-[\d-]+\.parquet|ledger/\d+\.json|model\.json|summary\.json|report\.html"
    r"|model-[\w-]+-[0-9a-f]{8}\.parquet)"
)


class ResultFiles:
    """Tells which paths belong to a result that lies in or under `searched`."""

    def __init__(self, searched: Location) -> None:
        self._searched = searched
        self._is_result = cache(self._holds_a_model)

    def __contains__(self, path: str) -> bool:
        match = _RESULT_FILE.fullmatch(path)
        return bool(
            match and len(match[1]) >= len(self._searched.path) and self._is_result(match[1])
        )

    def _holds_a_model(self, folder: str) -> bool:
        with suppress(OSError, ValueError, AttributeError):
            keys = (Location(self._searched.fs, folder) / "model.json").read_json().keys()
            return {"format_version", "cluster_ids", "fitted"} <= keys
        return False


def refuse_logged_tables(files: Iterable[Location]) -> None:
    """Such a table keeps the files of deleted rows; only its log tells which files count."""
    roots = {}
    for file in files:
        root = file.parent
        while "=" in root.name:
            root = root.parent
        roots[root.path] = root
    for root in roots.values():
        metadata = (root.parent / "metadata").names() if root.name == "data" else []
        logs = {
            "Delta Lake": (root / "_delta_log").is_folder(),
            "Hudi": (root / ".hoodie").is_folder(),
            "Iceberg": any(name.endswith(".metadata.json") for name in metadata),
        }
        for kind in filter(logs.get, logs):
            raise InputError(
                f"{root} is part of a table in {kind} format, whose files include deleted rows. "
                "Export the table as plain Parquet first."
            )
