"""Small histograms of one segment's values over everyone's, from the profile's sample."""

from collections.abc import Callable
from typing import Self

import numpy as np

from dclust.kernels.buffers import Array
from dclust.report.page import Histogram
from dclust.report.profile import Profile

_BINS = 20
_TAIL = 0.005
"""This share of the sample at each end is put into the end bins."""
_LONG_TAIL = 8
"""If the top is this many times as far above the median as the bottom is below, bins widen."""
_ROWS_FOR_DISTANCES = 500


class Distributions:
    """Of one column, whose values have `labels`, and stand for `weights` rows each."""

    def __init__(self, values: Array, labels: Array, weights: Array) -> None:
        is_known = ~np.isnan(values)
        self._values = values[is_known]
        self._labels = labels[is_known]
        self._weights = weights[is_known]
        self._low = self._high = 0.0
        self._count = 1
        self._is_logged = False
        self._bins = np.zeros(len(self._values), int)
        if len(self._values):
            self._bin()
        self._everyone = self._shares(self._bins, self._weights)

    @classmethod
    def of_trait(cls, profile: Profile, trait: int) -> Self:
        sample = profile.sample
        return cls(sample.columns["raw"][:, trait], sample.labels, profile.stands_for)

    @classmethod
    def of_distances(cls, profile: Profile, cluster: int) -> Self:
        """To one cluster's centre: from its own rows, and from a few of everyone's."""
        sample = profile.sample
        clusters = profile.model.clusters
        stride = 1 + len(sample.labels) // _ROWS_FOR_DISTANCES
        is_spaced = np.arange(len(sample.labels)) % stride == 0
        chosen = np.flatnonzero(is_spaced | (sample.labels == cluster))
        labels = sample.labels[chosen]
        distances = clusters.distance.to_own(
            sample.columns["rows"][chosen],
            clusters.centers[cluster : cluster + 1],
            np.zeros(len(chosen), np.int32),
        )
        weights = profile.stands_for[chosen] * np.where(labels == cluster, 1, stride)
        return cls(distances, labels, weights)

    def medians(self, cluster: int) -> tuple[float, float]:
        """The cluster's, and everyone's."""
        own = np.median(self._values[self._labels == cluster])
        everyone = np.quantile(self._values, 0.5, weights=self._weights, method="inverted_cdf")
        return float(own), float(everyone)

    def histogram(self, cluster: int, written: Callable[[float], str]) -> Histogram | str:
        """Both outlines have the same area."""
        is_own = self._labels == cluster
        if not is_own.any():
            return ""
        own = self._shares(self._bins[is_own], self._weights[is_own])
        top = max(own.max(), self._everyone.max())
        return Histogram(
            own=_outline(own / top),
            everyone=_outline(self._everyone / top),
            low=written(self._low),
            high=written(self._high),
            is_logged=self._is_logged,
        )

    def _bin(self) -> None:
        values = self._values
        ends = np.quantile(values, [_TAIL, 0.5, 1 - _TAIL], method="nearest")
        low, middle, high = ends.tolist()
        if low == high:
            low, high = float(values.min()), float(values.max())
        self._low, self._high = low, high
        offsets = values.clip(low, high) - low
        if high - low < _BINS and np.allclose(offsets, offsets.round()) and high - low >= 1:
            self._count = round(high - low) + 1
            self._bins = offsets.round().astype(int)
        elif high > low:
            self._is_logged = high - middle > _LONG_TAIL * (middle - low)
            if self._is_logged:
                offsets = np.log1p(offsets / np.median(offsets[offsets > 0]))
            self._count = _BINS
            self._bins = (_BINS * offsets / offsets.max()).astype(int).clip(0, _BINS - 1)

    def _shares(self, bins: Array, weights: Array) -> Array:
        return np.bincount(bins, weights, self._count) / (weights.sum() or 1)


def _outline(heights: Array) -> str:
    """Of bars side by side, whose `heights` are at most 1."""
    steps = (
        f"V{100 - round(100 * height)}H{round(100 * (at + 1) / len(heights))}"
        for at, height in enumerate(heights.tolist())
    )
    return f"M0 100{''.join(steps)}V100"
