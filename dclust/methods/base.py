"""What a method is: its settings, its traits, and how it fits a model to points."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar

import numpy as np

from dclust.bounds import Positive, Whole, check_bounds
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.limits import LARGEST_VALUE, MOST_CLUSTERS
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.distances import DISTANCES, Distance, Euclidean
from dclust.methods.models import Model
from dclust.methods.resampling import Resampling
from dclust.methods.result import FitResult
from dclust.stats.row_sample import few_rows

DEFAULT_K = 8
_RESAMPLES = 5
_RESAMPLED_ROWS = 1000
_WHOLE_ROWS = 10_000

# Settings that many methods have.
ClusterCount = Annotated[int | None, Whole(1, MOST_CLUSTERS)]
Count = Annotated[int, Whole(1)]
Tolerance = Annotated[float, Positive(or_zero=True)]
Length = Annotated[float | None, Positive(most=1e3 * LARGEST_VALUE)]


@dataclass(frozen=True)
class Method(ABC):
    """The fields are the settings, named as the estimator's parameters are.

    Each has a default, and is annotated with its bounds. Check what concerns several at once in
    `__post_init__`, after calling this one.
    """

    k_setting: ClassVar[str | None] = None
    """The field that `k` goes to. None if the method always finds the number of clusters."""
    takes_outliers: ClassVar[bool] = False
    """Whether it has the field `outliers`."""
    takes_sizes: ClassVar[bool] = False
    """Whether it has the fields `min_size` and `max_size`."""
    has_uneven_clusters: ClassVar[bool] = False
    """Whether tiny clusters are in its nature, and so not worth a warning."""
    goes_by_density: ClassVar[bool] = False
    """Whether it looks for dense places, which clipping would make."""
    against_noise: ClassVar[str] = "Try other settings."
    """What to tell a user whose rows all came out as noise."""
    is_exact: ClassVar[bool] = True
    """Whether any split of the rows gives the same bits. If not, it must give the same to 1e-9."""

    def __post_init__(self) -> None:
        check_bounds(self)

    @abstractmethod
    def fit(self, points: Points, random: RandomStream) -> FitResult[Model]: ...

    def require_takes_sparse(self) -> None:
        """Refuse sparse rows, unless the method takes them with these settings."""
        raise InputError(
            "This method does not take sparse rows; only k-means, mini-batch and bisecting k-means "
            "do. Use one of those, or first reduce the rows to a few dense columns, as "
            "scikit-learn's TruncatedSVD does."
        )

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        """For a method with a `k_setting`, when k is not given. `random` is that of the fit."""
        return as_borrowed(choose_k(points, wanted, random.of("k")))

    def resampling(self, k: int, rows: int, columns: int) -> Resampling | None:
        """How a fit of so many rows is put to the test of stability, if a sample will do."""
        size = max(few_rows(_RESAMPLED_ROWS, columns), 20 * k)
        if self.goes_by_density:  # a sample is thinner than the table
            size = few_rows(_WHOLE_ROWS, columns)
            if rows > size:
                return None
        return Resampling(_RESAMPLES, size)

    def refitted(self, k: int, rows: int, resample: LocalPoints, random: RandomStream) -> Array:
        """The labels of a resample, for a fit that found k clusters in so many `rows`."""
        result = self.fit(resample, random)
        if result.labels is None:
            return result.model.assign(resample.rows).values
        labelled = resample.labelled(result.labels)
        return np.concatenate(labelled.collect(lambda block: block.known_labels.values))

    @property
    def k(self) -> int | None:
        """The number of clusters asked for, if it was."""
        return getattr(self, self.k_setting) if self.k_setting else None

    @property
    def finds_k(self) -> bool:
        """Whether these settings lead to a number of clusters, so that none need be chosen."""
        return self.k_setting is None

    @property
    def has_given_centers(self) -> bool:
        """Whether the user gave the first centres, which fixes their number."""
        return False

    @property
    def needs_far_rows(self) -> bool:
        """Whether far-out values must reach it unclipped."""
        return self.goes_by_density

    @property
    def kind_of_distance(self) -> type[Distance]:
        return Euclidean


class HasMetric(Method):
    """A method whose `metric` names its distance."""

    metric: str

    @property
    def kind_of_distance(self) -> type[Distance]:
        return DISTANCES[self.metric]


class StartsFromCenters(Method):
    """A method whose `init` is a way to find its first centres, or those centres."""

    k_setting = "n_clusters"
    init: Any

    @property
    def has_given_centers(self) -> bool:
        return not isinstance(self.init, str)


def as_borrowed(choice: Choice) -> Choice:
    """Say so, if the scores of k-means chose k for another method."""
    if not choice.trials:
        return choice
    return replace(choice, reason=f"{choice.reason} The scores are those of k-means.")
