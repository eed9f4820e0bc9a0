"""What the estimators that take sparse rows have besides."""

from typing import Any

from dclust.engine.conversion import as_scipy
from dclust.errors import InputError
from dclust.estimators.base import CentroidEstimator
from dclust.kernels.sparse_rows import stored_like


class SparseEstimator(CentroidEstimator):
    """Its `fit` and `predict` also take SciPy's sparse matrices, and Dask arrays of them."""

    @property
    def sparse_centers_(self) -> Any:
        """`cluster_centers_` as a SciPy array, which needs no room for the zeros."""
        self._require_fitted()
        return as_scipy(self._model().centers)

    def __getattr__(self, name: str) -> Any:
        """The centres of sparse rows are made dense only once they are asked for."""
        fitted = vars(self).get("_fitted")
        if name != "cluster_centers_" or fitted is None:
            return object.__getattribute__(self, name)
        self.__dict__[name] = stored_like(fitted.centers, are_sparse=False)
        self._lock_arrays()
        return vars(self)[name]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        try:
            self._method().require_takes_sparse()
        except InputError:
            return tags
        tags.input_tags.sparse = True
        return tags
