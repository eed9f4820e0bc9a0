"""Clustering for big data, on Dask.

Each name is imported on first use, so that the command line does not wait for scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dclust.errors import FewerClustersWarning, InputChangedError, InputError
from dclust.version import __version__

if TYPE_CHECKING:
    from dclust.engine.scheduler import open_scheduler
    from dclust.estimators.kmeans import KMeans
    from dclust.results.fitting import fit
    from dclust.results.model_file import load
    from dclust.results.predicting import predict

_MODULES = {
    "KMeans": "estimators.kmeans",
    "fit": "results.fitting",
    "load": "results.model_file",
    "open_scheduler": "engine.scheduler",
    "predict": "results.predicting",
}

__all__ = [
    "FewerClustersWarning",
    "InputChangedError",
    "InputError",
    "KMeans",
    "__version__",
    "fit",
    "load",
    "open_scheduler",
    "predict",
]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'dclust' has no attribute {name!r}")
    return getattr(import_module(f"dclust.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
