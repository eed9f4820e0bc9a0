"""Every method, by its name in `--method`.

The help, the names that `dclust` exports, the kinds of model that can be opened, and the tests of
every method all follow from this table. A method is imported only when it is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from dclust.errors import InputError

if TYPE_CHECKING:
    from dclust.methods.base import Method


class Entry(NamedTuple):
    module: str
    """Under `dclust.methods`. It defines one `Method`."""
    estimator: str | None
    """A class in the file of the same name under `dclust/estimators/`."""

    @property
    def estimator_module(self) -> str:
        return f"dclust.estimators.{self.module.rpartition('.')[2]}"


METHODS = {
    "kmeans": Entry("centroid.kmeans", "KMeans"),
    "minibatch": Entry("centroid.minibatch", "MiniBatchKMeans"),
    "canopy": Entry("canopy.canopy", "Canopy"),
    "canopy-kmeans": Entry("canopy.canopy_kmeans", None),
    "bisecting": Entry("hierarchical.bisecting", "BisectingKMeans"),
    "kmedians": Entry("centroid.kmedians", "KMedians"),
    "kmedoids": Entry("centroid.kmedoids", "KMedoids"),
    "isodata": Entry("centroid.isodata", "Isodata"),
    "maxmin": Entry("centroid.maxmin", "MaxMin"),
    "gmm": Entry("soft.mixture", "GaussianMixture"),
    "fuzzy": Entry("soft.fuzzy", "FuzzyCMeans"),
    "dbscan": Entry("density.dbscan", "DBSCAN"),
    "grid": Entry("grid.grid", "GridClustering"),
    "agglomerative": Entry("hierarchical.agglomerative", "AgglomerativeClustering"),
    "meanshift": Entry("density.meanshift", "MeanShift"),
    "kernel": Entry("graph.kernel_kmeans", "KernelKMeans"),
    "spectral": Entry("graph.spectral", "SpectralClustering"),
}


def method_named(name: str) -> "type[Method]":
    from dclust.methods.base import Method

    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    module = import_module(f"dclust.methods.{METHODS[name].module}")
    classes = [value for value in vars(module).values() if isinstance(value, type)]
    own = [each for each in classes if each.__module__ == module.__name__]
    methods = [each for each in own if issubclass(each, Method)]
    if len(methods) != 1:
        raise TypeError(f"{module.__name__} must define one Method, not {len(methods)}.")
    return methods[0]
