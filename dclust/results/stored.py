"""The names of a result's files, and the check of a stored document's format."""

from collections.abc import Mapping
from typing import Any

from dclust.errors import InputError
from dclust.storage.location import Location

MODEL_FILE = "model.json"
SUMMARY_FILE = "summary.json"
REPORT_FILE = "report.html"
LABELS = "labels"
CURRENT_FILE = "current.json"
STORE_FORMAT = 2
"""Format 1 is the same without names, and is still written until a segment is renamed."""


def label_file(number: int) -> str:
    return f"{LABELS}/part-{number:06d}.parquet"


def require_format(document: Mapping[str, Any], newest: int, folder: Location) -> None:
    if document["format_version"] > newest:
        raise InputError(
            f"{folder} has format {document['format_version']}, and this dclust reads up to "
            f"{newest}. Upgrade dclust."
        )
