"""A fitted model together with the preparation of its columns."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dclust.engine.inputs import is_frame
from dclust.engine.outputs import map_frame, map_to_pairs
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.methods.means import own_model
from dclust.methods.models import NOISE, CenteredModel, HasOverlaps
from dclust.tables.features import check_values
from dclust.tables.names import Names
from dclust.tables.pieces import encoded
from dclust.tables.preparation.chain import Preparation
from dclust.tables.schema import Column
from dclust.tables.table import Batch


@dataclass(frozen=True)
class TableModel:
    """What `dclust.load` returns. The centre at index i is known to users as `cluster_ids[i]`."""

    method: str
    preparation: Preparation
    clusters: CenteredModel
    cluster_ids: tuple[int, ...]
    id_column: str | None
    weight_column: str | None
    radii: Array
    """Each cluster's root mean squared distance: the unit of its rows' outlier scores."""
    names: tuple[str, ...] = ()
    """The names that a nightly job publishes, which go into the labels too."""
    descriptions: tuple[str, ...] = ()
    """The names that were made from the rows of the fit."""

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.preparation.features]

    @property
    def centers(self) -> Array:
        """A row for each cluster, in input units. Lists and one-hot text take several columns."""
        return self.preparation.in_input_units(self.clusters.centers)

    def predict(self, frame: Any) -> Any:
        """The cluster of each row: an array for a pandas frame, a lazy series for a Dask frame."""
        return map_frame(self._select(frame), self._predict, np.empty(0, np.int32), "cluster")

    def memberships(self, frame: Any) -> Any:
        """For a Canopy model, a lazy Dask frame of each `row`, from 0, and `canopy` within T1."""
        own = own_model(self.clusters)
        if not isinstance(own, HasOverlaps):
            raise InputError(f"Only canopies overlap; this model is {self.method}. Use predict.")
        return map_to_pairs(self._select(frame), partial(self._pairs, own.members), "canopy")

    def ids_of(self, labels: Array) -> Array:
        return np.array([*self.cluster_ids, NOISE], np.int32).take(labels)

    def _select(self, frame: Any) -> Any:
        if not is_frame(frame):
            raise InputError(f"Give a pandas or Dask frame with the columns {self.features}.")
        labels = {str(label): label for label in frame.columns}  # files have every name as text
        counts = Counter(map(str, frame.columns))
        found = list(map(Names(labels).require, self.features))
        for name in found:
            if counts[name] > 1:
                raise InputError(f"The frame has two columns named {name!r}.")
        return frame[[labels[name] for name in found]]

    def _prepared(self, part: Any) -> tuple[Array, Array]:
        """The prepared rows of a pandas frame, and their positions in it."""
        preparation, arrays = self.preparation, []
        for name, (_, column) in zip(self.features, part.items(), strict=True):
            try:
                arrays.append(
                    pa.chunked_array([pa.array(column, from_pandas=True)]).combine_chunks()
                )
            except (pa.ArrowException, OverflowError) as error:
                raise InputError(f"Column {name!r} has values of no one type: {error}") from None
        batch = Batch(
            pa.RecordBatch.from_arrays(arrays, self.features), lambda _: "in the frame", 0
        )
        narrow = Column("", {array.type: "" for array in arrays}).is_float32
        rows = encoded(preparation.features, batch, "float32" if narrow else "float64").T.copy()
        allowed = preparation.missing != "error"
        has_missing = check_values(
            rows, preparation.features, batch.locate, missing_allowed=allowed
        )
        kept = np.arange(len(rows))
        if has_missing and preparation.missing == "drop":
            kept = kept[~np.isnan(rows).any(axis=1)]
            rows = rows[kept]
        return preparation.apply(rows, has_missing), kept

    def _predict(self, part: Any) -> Array:
        rows, kept = self._prepared(part)
        clusters = np.full(len(part), NOISE, np.int32)
        clusters[kept] = self.ids_of(self.clusters.assign(rows).values)
        return clusters

    def _pairs(
        self, members: Callable[[Array], tuple[Array, Array]], part: Any
    ) -> tuple[Array, Array]:
        rows, kept = self._prepared(part)
        inside, canopies = members(rows) if len(rows) else (kept, kept)
        return kept[inside], canopies
