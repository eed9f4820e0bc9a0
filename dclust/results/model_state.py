"""A method's model as JSON: its `kind`, and its own state under `fitted`, which may nest."""

from collections.abc import Mapping
from typing import Any, TypeVar

from dclust.bounds import native
from dclust.errors import InputError
from dclust.methods.means import WithMeans, own_model
from dclust.methods.models import KINDS, CenteredModel, Model
from dclust.methods.registry import METHODS, method_named
from dclust.results.array_store import ArrayStore

_Kind = TypeVar("_Kind", bound=Model)

_CENTERS = "centers"
_VERSION = "state_version"
"""Left out while it is 1. A release that knows no versions then refuses what it would misread."""


def encode_model(model: CenteredModel, arrays: ArrayStore) -> dict[str, Any]:
    """The means that stand for the clusters of a model with no centres are kept with its state."""
    own = own_model(model)
    document = _encode(own, arrays, "")
    if own is not model:
        if _CENTERS in document["fitted"]:
            raise TypeError(f"{type(own).__name__} has centers, so it must be a CenteredModel.")
        centers = arrays.encode(_CENTERS, model.centers)
        document["fitted"] = {_CENTERS: centers, **document["fitted"]}
    return document


def decode_model(document: Mapping[str, Any], arrays: ArrayStore) -> CenteredModel:
    """From a model file, which also names its `method`."""
    if document["method"] in METHODS:
        method_named(document["method"])  # whose import makes its kinds of model known
    state = dict(document["fitted"])
    kind = _kind_named(document["kind"])
    if issubclass(kind, CenteredModel):
        return _decode(kind, state, arrays)
    centers = arrays.decode(state.pop(_CENTERS))
    return WithMeans(centers, _decode(kind, state, arrays))


def _encode(model: Model, arrays: ArrayStore, prefix: str) -> dict[str, Any]:
    if type(model) not in KINDS.values():  # or it would be read back as its base class
        raise TypeError(f'{type(model).__name__} needs a kind="..." in its class line to be saved.')
    state: dict[str, Any] = {}
    for name, value in model.state().items():
        if isinstance(value, Model):
            state[name] = _encode(value, arrays, f"{prefix}{name}-")
        else:
            state[name] = native(arrays.encode(f"{prefix}{name}", value))
    if model.state_version > 1:
        state[_VERSION] = model.state_version
    return {"kind": model.kind_name, "fitted": state}


def _decode(kind: type[_Kind], stored: Mapping[str, Any], arrays: ArrayStore) -> _Kind:
    version = stored.get(_VERSION, 1)
    if version > kind.state_version:
        raise InputError(
            f"The model has version {version} of the kind {kind.kind_name!r}, and this dclust "
            f"reads up to {kind.state_version}. Upgrade dclust."
        )
    state = {}
    for name, value in stored.items():
        if isinstance(value, dict) and "kind" in value:
            state[name] = _decode(_kind_named(value["kind"]), value["fitted"], arrays)
        elif name != _VERSION:
            state[name] = arrays.decode(value)
    return kind.from_state(state, version)


def _kind_named(name: str) -> type[Model]:
    if name not in KINDS:
        raise InputError(
            f"The model is of the kind {name!r}, which this dclust lacks. If the file is not "
            "damaged, upgrade dclust."
        )
    return KINDS[name]
