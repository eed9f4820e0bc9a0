"""The methods by name, and the kinds of model that they fit."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from dclust.errors import InputError
from dclust.methods.canopy import Canopies, CanopyMethod
from dclust.methods.canopy_kmeans import CanopyKMeansMethod
from dclust.methods.fitted import Centroids, Method
from dclust.methods.kmeans import KMeansMethod
from dclust.methods.minibatch import MiniBatchMethod

METHODS: dict[str, Any] = {
    "kmeans": KMeansMethod,
    "minibatch": MiniBatchMethod,
    "canopy": CanopyMethod,
    "canopy-kmeans": CanopyKMeansMethod,
}

MODELS: dict[str, type[Centroids]] = {"centroids": Centroids, "canopies": Canopies}
"""By the name in the model file."""


def configure(name: str, k: int | None, settings: Mapping[str, Any]) -> Method:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    known = [field.name for field in fields(METHODS[name])]
    for setting in settings:
        if setting not in known:
            raise InputError(f"{name} has no setting {setting!r}. It has {', '.join(known)}.")
    if k is not None:
        if "n_clusters" not in known:
            raise InputError(f"{name} finds the number of clusters itself; leave out -k.")
        if settings.get("n_clusters", k) != k:
            raise InputError("-k and --set n_clusters disagree. Give one of them.")
        settings = {**settings, "n_clusters": k}
    method: Method = METHODS[name](**settings)
    return method
