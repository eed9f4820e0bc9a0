"""What the segments are like: their medians, and what sets each apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.sparse_rows import SparseRows
from dclust.results.labelling import Labelled
from dclust.results.model import TableModel
from dclust.stats.strata import Strata
from dclust.tables import phrases
from dclust.tables.features import Feature
from dclust.tables.spark_vectors import heaviest_columns

_NOTABLE = 0.1
_SCORES_TOGETHER = 2
"""Scores come in sets, as in RFM. One column of 1 to 10 alone may be a count of months."""


@dataclass(frozen=True)
class Trait:
    """One column of a feature's numbers.

    A `flag` holds only 0 and 1, so it is shown by share. A `score` holds only 1 to 10, or less.
    """

    feature: Feature
    index: int
    flag: bool
    score: bool

    @property
    def label(self) -> str:
        return self.feature.label(self.index)

    @property
    def spoken(self) -> str:
        """A recency of 1 to 5 is a score, on which the most recent have 5."""
        name = phrases.spoken(self.feature.name)
        return f"{name} score" if self.score and name.endswith("recency") else name


@dataclass(frozen=True)
class Profile:
    """How each cluster compares with everyone, on each trait.

    Arrays are clusters by traits, and `middles` has a last line for everyone.

    A middle is a median, or a flag's share. A standing is the mean rank of a cluster's rows among
    everyone's, from -0.5 to 0.5. Ranks, unlike means, are not led astray by a long tail.
    """

    model: TableModel
    sizes: Array
    traits: Sequence[Trait]
    middles: Array
    standings: Array
    known: Array
    """The share of the cluster's rows that have a value."""
    sample: Strata
    stands_for: Array
    """How many rows each sampled one represents."""
    typical: Strata
    is_incomplete: Array
    """For each trait, whether any row lacks its feature."""

    @classmethod
    def of(cls, model: TableModel, labelled: Labelled) -> "Profile":
        sample = labelled.sample.in_order()
        sizes = labelled.sizes  # noise counts as a last cluster
        drawn = np.bincount(sample.labels, minlength=len(sizes))
        stands_for = (sizes / drawn.clip(1))[sample.labels]
        features = model.preparation.features
        columns: Iterable[tuple[tuple[Feature, int], Array]] = ()
        if not model.preparation.is_sparse:
            places = [(f, index) for f in features for index in range(f.width)]
            columns = zip(places, sample.columns["raw"].T.copy(), strict=True)
        traits = []
        middles = []
        standings = []
        known = []
        for (feature, index), values in columns:
            found = _compare(values, sample.labels, stands_for, len(sizes))
            may_be_flag = feature.is_amount or feature.is_one_hot
            traits.append(
                Trait(feature, index, flag=found.is_flag and may_be_flag, score=_is_score(values))
            )
            middles.append(np.append(found.middles[:-1], found.overall))
            standings.append(found.standings[:-1])
            known.append(found.known[:-1])
        if sum(trait.score for trait in traits) < _SCORES_TOGETHER:
            traits = [replace(trait, score=False) for trait in traits]
        incomplete = set(compress(model.features, labelled.missing))
        return cls(
            model=model,
            sizes=sizes[:-1],
            traits=traits,
            middles=np.reshape(middles, (-1, len(sizes))).T,
            standings=np.reshape(standings, (-1, len(sizes) - 1)).T,
            known=np.reshape(known, (-1, len(sizes) - 1)).T,
            sample=sample,
            stands_for=stands_for,
            typical=labelled.typical.in_order(),
            is_incomplete=np.array([trait.feature.name in incomplete for trait in traits]),
        )

    @property
    def covers_all_rows(self) -> bool:
        return bool((self.stands_for == 1).all())

    def medians(self) -> dict[str, Any]:
        """The clusters' middles, by a heading for each readable trait."""
        found = {}
        for index in self.readable.tolist():
            trait = self.traits[index]
            middles = self.middles[:-1, index]
            if trait.flag:
                found[trait.label] = middles.round(6)
            elif trait.feature.is_amount:
                found[f"{trait.label} median"] = middles
            elif not trait.feature.is_one_hot:
                found[f"{trait.label} median"] = middles.round().astype("datetime64[D]")
        return found

    def typical_of(self, cluster: int) -> Mapping[str, Array]:
        """The columns of the rows nearest to a cluster's centre."""
        return self.typical.at(np.flatnonzero(self.typical.labels == cluster)).columns

    def shade(self, cluster: int, trait: int) -> int:
        """Its standing, from -5 to 5."""
        return int(np.clip(round(11 * self.standings[cluster, trait]), -5, 5))

    def heaviest(self, cluster: int) -> tuple[Array, Array]:
        """Sparse rows have no traits. These columns of a centre, and their values, describe it."""
        return heaviest_columns(SparseRows.of(self.model.clusters.centers[cluster : cluster + 1]))

    def column_label(self, column: int) -> str:
        """Of sparse rows."""
        return self.model.preparation.features[0].label(column)

    @cached_property
    def readable(self) -> Array:
        """The traits that mean something to a reader, as one number of an embedding does not."""
        return np.flatnonzero([not trait.feature.is_vector for trait in self.traits])

    @cached_property
    def most_telling(self) -> list[int]:
        """The readable traits, those in which the clusters differ most first."""
        strengths = (self.standings[:, self.readable] ** 2).sum(axis=0).round(9)
        return self.readable[np.argsort(-strengths, kind="stable")].tolist()

    def telling(self, cluster: int, most: int) -> list[int]:
        """The readable traits that most set a cluster apart, one at most from any feature.

        Of a category, a level that most of the cluster has says more than one that it lacks.
        """
        standings = self.standings[cluster]
        notable = self.readable[np.abs(standings[self.readable]) >= _NOTABLE]
        # Rounded, so that of two levels that mirror each other the present one comes first.
        strengths = np.abs(standings[notable]).round(6)
        found: dict[str, int] = {}
        for index in notable[np.lexsort((standings[notable] < 0, -strengths))].tolist():
            feature = self.traits[index].feature
            is_mostly_had = standings[index] > 0 and self.middles[cluster, index] > 0.5
            if feature.name in found and feature.is_one_hot and is_mostly_had:
                found[feature.name] = index
            elif len(found) < most:
                found.setdefault(feature.name, index)
        return list(found.values())


class _Comparison(NamedTuple):
    """One column: the middle and the standing of each label, and the `overall` middle."""

    is_flag: bool
    middles: Array
    overall: float
    standings: Array
    known: Array


def _compare(values: Array, labels: Array, weights: Array, k: int) -> _Comparison:
    rows = np.bincount(labels, minlength=k)
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]  # NaN sorts last
    values = values[order]
    labels = labels[order]
    weights = weights[order]
    counts = np.bincount(labels, minlength=k)
    if not len(values):
        return _Comparison(
            is_flag=False,
            middles=np.full(k, np.nan),
            overall=np.nan,
            standings=np.zeros(k),
            known=counts,
        )
    edges = np.concatenate([[0], np.cumsum(weights)]) / weights.sum()
    # A missing value ranks in the middle, so a few values do not speak for many rows.
    standings = np.bincount(labels, _ranks(values, edges) - 0.5, k) / rows.clip(1)
    is_flag = _is_flag(values)
    if is_flag:
        middles = np.bincount(labels, values, k) / counts.clip(1)
        overall = np.average(values, weights=weights)
    else:
        middles = _medians(values, labels, counts)
        around_half = np.searchsorted(edges[1:], [0.5 - 1e-12, 0.5 + 1e-12])
        overall = values[around_half].mean()
    return _Comparison(
        is_flag=is_flag,
        middles=np.where(counts, middles, np.nan),
        overall=overall,
        standings=standings,
        known=counts / rows.clip(1),
    )


def _ranks(ascending: Array, edges: Array) -> Array:
    """Ranks from 0 to 1, which equal values share. `edges` has the weight before each value."""
    firsts = np.flatnonzero(np.diff(ascending, prepend=np.nan, append=np.nan) != 0)
    midpoints = (edges[firsts[:-1]] + edges[firsts[1:]]) / 2
    return np.repeat(midpoints, np.diff(firsts))


def _is_flag(values: Array) -> bool:
    """Whether the values are 0 and 1. Undoing a scaling leaves those a few digits off."""
    if np.ptp(values) <= 0.5:
        return False
    off_by = np.abs(np.abs(values - 0.5) - 0.5)
    return bool((off_by < 1e-6).all())


def _is_score(values: Array) -> bool:
    return bool(
        np.fmin.reduce(values, initial=np.inf) >= 1 and np.fmax.reduce(values, initial=0) <= 10
    )


def _medians(ascending: Array, labels: Array, counts: Array) -> Array:
    """The median of each label. That of a label without values means nothing."""
    smallest_type = np.min_scalar_type(len(counts))  # NumPy sorts small integers by radix
    grouped = ascending[np.argsort(labels.astype(smallest_type), kind="stable")]
    ends = counts.cumsum()
    low = ends - counts // 2 - 1
    high = ends - (counts + 1) // 2
    return (grouped.take(low, mode="clip") + grouped.take(high, mode="clip")) / 2
