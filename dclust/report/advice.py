"""Warn of a result that is right but of little use, and name the remedy."""

import numpy as np

from dclust.kernels.buffers import Array
from dclust.methods.registry import method_named
from dclust.options.table import AUTO
from dclust.results.model import TableModel
from dclust.spelling import option
from dclust.stats.column_ranges import ColumnRanges
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import feature_at, indicator_columns

_MOST_ROWS = 0.8
"""As a share of all rows."""
_ALMOST_NONE = 0.05
"""As a share of an even split's."""


def imbalance(model: TableModel, sizes: Array, ranges: ColumnRanges) -> list[str]:
    """Any warning, with marks for the options that it names."""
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

    centers = model.preparation.unmixed(model.clusters.centers)
    column = int(np.abs(centers[smallest] - shares @ centers).argmax())
    feature = feature_at(model.preparation.features, column)
    return [f"{problem}: {feature.name!r} {_remedy(model, smallest, column, ranges)}."]


def _remedy(model: TableModel, cluster: int, column: int, ranges: ColumnRanges) -> str:
    """For the column in which the smallest cluster lies farthest out."""
    feature = feature_at(model.preparation.features, column)
    if indicator_columns(model.preparation.features)[column]:
        return f"has a rare level. Try a smaller {option('k')}, or name it in {option('exclude')}"
    is_flag = model.preparation.scale != AUTO and (ranges.least[column], ranges.most[column]) == (
        0,
        1,
    )
    is_at_an_end = abs(model.centers[cluster, column] - 0.5) > 0.49
    if is_flag and is_at_an_end:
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
