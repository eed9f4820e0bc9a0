"""Warn of a result that is right but of little use, and name the remedy."""

import numpy as np

from dclust.kernels.buffers import Array
from dclust.methods.distances import Cosine
from dclust.methods.registry import method_named
from dclust.options.table import AUTO
from dclust.report.profile import Profile
from dclust.results.model import TableModel
from dclust.spelling import option
from dclust.stats.column_ranges import ColumnRanges
from dclust.tables.categories import CategoryFeature
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import feature_at, indicator_columns, starts
from dclust.tables.lists import ListFeature

_MOST_ROWS = 0.8
"""As a share of all rows."""
_ALMOST_NONE = 0.05
"""As a share of an even split's."""
_FAR_IN_A_LIST = 100
"""Times as far out as the most central cluster. Among many columns, one is always a little so."""
_NOTABLE = 0.01
_FULL_POOL = 0.5
"""Shares of rows with an unseen level. At a fit, a pool has no more than the second."""


def imbalance(model: TableModel, sizes: Array, ranges: ColumnRanges | None) -> list[str]:
    """Any warning, with marks for the options that it names. Sparse rows have no `ranges`."""
    if method_named(model.method).has_uneven_clusters:
        return []
    k = len(sizes)
    shares = sizes / sizes.sum()
    smallest = int(shares.argmin())
    if not sizes.min():
        return [f"Cluster {model.cluster_ids[smallest]} has no rows."]
    if k > 2 and shares.max() > _MOST_ROWS:
        problem = f"Cluster {model.cluster_ids[shares.argmax()]} has {shares.max():.0%} of the rows"
    elif shares.min() < _ALMOST_NONE / k:
        cluster = model.cluster_ids[smallest]
        problem = f"Cluster {cluster} has only {sizes.min():,} of {sizes.sum():,} rows"
    else:
        return []

    fewer = f"{problem}. Try a smaller {option('k')}."
    if ranges is None:
        if isinstance(model.clusters.distance, Cosine):
            return [fewer]
        cosine = option("settings", {"metric": "cosine"})
        return [
            f"{problem}. If the rows differ much in length, as counts of words do, try {cosine}."
        ]
    centers = model.preparation.unmixed(model.clusters.centers)
    offsets = np.abs(centers - shares @ centers)
    column = int(offsets[smallest].argmax())
    feature = feature_at(model.preparation.features, column)
    is_far = offsets[smallest, column] > _FAR_IN_A_LIST * offsets.max(axis=1).min()
    if isinstance(feature, ListFeature) and not is_far:
        return [fewer]
    return [f"{problem}: {feature.name!r} {_remedy(model, smallest, column, ranges)}."]


def _remedy(model: TableModel, cluster: int, column: int, ranges: ColumnRanges) -> str:
    """For the column in which the smallest cluster lies farthest out."""
    feature = feature_at(model.preparation.features, column)
    if indicator_columns(model.preparation.features)[column]:
        return f"has a rare level. Try a smaller {option('k')}, or name it in {option('exclude')}"
    is_flag = (ranges.least[column], ranges.most[column]) == (0, 1)
    is_at_an_end = abs(model.centers[cluster, column] - 0.5) > 0.49
    if is_flag and is_at_an_end and model.preparation.scale != AUTO:
        return (
            f"is a rare flag. Leave it out with {option('exclude')}, "
            f"or try {option('scale', 'minmax')}"
        )
    clipping = option("clip", 0.01)
    is_bent = model.preparation.bends(column)
    if isinstance(feature, NumberFeature) and not is_bent:
        return (
            f"has far-out values. Try {option('log')} on it and on columns like it, or {clipping}"
        )
    return f"has far-out values. Try {clipping}"


def unseen_levels(profile: Profile) -> list[str]:
    """A warning for each category in which many rows have a level that the model lacks."""
    features = profile.model.preparation.features
    warnings = []
    for feature, first in zip(features, starts(features), strict=True):
        if not isinstance(feature, CategoryFeature) or feature.blank_is_no:
            continue
        known = profile.sample.columns["raw"][:, first : first + len(feature.levels)]
        is_unseen = known.sum(axis=1) < 0.5
        share = profile.stands_for[is_unseen].sum() / (profile.stands_for.sum() or 1)
        if share > (_FULL_POOL if feature.pooled else _NOTABLE):
            warnings.append(
                f"In {share:.0%} of the rows, {feature.name!r} has a level that the model does not "
                "tell apart. Check its spelling, or fit anew."
            )
    return warnings
