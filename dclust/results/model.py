"""A fitted model together with the preparation of its columns."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dclust.engine.conversion import as_scipy, is_arrow_frame
from dclust.engine.inputs import is_frame
from dclust.engine.outputs import map_frame, map_to_pairs
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.methods.means import own_model
from dclust.methods.models import NOISE, CenteredModel, HasOverlaps
from dclust.options.table import Reading
from dclust.results.rules import RuleBook
from dclust.tables.names import Names
from dclust.tables.opening import open_table
from dclust.tables.pieces import FeaturePiece, float_type
from dclust.tables.preparation.chain import Preparation
from dclust.tables.sources.formats import snapshot_of
from dclust.tables.sources.frame import as_table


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
    """The names that a user gave or a nightly job publishes, which go into the labels too."""
    descriptions: tuple[str, ...] = ()
    """The names that were made from the rows of the fit."""
    rules: RuleBook | None = None

    @property
    def features(self) -> list[str]:
        return [feature.name for feature in self.preparation.features]

    @property
    def centers(self) -> Any:
        """A row for each cluster, in input units. Lists and one-hot text take several columns.

        Those of sparse vectors are a SciPy array.
        """
        if self.preparation.is_sparse:
            return as_scipy(self.clusters.centers)
        return self.preparation.in_input_units(self.clusters.centers)

    @property
    def names_by_id(self) -> dict[int, str]:
        """Each segment's name. Those of a stream or an estimator are only numbered."""
        names = self.names or self.descriptions or [f"segment {id}" for id in self.cluster_ids]
        return dict(zip(self.cluster_ids, names, strict=True))

    def renamed(self, names: Mapping[int, str]) -> "TableModel":
        """With these names, by id, for those segments that it has."""
        own = self.names_by_id
        return replace(self, names=tuple(names.get(id, name) for id, name in own.items()))

    def predict(self, frame: Any) -> Any:
        """The cluster of each row: a lazy series for a Dask frame, and else an array."""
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
        if is_arrow_frame(frame):
            table = as_table(frame)
            wanted = map(Names(table.column_names).require, self.features)
            return table.select(list(wanted)).to_pandas(types_mapper=pd.ArrowDtype)
        if not is_frame(frame):
            raise InputError(f"Give a frame with the columns {self.features}.")
        labels = {str(label): label for label in frame.columns}  # files have every name as text
        counts = Counter(map(str, frame.columns))
        found = list(map(Names(labels).require, self.features))
        for name in found:
            if counts[name] > 1:
                raise InputError(f"The frame has two columns named {name!r}.")
        return frame[[labels[name] for name in found]]

    def _prepared(self, part: Any) -> tuple[Array, Array]:
        """The prepared rows of a pandas frame of the features, and their positions in it."""
        named = part.set_axis(self.features, axis=1).reset_index(drop=True)
        table = open_table(snapshot_of([named]), Reading())
        features = self.preparation.features
        piece = FeaturePiece(
            span=table.whole(),
            features=features,
            weight=None,
            dtype=float_type(table, features),
            missing=self.preparation.missing,
            preparation=self.preparation,
        )
        rows = piece.read_rows()
        return rows.values, np.arange(len(part)) if rows.kept is None else np.flatnonzero(rows.kept)

    def _predict(self, part: Any) -> Array:
        rows, kept = self._prepared(part)
        clusters = np.full(len(part), NOISE, np.int32)
        clusters[kept] = self.ids_of(self.clusters.labels(rows))
        return clusters

    def _pairs(
        self, members: Callable[[Array], tuple[Array, Array]], part: Any
    ) -> tuple[Array, Array]:
        rows, kept = self._prepared(part)
        inside, canopies = members(rows) if len(rows) else (kept, kept)
        return kept[inside], canopies
