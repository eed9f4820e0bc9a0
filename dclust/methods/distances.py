"""The distances. Each says which rows it takes, how it measures them, and whether it has a mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.bounds import OneOf, Positive
from dclust.errors import InputError
from dclust.kernels import measures
from dclust.kernels.buffers import Array
from dclust.kernels.directions import divided, unit_divisors
from dclust.kernels.distances import Targets, to_own_center
from dclust.kernels.measures import fold
from dclust.kernels.nearest import nearest, nearest_labels
from dclust.kernels.packed_rows import PackedRows
from dclust.spelling import option

_NOISE = 1e-13
"""Between rows of unit size, a distance under this is rounding, and counts as 0."""
_RESCALE = (
    f" Scaling may be the cause: try {option('scale', 'none')} or {option('scale', 'minmax')}."
)


@dataclass(frozen=True)
class Distance:
    """A way to measure rows. `between` and `nearest` take them in the form that `embed` gives.

    A row's *cost* at a centre is what a fit adds up: its distance, squared if Euclidean.
    """

    p: float | None = None
    has_mean = False
    needs_own_values = False
    """Whether it gives the values a meaning, such as a direction, which scaling would destroy."""
    suits_categories = True
    takes_sparse = False

    def embed(self, rows: Array) -> Array:
        """The rows in the form that is measured. It refuses any outside the distance's domain."""
        return rows

    def embed_packed(self, narrow_type: str | None, rows: Array) -> Any:
        """As `embed`, for rows to hold. Those that came in a `narrow_type` may stay in it."""
        return self.embed(rows)

    def between(self, rows: Array, targets: Array) -> Array:
        raise NotImplementedError

    def centred(self, means: Array) -> Array:
        """From the means of clusters of embedded rows, their best centres."""
        return means

    def nearest(self, rows: Array, centers: Array) -> tuple[Array, Array]:
        """Labels and costs. A tie goes to the lowest label."""
        labels = np.empty(len(rows), np.uint32)
        least = np.empty(len(rows))
        step = max(64, 2**17 // len(centers))
        for start in range(0, len(rows), step):
            batch = slice(start, start + step)
            apart = self.between(rows[batch], centers)
            found = apart.argmin(axis=1)
            labels[batch] = found
            least[batch] = apart[np.arange(len(found)), found]
        return labels, least

    def labels(self, rows: Array, centers: Array) -> Array:
        return self.nearest(rows, centers)[0]

    def costs(self, rows: Array, centers: Array, labels: Array) -> Array:
        """Those of `nearest`, where its `labels` are known."""
        return self.nearest(rows, centers)[1]

    def to_own(self, rows: Array, centers: Array, labels: Array) -> Array:
        """Each row's distance to the centre that its label names. Neither is embedded yet."""
        found = np.empty(len(rows))
        for label in np.unique(labels):
            own = labels == label
            center = self.embed(centers[label : label + 1])
            found[own] = self.between(self.embed(rows[own]), center)[:, 0]
        return found

    def lengths(self, costs: Array) -> Array:
        """The distances that these costs stand for."""
        return costs

    def squares(self, costs: Array) -> Array:
        """The squared distances that these costs stand for."""
        return costs * costs


class Euclidean(Distance):
    takes_sparse = True
    has_mean = True

    def between(self, rows: Array, targets: Array) -> Array:
        return Targets(targets).distances(rows)

    def nearest(self, rows: Array, centers: Array) -> tuple[Array, Array]:
        return nearest(rows, centers)

    def labels(self, rows: Array, centers: Array) -> Array:
        return nearest_labels(rows, centers)

    def costs(self, rows: Array, centers: Array, labels: Array) -> Array:
        return to_own_center(rows, centers, labels)

    def lengths(self, costs: Array) -> Array:
        return np.sqrt(costs)

    def squares(self, costs: Array) -> Array:
        return costs


class Manhattan(Distance):
    def between(self, rows: Array, targets: Array) -> Array:
        return fold(rows, targets, measures.SUM)


class Chebyshev(Distance):
    def between(self, rows: Array, targets: Array) -> Array:
        return fold(rows, targets, measures.LARGEST)


class Minkowski(Distance):
    def between(self, rows: Array, targets: Array) -> Array:
        p = self.p or 2
        # Differences are divided by the largest, or by 1 if that is 0, so that no power overflows.
        largest = fold(rows, targets, measures.LARGEST)
        powers = fold(rows, targets, measures.POWERS, p, largest + (largest == 0))
        powers **= 1 / p
        return largest * powers


class Cosine(Distance):
    """1 - cos is half the squared Euclidean distance of unit vectors, which the fast kernel has."""

    has_mean = True
    needs_own_values = True
    suits_categories = False
    takes_sparse = True
    _refusal = "A row is all zeros, so it has no direction for the cosine distance. Drop such rows."

    def embed(self, rows: Array) -> Array:
        return divided(rows, self._divisors(rows), rows.dtype)

    def embed_packed(self, narrow_type: str | None, rows: Array) -> Any:
        if narrow_type is None:
            return self.embed(rows)
        return PackedRows(rows.astype(narrow_type), self._divisors(rows))

    def _divisors(self, rows: Array) -> Array:
        divisors = unit_divisors(rows)
        if not divisors[:, 0].all():
            raise InputError(self._refusal)
        return divisors

    def centred(self, means: Array) -> Array:
        """Unit vectors, or NaN for a mean that has no direction."""
        return divided(means, unit_divisors(means), np.float64)

    def between(self, rows: Array, targets: Array) -> Array:
        return _snapped(Targets(targets).squared_distances(rows) / 2)

    def nearest(self, rows: Array, centers: Array) -> tuple[Array, Array]:
        labels = self.labels(rows, centers)
        return labels, self.costs(rows, centers, labels)

    def labels(self, rows: Array, centers: Array) -> Array:
        return nearest_labels(rows, centers)

    def costs(self, rows: Array, centers: Array, labels: Array) -> Array:
        return _snapped(to_own_center(rows, centers, labels) / 2)


class Pearson(Cosine):
    takes_sparse = False
    _refusal = "A row has one value throughout, so it has no Pearson correlation."

    def embed(self, rows: Array) -> Array:
        return super().embed(_less_their_means(rows)).astype(rows.dtype, copy=False)

    def embed_packed(self, narrow_type: str | None, rows: Array) -> Any:
        return self.embed(rows)

    def centred(self, means: Array) -> Array:
        return super().centred(_less_their_means(means))


def _less_their_means(rows: Array) -> Array:
    shifted = np.subtract(rows, rows[:, :1], dtype=np.float64)  # exactly 0 if constant
    return shifted - shifted.mean(axis=1, keepdims=True)


class Jaccard(Distance):
    needs_own_values = True

    def embed(self, rows: Array) -> Array:
        others = rows[(rows != 0) & (rows != 1)]
        if len(others):
            raise InputError(
                f"The Jaccard distance takes only 0 and 1, not {others[0]:g}.{_RESCALE}"
            )
        return rows

    def between(self, rows: Array, targets: Array) -> Array:
        both = fold(rows, targets, measures.PRODUCT)
        either = rows.sum(axis=1, dtype=np.float64)[:, None] + targets.sum(axis=1) - both
        return (either - both) / np.maximum(either, 1)


class KullbackLeibler(Distance):
    """A row's divergence from a centre, each scaled to sum to 1. A centre's 0 counts as 1e-300."""

    has_mean = True
    needs_own_values = True
    suits_categories = False

    def embed(self, rows: Array) -> Array:
        totals = rows.sum(axis=1, dtype=np.float64, keepdims=True)
        if (rows < 0).any() or not totals.all():
            raise InputError(
                f"KL divergence takes no negative value and no row of zeros.{_RESCALE}"
            )
        return rows / totals

    def between(self, rows: Array, targets: Array) -> Array:
        own = (rows * np.log(rows.clip(1e-300))).sum(axis=1, keepdims=True)
        return _snapped(own - fold(rows, np.log(targets.clip(1e-300)), measures.PRODUCT))


EUCLIDEAN = "euclidean"
DISTANCES: dict[str, type[Distance]] = {
    EUCLIDEAN: Euclidean,
    "manhattan": Manhattan,
    "chebyshev": Chebyshev,
    "minkowski": Minkowski,
    "cosine": Cosine,
    "pearson": Pearson,
    "jaccard": Jaccard,
    "kl": KullbackLeibler,
}


def distance_named(metric: str, p: float | None = None) -> Distance:
    OneOf(DISTANCES).check("metric", metric)
    if (metric == "minkowski") != (p is not None):
        raise InputError("p is the power of metric='minkowski'. Give both, or neither.")
    if p is not None:
        Positive().check("p", p)
        if p < 1:
            raise InputError(f"p must be 1 or more, else it gives no distance; got {p}.")
    return DISTANCES[metric](p)


def _snapped(distances: Array) -> Array:
    return np.where(distances < _NOISE, 0, distances)
