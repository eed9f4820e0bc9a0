"""The model of k-means with bounded sizes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dclust.engine.blocks import Block
from dclust.kernels.buffers import Array
from dclust.kernels.priced import cheapest
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.distances import EUCLIDEAN
from dclust.methods.models import LabelSql, Measured
from dclust.sql import terms


@dataclass(frozen=True)
class Priced(Centroids, kind="priced"):
    """A row goes to the centre with the least squared distance plus price."""

    prices: Array

    def nearest(self, rows: Array) -> tuple[Array, Array]:
        found = cheapest(rows, self.centers, self.prices)
        return found.labels, found.squared

    def labels(self, rows: Array) -> Array:
        return self.nearest(rows)[0]

    @cached_property
    def digest(self) -> str:
        return hashlib.blake2b(self.centers.tobytes() + self.prices.tobytes()).hexdigest()

    def measure_block(self, block: Block) -> Measured:
        """The fit's own labels part equal rows where a bound needs that."""
        if block.labels and block.labels.source == self.digest:
            return super().measure_block(block)
        return self.measure(block.rows)

    def is_sound(self, columns: int) -> bool:
        has_each = self.prices.shape == (self.k,) and bool(np.isfinite(self.prices).all())
        return has_each and self.metric == EUCLIDEAN

    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        nearest = super().sql(columns)
        assert nearest is not None
        pairs = zip(nearest.terms, self.prices, strict=True)
        return replace(
            nearest, terms=[f"({cost}) + {terms.number(price)}" for cost, price in pairs]
        )
