"""A fitted model together with the preparation of its columns."""

from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from dclust.engine.blocks import as_floats
from dclust.engine.inputs import float_type, is_frame, map_rows, require_numeric
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.methods.fitted import Centroids
from dclust.tables.features import prepare
from dclust.tables.preparation import Preparation
from dclust.tables.schema import unknown_column


@dataclass(frozen=True)
class Model:
    """What `dclust.load` returns. The centre at index i is known to users as `cluster_ids[i]`."""

    method: str
    preparation: Preparation
    fitted: Centroids
    cluster_ids: tuple[int, ...]
    id_column: str | None
    weight_column: str | None

    @property
    def features(self) -> list[str]:
        return list(self.preparation.features)

    @property
    def centers(self) -> Array:
        """One row for each cluster, in the order of `features`, in input units."""
        return self.preparation.in_input_units(self.fitted.centers)

    def predict(self, frame: Any) -> Any:
        """The cluster of each row: an array for a pandas frame, a lazy series for a Dask frame."""
        if not is_frame(frame):
            raise InputError(f"predict takes a pandas or Dask frame with columns {self.features}.")
        names = list(frame.columns)
        for name in self.features:
            if name not in names:
                raise unknown_column(name, list(map(str, names)))
            if names.count(name) > 1:
                raise InputError(f"The frame has two columns named {name!r}.")
        chosen = frame[self.features]
        require_numeric(chosen)
        rows = chosen if dask.is_dask_collection(chosen) else as_floats(chosen, float_type(chosen))
        return map_rows(rows, self._predict_rows, np.empty(0, np.int32), "cluster")

    def ids_of(self, labels: Array) -> Array:
        return np.array(self.cluster_ids, np.int32).take(labels)

    def _predict_rows(self, values: Array) -> Array:
        rows = np.empty_like(values)
        prepare(values.T, self.preparation, rows, lambda _: "in the frame")
        return self.ids_of(self.fitted.assign(rows)[0])
