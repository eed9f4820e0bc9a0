"""Means and standard deviations from exact sums, in one pass."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.layout import in_columns, runs_in_cache
from dclust.kernels.totals import as_fractions, carried, exact_moments, exact_total


@dataclass(frozen=True)
class Moments:
    weight: Fraction
    bins: Array

    @classmethod
    def of(
        cls,
        rows: Array,
        weights: Array | None,
        view: Callable[[Array], Array] = in_columns,
        columns: Array | None = None,
    ) -> "Moments":
        """Of a `view` of the rows, as `in_columns` gives. Any but the `columns` count as 0."""
        width = rows.shape[1]
        weight = Fraction(len(rows)) if weights is None else exact_total(weights)
        runs = (
            (view(rows[run]), None if weights is None else weights[run])
            for run in runs_in_cache(rows)
        )
        which = np.arange(width) if columns is None else columns
        return cls(weight, exact_moments(runs, which, width))

    def merge(self, other: "Moments") -> "Moments":
        bins = self.bins + other.bins
        is_nearly_full = max(bins.max(), -bins.min()) > 2**60
        return Moments(self.weight + other.weight, carried(bins) if is_nearly_full else bins)

    @cached_property
    def sums(self) -> list[Fraction]:
        return as_fractions(self.bins[: len(self.bins) // 2])

    @cached_property
    def squares(self) -> list[Fraction]:
        return as_fractions(self.bins[len(self.bins) // 2 :])

    def means(self) -> Array:
        return np.array([float(total / self.weight) for total in self.sums])

    def deviations(self) -> Array:
        """Population standard deviations: exactly 0 for a constant column."""
        pairs = zip(self.sums, self.squares, strict=True)
        variances = [square / self.weight - (total / self.weight) ** 2 for total, square in pairs]
        return np.sqrt([float(max(variance, Fraction(0))) for variance in variances])
