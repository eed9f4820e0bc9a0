"""Warn of a result that is right but of little use, and name the remedy."""

import numpy as np

from dclust.kernels.buffers import Array
from dclust.methods.registry import method_named
from dclust.results.model import TableModel
from dclust.spelling import option, spelled
from dclust.stats.column_ranges import ColumnRanges
from dclust.tables.features import starts

_MOST_ROWS, _ALMOST_NONE = 0.8, 0.05
"""Shares of all rows, and of an even split's."""


def imbalance(model: TableModel, sizes: Array, ranges: ColumnRanges) -> list[str]:
    if method_named(model.method).has_uneven_clusters:
        return []
    k, shares = len(sizes), sizes / sizes.sum()
    if k > 2 and shares.max() > _MOST_ROWS:
        problem = f"Cluster {model.cluster_ids[shares.argmax()]} has {shares.max():.0%} of the rows"
    elif shares.min() < _ALMOST_NONE / k:
        smallest = model.cluster_ids[shares.argmin()]
        problem = f"Cluster {smallest} has only {sizes.min():,} of {sizes.sum():,} rows"
    else:
        return []

    preparation = model.preparation
    centers = preparation.unprojected(model.clusters.centers)
    column = int(np.abs(centers[shares.argmin()] - shares @ centers).argmax())
    feature = preparation.features[
        np.searchsorted(starts(preparation.features), column, "right") - 1
    ]
    at_an_end = abs(model.centers[shares.argmin(), column] - 0.5) > 0.49
    if (ranges.least[column], ranges.most[column]) == (0, 1) and at_an_end:
        remedy = (
            f"is a rare flag. Leave it out with {option('exclude')}, "
            f"or try {option('scale', 'minmax')}"
        )
    elif feature.kind == "number" and (
        preparation.logged is None or not preparation.logged[column]
    ):
        remedy = (
            f"has far-out values. Try {option('log')} on it and on columns like it, "
            f"or {option('clip', 0.01)}"
        )
    else:
        remedy = f"has far-out values. Try {option('clip', 0.01)}"
    return [spelled(f"{problem}: {feature.name!r} {remedy}.")]
