"""The model of k-means and its relatives: a row goes to the nearest centre."""

import hashlib
import pickle
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.methods.centroid.assign import label
from dclust.methods.distances import EUCLIDEAN, Distance, distance_named
from dclust.methods.models import CenteredModel, LabelSql, Measured
from dclust.sql import terms


@dataclass(frozen=True)
class Centroids(CenteredModel, kind="centroids"):
    """A row goes to the nearest centre. `metric` and `p` name the distance."""

    metric: str = field(default=EUCLIDEAN, kw_only=True)
    p: float | None = field(default=None, kw_only=True)

    @property
    def distance(self) -> Distance:
        return distance_named(self.metric, self.p)

    def nearest(self, rows: Array) -> tuple[Array, Array]:
        """Each row's label, and its cost at that centre."""
        distance = self.distance
        labels, costs = distance.nearest(distance.embed(rows), distance.embed(self.centers))
        return labels.view(np.int32), costs

    def measure(self, rows: Array) -> Measured:
        labels, costs = self.nearest(rows)
        return Measured(labels, costs, self.distance)

    def labels(self, rows: Array) -> Array:
        distance = self.distance
        return distance.labels(distance.embed(rows), distance.embed(self.centers)).view(np.int32)

    @cached_property
    def digest(self) -> str:
        """The `source` of the labels that a fit leaves on its rows."""
        return hashlib.blake2b(pickle.dumps((self.metric, self.centers))).hexdigest()

    def measure_block(self, block: Block) -> Measured:
        known = block.labels
        if known and known.source and known.source == self.digest:
            distance = self.distance
            rows, centers = distance.embed(block.rows), distance.embed(self.centers)
            return Measured(known.values, distance.costs(rows, centers, known.values), distance)
        if self.metric != EUCLIDEAN:
            return self.measure(block.rows)
        labels, squared = label(block, self.centers)
        return Measured(labels.view(np.int32), squared)

    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        if self.metric != EUCLIDEAN:
            return None
        return LabelSql([_squared_distance(columns, center) for center in self.centers], _nearest)


def _squared_distance(columns: Sequence[str], center: Array) -> str:
    pairs = zip(columns, center, strict=True)
    return terms.total([f"POWER({column} - {terms.number(value)}, 2)" for column, value in pairs])


def _nearest(distances: Sequence[str], cluster_ids: Sequence[int]) -> str:
    pairs = zip(distances, cluster_ids, strict=True)
    cases = " ".join(f"WHEN {distance} THEN {cluster}" for distance, cluster in pairs)
    return f"CASE {terms.least(distances)} {cases} END"
