"""Clustering for big data, on Dask.

Each name is imported on first use, so that the command line does not wait for scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dclust.errors import (
    ClusterError,
    FewerClustersWarning,
    GateError,
    InputChangedError,
    InputError,
    StoreConflictError,
)
from dclust.version import __version__

if TYPE_CHECKING:
    from dclust import metrics
    from dclust.batch.evaluating import evaluate
    from dclust.batch.fitting import fit
    from dclust.batch.predicting import predict
    from dclust.engine.scheduler import open_scheduler
    from dclust.estimators.agglomerative import AgglomerativeClustering
    from dclust.estimators.bisecting import BisectingKMeans
    from dclust.estimators.canopy import Canopy
    from dclust.estimators.dbscan import DBSCAN
    from dclust.estimators.fuzzy import FuzzyCMeans
    from dclust.estimators.grid import GridClustering
    from dclust.estimators.isodata import Isodata
    from dclust.estimators.kernel_kmeans import KernelKMeans
    from dclust.estimators.kmeans import KMeans
    from dclust.estimators.kmedians import KMedians
    from dclust.estimators.kmedoids import KMedoids
    from dclust.estimators.maxmin import MaxMin
    from dclust.estimators.meanshift import MeanShift
    from dclust.estimators.minibatch import MiniBatchKMeans
    from dclust.estimators.mixture import GaussianMixture
    from dclust.estimators.spectral import SpectralClustering
    from dclust.nightly.night import run
    from dclust.nightly.store import runs
    from dclust.results.model_file import load
    from dclust.results.sql import export_sql
    from dclust.stream.watching import Stream

_MODULES = {
    "AgglomerativeClustering": "estimators.agglomerative",
    "BisectingKMeans": "estimators.bisecting",
    "DBSCAN": "estimators.dbscan",
    "FuzzyCMeans": "estimators.fuzzy",
    "GaussianMixture": "estimators.mixture",
    "GridClustering": "estimators.grid",
    "Isodata": "estimators.isodata",
    "KMedians": "estimators.kmedians",
    "KMedoids": "estimators.kmedoids",
    "KernelKMeans": "estimators.kernel_kmeans",
    "MaxMin": "estimators.maxmin",
    "MeanShift": "estimators.meanshift",
    "SpectralClustering": "estimators.spectral",
    "Canopy": "estimators.canopy",
    "KMeans": "estimators.kmeans",
    "MiniBatchKMeans": "estimators.minibatch",
    "Stream": "stream.watching",
    "evaluate": "batch.evaluating",
    "export_sql": "results.sql",
    "fit": "batch.fitting",
    "load": "results.model_file",
    "open_scheduler": "engine.scheduler",
    "predict": "batch.predicting",
    "run": "nightly.night",
    "runs": "nightly.store",
}

__all__ = [
    "DBSCAN",
    "AgglomerativeClustering",
    "BisectingKMeans",
    "Canopy",
    "ClusterError",
    "FewerClustersWarning",
    "FuzzyCMeans",
    "GateError",
    "GaussianMixture",
    "GridClustering",
    "InputChangedError",
    "InputError",
    "Isodata",
    "KMeans",
    "KMedians",
    "KMedoids",
    "KernelKMeans",
    "MaxMin",
    "MeanShift",
    "MiniBatchKMeans",
    "SpectralClustering",
    "StoreConflictError",
    "Stream",
    "__version__",
    "evaluate",
    "export_sql",
    "fit",
    "load",
    "metrics",
    "open_scheduler",
    "predict",
    "run",
    "runs",
]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("dclust.metrics")
    if name not in _MODULES:
        raise AttributeError(f"module 'dclust' has no attribute {name!r}")
    return getattr(import_module(f"dclust.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
