"""Exact profiles of columns that were not clustered: means and totals, or shares of levels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.totals import bins_as_floats, bins_by_label, carried
from dclust.results.records import Record
from dclust.tables.batches import Batch
from dclust.tables.categories import CategoryFeature
from dclust.tables.features import Feature, starts
from dclust.tables.pieces import encoded
from dclust.tables.table import Span
from dclust.wording import figure

MOST_PROFILED_CLUSTERS = 1000


@dataclass(frozen=True)
class ColumnSums(Totals):
    """For each of some features' numbers and each cluster: an exact total, and its rows."""

    bins: Array
    rows: Array

    @classmethod
    def of(cls, features: Sequence[Feature], span: Span, labels: Array, k: int) -> "ColumnSums":
        """`labels` has one for each row of the span. Noise and missing values do not count."""
        parts = []
        for feature in features:
            batches = span.batches([feature.name])
            parts.append(reduce(cls.merge, (cls._of_batch(feature, b, labels, k) for b in batches)))
        bins = np.vstack([part.bins for part in parts])
        return cls(bins, np.vstack([part.rows for part in parts]))

    @classmethod
    def _of_batch(cls, feature: Feature, batch: Batch, labels: Array, k: int) -> "ColumnSums":
        own = labels[batch.offset : batch.offset + len(batch.columns)]
        bins = []
        rows = []
        for values in encoded([feature], batch, "float64"):
            counts = np.isfinite(values) & (own >= 0)
            bins.append(carried(bins_by_label(values[counts], own[counts], k)))
            rows.append(np.bincount(own[counts], minlength=k))
        return cls(np.array(bins), np.array(rows))


@dataclass(frozen=True)
class ColumnProfile:
    """`means` and `totals` are the feature's numbers by clusters. A level's mean is its share."""

    feature: Feature
    means: Array
    totals: Array

    def to_json(self) -> dict[str, Any]:
        if not isinstance(self.feature, CategoryFeature):
            return {"mean": _known(self.means[0]), "total": _known(self.totals[0])}
        levels = map(self.feature.level, range(self.feature.width))
        return {"shares": dict(zip(levels, map(_known, self.means), strict=True))}

    def headline(self) -> tuple[str, list[str]]:
        """A heading, and one figure for each cluster."""
        feature = self.feature
        if not isinstance(feature, CategoryFeature):
            return f"mean {feature.name}", [figure(mean) for mean in self.means[0]]
        if feature.width <= 2:  # the rarer is the event, such as churn
            rarer = int(self.totals.sum(axis=1).argmin())
            return feature.label(rarer), [_percent(share) for share in self.means[rarer]]
        commonest = self.totals.argmax(axis=0).tolist()
        return feature.name, [
            f"{feature.level(level)[:20]} {_percent(self.means[level, cluster])}"
            for cluster, level in enumerate(commonest)
        ]


@dataclass(frozen=True, kw_only=True)
class Profiles(Record):
    """The summary's key `profiles`."""

    items: Sequence[ColumnProfile] = ()

    @classmethod
    def of(cls, features: Sequence[Feature], sums: ColumnSums | None, sizes: Array) -> "Profiles":
        if sums is None:
            return cls()
        totals = np.array([bins_as_floats(bins) for bins in sums.bins])
        # A column whose every value is 1 is a box that is ticked or left blank.
        is_a_box = (totals == sums.rows).all(axis=1) & sums.rows.any(axis=1)
        rows = np.where(is_a_box[:, None], sizes, sums.rows)
        means = np.divide(totals, rows, np.full(totals.shape, np.nan), where=rows > 0)
        edges = starts(features)[1:]
        parts = zip(features, np.vsplit(means, edges), np.vsplit(totals, edges), strict=True)
        return cls(items=[ColumnProfile(*part) for part in parts])

    def _items(self) -> Iterator[tuple[str, Any]]:
        yield "profiles", {each.feature.name: each.to_json() for each in self.items}


def _known(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]


def _percent(share: float) -> str:
    return "–" if math.isnan(share) else f"{share:.0%}"
