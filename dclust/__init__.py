"""Clustering for big data, on Dask.

Each name is imported on first use, so that the command line does not wait for scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dclust.errors import ClusterError as ClusterError
from dclust.errors import FewerClustersWarning as FewerClustersWarning
from dclust.errors import GateError as GateError
from dclust.errors import InputChangedError as InputChangedError
from dclust.errors import InputError as InputError
from dclust.errors import StoreConflictError as StoreConflictError
from dclust.methods.registry import METHODS
from dclust.version import __version__ as __version__

if TYPE_CHECKING:  # for editors and type checkers alone
    from dclust import metrics as metrics
    from dclust.batch.evaluating import evaluate as evaluate
    from dclust.batch.fitting import fit as fit
    from dclust.batch.predicting import predict as predict
    from dclust.batch.result import Result as Result
    from dclust.engine.scheduler import open_scheduler as open_scheduler
    from dclust.estimators.agglomerative import AgglomerativeClustering as AgglomerativeClustering
    from dclust.estimators.bisecting import BisectingKMeans as BisectingKMeans
    from dclust.estimators.canopy import Canopy as Canopy
    from dclust.estimators.dbscan import DBSCAN as DBSCAN
    from dclust.estimators.fuzzy import FuzzyCMeans as FuzzyCMeans
    from dclust.estimators.grid import GridClustering as GridClustering
    from dclust.estimators.isodata import Isodata as Isodata
    from dclust.estimators.kernel_kmeans import KernelKMeans as KernelKMeans
    from dclust.estimators.kmeans import KMeans as KMeans
    from dclust.estimators.kmedians import KMedians as KMedians
    from dclust.estimators.kmedoids import KMedoids as KMedoids
    from dclust.estimators.maxmin import MaxMin as MaxMin
    from dclust.estimators.meanshift import MeanShift as MeanShift
    from dclust.estimators.minibatch import MiniBatchKMeans as MiniBatchKMeans
    from dclust.estimators.mixture import GaussianMixture as GaussianMixture
    from dclust.estimators.spectral import SpectralClustering as SpectralClustering
    from dclust.handover.comparing import compare as compare
    from dclust.handover.exporting import export as export
    from dclust.handover.renaming import rename as rename
    from dclust.nightly.history import runs as runs
    from dclust.nightly.night import run as run
    from dclust.results.model_file import load as load
    from dclust.results.sql import export_sql as export_sql
    from dclust.stream.stream import Stream as Stream

_MODULES = {
    "Result": "dclust.batch.result",
    "Stream": "dclust.stream.stream",
    "compare": "dclust.handover.comparing",
    "evaluate": "dclust.batch.evaluating",
    "export": "dclust.handover.exporting",
    "export_sql": "dclust.results.sql",
    "fit": "dclust.batch.fitting",
    "load": "dclust.results.model_file",
    "open_scheduler": "dclust.engine.scheduler",
    "predict": "dclust.batch.predicting",
    "rename": "dclust.handover.renaming",
    "run": "dclust.nightly.night",
    "runs": "dclust.nightly.history",
    **{entry.estimator: entry.estimator_module for entry in METHODS.values() if entry.estimator},
}

_ALWAYS_THERE = [
    "ClusterError",
    "FewerClustersWarning",
    "GateError",
    "InputChangedError",
    "InputError",
    "StoreConflictError",
    "__version__",
    "metrics",
]
if not TYPE_CHECKING:  # a type checker could not follow this, and goes by the imports above
    __all__ = [*_ALWAYS_THERE, *_MODULES]


def __getattr__(name: str) -> Any:
    if name == "metrics":
        return import_module("dclust.metrics")
    if name not in _MODULES:
        raise AttributeError(f"module 'dclust' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return [*_ALWAYS_THERE, *_MODULES]
