"""A fitted model together with the preparation of its columns."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import numpy as np

from dclust.engine.blocks import as_floats
from dclust.engine.inputs import float_type, is_frame, map_rows, map_to_pairs, require_numeric
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.methods.canopy import Canopies
from dclust.methods.fitted import Centroids
from dclust.tables.features import check_values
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
        return map_rows(self._select(frame), self._predict_rows, np.empty(0, np.int32), "cluster")

    def memberships(self, frame: Any) -> Any:
        """For a Canopy model, a lazy Dask frame of each `row`, from 0, and `canopy` within T1."""
        if not isinstance(self.fitted, Canopies):
            raise InputError(f"Only canopies overlap; this model is {self.method}. Use predict.")
        return map_to_pairs(
            self._select(frame), partial(self._prepared, self.fitted.members), "canopy"
        )

    def ids_of(self, labels: Array) -> Array:
        return np.array(self.cluster_ids, np.int32).take(labels)

    def _select(self, frame: Any) -> Any:
        if not is_frame(frame):
            raise InputError(f"Give a pandas or Dask frame with the columns {self.features}.")
        counts = Counter(map(str, frame.columns))  # Parquet stores every name as text
        for name in self.features:
            if name not in counts:
                raise unknown_column(name, list(counts))
            if counts[name] > 1:
                raise InputError(f"The frame has two columns named {name!r}.")
        labels = {str(label): label for label in frame.columns}
        chosen = frame[[labels[name] for name in self.features]]
        require_numeric(chosen)
        return chosen if dask.is_dask_collection(chosen) else as_floats(chosen, float_type(chosen))

    def _prepared(self, function: Callable[[Array], Any], values: Array) -> Any:
        rows = np.empty_like(values)
        check_values(values, self.features, "has", lambda _: "in the frame")
        self.preparation.apply(values.T, rows)
        check_values(rows, self.features, "scales to", lambda _: "under the model's scaling")
        return function(rows)

    def _predict_rows(self, values: Array) -> Array:
        return self.ids_of(self._prepared(self.fitted.assign, values)[0])
