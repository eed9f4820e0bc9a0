"""dclust's own results, which may lie among the input and look like it."""

import re
from contextlib import suppress
from functools import cache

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
        if not match:
            return False
        folder = match[1]
        return len(folder) >= len(self._searched.path) and self._is_result(folder)

    def _holds_a_model(self, folder: str) -> bool:
        with suppress(FileNotFoundError, IsADirectoryError, ValueError, AttributeError):
            keys = (Location(self._searched.fs, folder) / "model.json").read_json().keys()
            return {"format_version", "cluster_ids", "fitted"} <= keys
        return False
