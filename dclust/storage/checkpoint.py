"""A file that holds how far a run has come, for the very same run to go on from."""

import base64
import hashlib
import json
from contextlib import suppress
from typing import Any

import numpy as np

from dclust.storage.location import Location
from dclust.version import __version__

_FILE = ".dclust-checkpoint.json"


def signature_of(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, default=str, sort_keys=True).encode()).hexdigest()


def remove_checkpoint(folder: Location) -> None:
    (folder / _FILE).remove()


class CheckpointFile:
    """`states` are JSON, with float64 arrays. Those of another run or release are passed over."""

    def __init__(self, folder: Location, signature: str) -> None:
        self._file, self._signature = folder / _FILE, [signature, __version__]
        self.states: dict[str, Any] = {}
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            content = json.loads(self._file.read_bytes(), object_hook=_decoded)
            if content["signature"] == self._signature:
                self.states = dict(content["states"])

    def write(self) -> None:
        content = {"signature": self._signature, "states": self.states}
        self._file.write_text(json.dumps(content, default=_encoded))


def _encoded(array: Any) -> dict[str, Any]:
    return {
        "shape": array.shape,
        "float64": base64.b64encode(array.astype("<f8").tobytes()).decode(),
    }


def _decoded(value: dict[str, Any]) -> Any:
    if "float64" not in value:
        return value
    return np.frombuffer(base64.b64decode(value["float64"]), "<f8").reshape(value["shape"]).copy()
