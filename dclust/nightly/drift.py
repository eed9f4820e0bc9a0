"""How far each feature has moved since the night before."""

from typing import Any

import numpy as np
import pandas as pd

from dclust.kernels.buffers import Array
from dclust.report.profile import Profile

_FLOOR = 1e-4
"""Stands in for a share of 0, whose logarithm is not finite."""


def drift_of(profile: Profile, before: pd.DataFrame | None) -> pd.DataFrame:
    """A line for each trait, from the profile's sample.

    `psi` is the population stability index on the earlier deciles. `edges` and `shares` are
    tonight's bins, for the next night to compare with.
    """
    earlier = {} if before is None else {line.feature: line for line in before.itertuples()}
    lines: list[dict[str, Any]] = []
    columns = zip(profile.traits, profile.sample.columns["raw"].T, profile.middles[-1], strict=True)
    for trait, values, middle in columns:
        known = ~np.isnan(values)
        values = values[known]
        weights = profile.stands_for[known]
        edges = _edges(values, weights)
        line = {"feature": trait.label, "median": middle, "previous_median": np.nan, "psi": np.nan}
        if old := earlier.get(trait.label):
            line["previous_median"] = old.median
            line["psi"] = _psi(old.shares, _shares(values, weights, old.edges))
        lines.append(line | {"edges": edges, "shares": _shares(values, weights, edges)})
    return pd.DataFrame(lines)


def _psi(earlier_shares: Array, shares: Array) -> float:
    was, now = np.maximum([earlier_shares, shares], _FLOOR)
    return float(((now - was) * np.log(now / was)).sum())


def _edges(values: Array, weights: Array) -> Array:
    """Just above each decile, so that rounding cannot move equal values across an edge."""
    if not len(values):
        return np.zeros(1)
    deciles = np.quantile(values, np.arange(1, 10) / 10, weights=weights, method="inverted_cdf")
    return np.unique(deciles) + 1e-6 * np.ptp(deciles) + 1e-6 * values.std()


def _shares(values: Array, weights: Array, edges: Array) -> Array:
    bins = np.bincount(np.searchsorted(edges, values), weights, len(edges) + 1)
    return np.asarray(bins / (bins.sum() or 1))
