"""Exact profiles of columns by cluster: means and totals, or shares of levels."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.by_label import count_labels
from dclust.results.records import Record
from dclust.stats.by_label import ExactTotals
from dclust.tables.batches import Batch
from dclust.tables.categories import CategoryFeature
from dclust.tables.features import Feature
from dclust.tables.inference.profiled import UNREADABLE, Profiled
from dclust.tables.phrases import YES
from dclust.tables.pieces import encoded
from dclust.tables.table import Span
from dclust.wording import figure, percent

_FEW_LOSSES = 0.05

CLUSTERS = slice(-2)
IN_NO_CLUSTER = -2
EVERYONE = -1
"""The places in the arrays of a `Measure`."""


@dataclass(frozen=True)
class _NumberSums(Totals):
    """By slot: the `totals`, and the `rows` with a value. Those not 0 or 1 are `other_values`."""

    totals: ExactTotals
    rows: Array
    other_values: int

    @classmethod
    def of(cls, feature: Feature, batch: Batch, slots: Array, count: int) -> "_NumberSums":
        values = encoded([feature], batch, "float64")[0]
        is_known = np.isfinite(values)
        if not is_known.all():
            values = values[is_known]
            slots = slots[is_known]
        return cls(
            totals=ExactTotals.of(values, slots, count),
            rows=count_labels(slots, count),
            other_values=int(np.count_nonzero((values != 0) & (values != 1))),
        )


@dataclass(frozen=True)
class _LevelCounts(Totals):
    """Levels by slots."""

    rows: Array

    @classmethod
    def of(cls, feature: CategoryFeature, batch: Batch, slots: Array, count: int) -> "_LevelCounts":
        codes, levels = feature.coded_levels(batch.columns.column(feature.name))
        levels = np.nan_to_num(levels, nan=feature.width).astype(np.int32)
        cells = levels.take(codes) * np.int32(count) + slots
        counts = count_labels(cells, (feature.width + 1) * count)
        return cls(counts.reshape(-1, count)[: feature.width])


@dataclass(frozen=True)
class ColumnSums:
    """By the name of each column. Slots are the k clusters, the noise, and the dropped rows."""

    columns: dict[str, Any]

    @classmethod
    def of(cls, profiled: Profiled, span: Span, slots: Array, k: int) -> "ColumnSums":
        """`slots` has an int32 for each row of the span. Unreadable columns are left out."""
        with suppress(*UNREADABLE):
            return cls._of_all(profiled.features, span, slots, k)
        columns: dict[str, Any] = {}
        for feature in profiled.features:
            try:
                columns |= cls._of_all([feature], span, slots, k).columns
            except UNREADABLE:
                if feature.name in profiled.asked:
                    raise
        return cls(columns)

    @classmethod
    def _of_all(cls, features: Sequence[Feature], span: Span, slots: Array, k: int) -> "ColumnSums":
        by_name = {feature.name: feature for feature in features}
        columns: dict[str, Any] = {}
        for batch in span.batches(list(by_name)):
            own = slots[batch.offset : batch.offset + len(batch.columns)]
            for name in batch.names:
                kind: Any = _LevelCounts if by_name[name].is_one_hot else _NumberSums
                sums = kind.of(by_name[name], batch, own, k + 2)
                columns[name] = columns[name].merge(sums) if name in columns else sums
        return cls(columns)

    def merge(self, other: "ColumnSums") -> "ColumnSums":
        both = self.columns.keys() & other.columns.keys()
        return ColumnSums({name: self.columns[name].merge(other.columns[name]) for name in both})


@dataclass(frozen=True)
class Measure:
    """One column of numbers, or one level of a category, whose mean is its share.

    `totals` and `means` have an entry for each cluster, then for the noise, and for everyone.
    """

    feature: Feature
    heading: str
    totals: Array
    means: Array
    is_share: bool

    @property
    def title(self) -> str:
        """That of its means: "Churn" for the share of the level "Yes", or "Mean income"."""
        if not self.is_share:
            return f"Mean {self.heading}"
        is_yes = self.heading.removeprefix(f"{self.feature.name}: ").lower() in YES
        return self.feature.name if is_yes and self.feature.width <= 2 else self.heading

    @property
    def total_title(self) -> str:
        return self.heading if self.heading.lower().startswith("total") else f"Total {self.heading}"

    @property
    def shares_of_total(self) -> Array:
        """NaN unless the total is above 0, and little of it is made up for by losses."""
        total = self.totals[EVERYONE]
        has_shares = 0 < total < math.inf and -self.totals.clip(max=0).sum() <= _FEW_LOSSES * total
        return self.totals / (total if has_shares else math.nan)

    @property
    def indices(self) -> Array:
        """Means as percentages of everyone's. NaN unless that is above 0, and no date."""
        overall = self.means[EVERYONE]
        has_a_ratio = 0 < overall < math.inf and (self.is_share or self.feature.is_amount)
        return 100 * self.means / (overall if has_a_ratio else math.nan)

    def mean_in_words(self, cluster: int) -> str:
        mean = float(self.means[cluster])
        if not math.isfinite(mean):
            return "–"
        if self.is_share:
            return percent(mean)
        return self.feature.formatted(mean) or figure(mean)


@dataclass(frozen=True)
class ColumnProfile:
    """A column of numbers has one measure, and a category one for each level."""

    feature: Feature
    measures: Sequence[Measure]

    @classmethod
    def of(cls, feature: Feature, sums: Any, sizes: Array) -> "ColumnProfile":
        """`sizes` are those of the clusters, and then of the noise."""
        if isinstance(sums, _LevelCounts):
            totals = sums.rows[:, :-1].astype(np.float64)
            rows = totals.sum(axis=0)
            is_share = True
        else:
            totals = sums.totals.values()[None, :-1]
            rows = sums.rows[:-1]
            is_share = feature.is_amount and not sums.other_values
        is_a_box = is_share and len(totals) == 1 and rows.any() and (totals == rows).all()
        if is_a_box:  # it is ticked or left blank
            rows = sizes
        rows = _with_everyone(rows)
        measures = []
        for index, own in enumerate(map(_with_everyone, totals)):
            means = np.divide(own, rows, np.full(len(own), np.nan), where=rows > 0)
            measures.append(Measure(feature, feature.label(index), own, means, is_share))
        return cls(feature, measures)

    def to_json(self) -> dict[str, Any]:
        feature = self.feature
        if isinstance(feature, CategoryFeature):
            shares = [_known(measure.means[CLUSTERS]) for measure in self.measures]
            levels = map(feature.level, range(feature.width))
            return {"shares": dict(zip(levels, shares, strict=True))}
        (measure,) = self.measures
        means = _known(measure.means[CLUSTERS])
        if not feature.is_amount:  # dates have no total
            return {"mean": [mean if mean is None else feature.formatted(mean) for mean in means]}
        return {"mean": means, "total": _known(measure.totals[CLUSTERS])}

    @property
    def event(self) -> Measure | None:
        """The one figure that stands for the column, if one can: of two levels, such as churn."""
        if len(self.measures) > 2:
            return None
        if isinstance(self.feature, CategoryFeature) and self.feature.affirmative is not None:
            return self.measures[self.feature.affirmative]
        return min(self.measures, key=lambda measure: measure.totals[EVERYONE])

    def headline(self) -> tuple[str, list[str]]:
        """A heading, and a cell for each place of a measure."""
        lines = range(len(self.measures[0].means))
        if event := self.event:
            return event.title, [event.mean_in_words(line) for line in lines]
        assert isinstance(self.feature, CategoryFeature)
        commonest = np.argmax([measure.totals for measure in self.measures], axis=0).tolist()
        return self.feature.name, [
            f"{self.feature.level(level)[:20]} {self.measures[level].mean_in_words(line)}"
            for line, level in enumerate(commonest)
        ]


@dataclass(frozen=True, kw_only=True)
class Profiles(Record):
    """The summary's keys `profiles` and `value`. The `leading` ones are among the `items`."""

    items: Sequence[ColumnProfile] = ()
    leading: Sequence[ColumnProfile] = ()
    value: Measure | None = None

    @classmethod
    def of(cls, profiled: Profiled, sums: ColumnSums | None, sizes: Array) -> "Profiles":
        """`sizes` are those of the clusters, and then of the noise."""
        if sums is None:
            return cls()
        by_name = {
            feature.name: ColumnProfile.of(feature, sums.columns[feature.name], sizes)
            for feature in profiled.features
            if feature.name in sums.columns
        }
        return cls(
            items=list(by_name.values()),
            leading=[by_name[name] for name in profiled.leading if name in by_name],
            value=by_name[profiled.value].measures[0] if profiled.value else None,
        )

    @classmethod
    def possible_keys(cls) -> set[str]:
        return {"profiles", "value"}

    def _items(self) -> Iterator[tuple[str, Any]]:
        yield "profiles", {each.feature.name: each.to_json() for each in self.items}
        yield "value", self.value.feature.name if self.value else None


def _with_everyone(values: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.append(values, values.sum())


def _known(values: Iterable[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in values]
