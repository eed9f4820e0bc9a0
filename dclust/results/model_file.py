"""`model.json`, and the Parquet files beside it that hold large arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from dclust.errors import InputError, StorageError
from dclust.results.array_store import ArrayStore
from dclust.results.model import TableModel
from dclust.results.model_state import decode_model, encode_model
from dclust.storage.commit import recover
from dclust.storage.location import Location, PathLike
from dclust.tables.features import Feature
from dclust.tables.preparation.chain import Preparation

FORMAT_VERSION = 1
MODEL_FILE = "model.json"


def save(model: TableModel, folder: Location) -> list[str]:
    """Write the model's files, and return their names."""
    arrays = ArrayStore(folder)
    (folder / MODEL_FILE).write_json(to_document(model, arrays))
    return [MODEL_FILE, *arrays.files]


def to_document(model: TableModel, arrays: ArrayStore) -> dict[str, Any]:
    preparation = model.preparation
    return {
        "format_version": FORMAT_VERSION,
        "method": model.method,
        "id": model.id_column,
        "weight": model.weight_column,
        "features": [
            {key: value for key, value in asdict(feature).items() if value}
            for feature in preparation.features
        ],
        "preparation": {
            field.name: arrays.encode(field.name, value)
            for field in fields(preparation)[1:]
            if (value := getattr(preparation, field.name)) is not None
        },
        "cluster_ids": model.cluster_ids,
        "names": model.names,
        "descriptions": model.descriptions,
        "radii": arrays.encode("radii", model.radii),
        **encode_model(model.clusters, arrays),
    }


def load(folder: PathLike | Location) -> TableModel:
    """Open the model of a result folder."""
    place = Location.of(folder)
    recover(place)
    with reading(place) as document:
        return from_document(document, place)


@contextmanager
def reading(folder: Location) -> Iterator[Any]:
    """The model file's JSON. What goes wrong in making sense of it is reported as damage."""
    file = folder / MODEL_FILE
    if not file.exists():
        raise InputError(f"{folder} has no {MODEL_FILE}. Give the result folder of a fit.")
    try:
        yield file.read_json()
    except (InputError, StorageError, PermissionError):
        raise
    except (ValueError, TypeError, KeyError, AttributeError, OSError) as error:
        raise InputError(f"{file} is damaged, or is not a dclust model ({error!r}).") from None


def require_format(document: Any, newest: int, folder: Location) -> None:
    if document["format_version"] > newest:
        raise InputError(
            f"{folder} has format {document['format_version']}, and this dclust reads up to "
            f"{newest}. Upgrade dclust."
        )


def from_document(document: Any, folder: Location) -> TableModel:
    require_format(document, FORMAT_VERSION, folder)
    decode = ArrayStore(folder).decode
    features = tuple(Feature(**feature) for feature in document["features"])
    steps = {name: decode(value) for name, value in document["preparation"].items()}
    preparation = Preparation(features, **steps)
    fitted = decode_model(document, ArrayStore(folder))
    ids = tuple(map(int, document["cluster_ids"]))
    # Kernels do not check their bounds, so every shape is checked here.
    arrays = [step for step in steps.values() if isinstance(step, np.ndarray)]
    width = preparation.width if preparation.axes is None else preparation.axes.shape[1]
    if not ids or fitted.centers.shape != (len(ids), width):
        raise ValueError("the centres do not match the features and cluster ids")
    if any(len(array) != preparation.width for array in arrays):
        raise ValueError("the preparation does not match the features")
    if not all(np.isfinite(array).all() for array in (*arrays, fitted.centers)):
        raise ValueError("a number is out of range")
    radii = decode(document["radii"])
    words = [tuple(map(str, document[key])) for key in ("names", "descriptions")]
    if (
        not fitted.is_sound(width)
        or radii.shape != (len(ids),)
        or {*map(len, words)} - {0, len(ids)}
    ):
        raise ValueError("the parts of the model do not match")
    columns = document["id"], document["weight"]
    return TableModel(document["method"], preparation, fitted, ids, *columns, radii, *words)
