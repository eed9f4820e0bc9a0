"""`model.json`, and the Parquet files beside it that hold large arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from dclust.errors import InputError, StorageError
from dclust.kernels.sparse_rows import SparseRows, is_sparse
from dclust.results.array_store import ArrayStore
from dclust.results.model import TableModel
from dclust.results.model_state import decode_model, encode_model
from dclust.results.opening import StoredResult
from dclust.results.rules import RuleBook
from dclust.results.stored import MODEL_FILE, require_format
from dclust.storage.location import Location, PathLike
from dclust.tables.feature_kinds import feature_from_json, feature_to_json
from dclust.tables.preparation.chain import Preparation

FORMAT_VERSION = 2
"""Format 1 is the same, but has fewer kinds of feature and of step."""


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
        "features": [feature_to_json(feature) for feature in preparation.features],
        "preparation": {
            name: arrays.encode(name, part) for name, part in preparation.state().items()
        },
        "cluster_ids": model.cluster_ids,
        "names": model.names,
        "descriptions": model.descriptions,
        "rules": model.rules.state() if model.rules else None,
        "radii": arrays.encode("radii", model.radii),
        **encode_model(model.clusters, arrays),
    }


def load(folder: PathLike | Location | StoredResult | TableModel) -> TableModel:
    """Open the model of a result folder, or that of a store's current run."""
    if isinstance(folder, TableModel):
        return folder
    stored = folder if isinstance(folder, StoredResult) else StoredResult.of(folder)
    with reading(stored.folder) as document:
        model = from_document(document, stored.folder)
    return model.renamed(stored.names) if stored.names else model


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
    except (ValueError, TypeError, LookupError, AttributeError, OSError) as error:
        raise InputError(f"{file} is damaged, or is not a dclust model ({error!r}).") from None


def from_document(document: Any, folder: Location) -> TableModel:
    require_format(document, FORMAT_VERSION, folder)
    arrays = ArrayStore(folder)
    features = [feature_from_json(feature) for feature in document["features"]]
    state = {name: arrays.decode(part) for name, part in document["preparation"].items()}
    model = TableModel(
        method=document["method"],
        preparation=Preparation.from_state(features, state),
        clusters=decode_model(document, arrays),
        cluster_ids=tuple(map(int, document["cluster_ids"])),
        id_column=document["id"],
        weight_column=document["weight"],
        radii=arrays.decode(document["radii"]),
        names=tuple(map(str, document["names"])),
        descriptions=tuple(map(str, document["descriptions"])),
        rules=RuleBook.from_state(document["rules"]) if document.get("rules") else None,
    )
    _require_sound(model)
    return model


def _require_sound(model: TableModel) -> None:
    """Kernels do not check their bounds, so every shape is checked here."""
    k = len(model.cluster_ids)
    width = model.preparation.prepared_width
    if not k or model.clusters.centers.shape != (k, width):
        raise ValueError("the centres do not match the features and cluster ids")
    centers = model.clusters.centers
    if is_sparse(centers) != model.preparation.is_sparse:
        raise ValueError("the centres are sparse and the features are not, or the other way")
    if not np.isfinite(centers.values if isinstance(centers, SparseRows) else centers).all():
        raise ValueError("a number is out of range")
    has_all_words = all(len(words) in (0, k) for words in (model.names, model.descriptions))
    if not model.clusters.is_sound(width) or model.radii.shape != (k,) or not has_all_words:
        raise ValueError("the parts of the model do not match")
    if model.rules and not model.rules.is_sound(k, model.preparation.width):
        raise ValueError("the rules do not match the features and cluster ids")
