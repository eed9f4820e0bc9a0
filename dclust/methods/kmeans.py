"""The default fit: seed by k-means||, search a sample, then run Lloyd on all rows."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.engine import progress
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.limits import LARGEST_VALUE
from dclust.methods import checks
from dclust.methods.assign import measure
from dclust.methods.cover import Cover
from dclust.methods.fitted import Centroids, Fit
from dclust.methods.kmeans_parallel import oversample, recluster
from dclust.methods.lloyd import StopRule, lloyd
from dclust.methods.search import search, stand_in

DEFAULT_K = 8
PARALLEL = "k-means||"


@dataclass(frozen=True)
class KMeansMethod:
    """The fields are the parameters of `dclust.KMeans`."""

    n_clusters: int | None = None
    init: Any = PARALLEL
    effort: float | None = None
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    init_rounds: int | None = None
    oversampling: float = 2.0

    def __post_init__(self) -> None:
        if self.n_clusters is not None:
            checks.cluster_count(self.n_clusters)
        if self.effort is not None:
            checks.number("effort", self.effort, zero_allowed=True)
        if self.init_rounds is not None:
            checks.whole("init_rounds", self.init_rounds, 1)
        checks.whole("n_init", self.n_init, 1)
        checks.whole("max_iter", self.max_iter, 1)
        checks.number("tol", self.tol, zero_allowed=True)
        checks.number("oversampling", self.oversampling)
        if isinstance(self.init, str) and self.init != PARALLEL:
            raise InputError(
                f"init must be {PARALLEL!r} or an array of centres; got {self.init!r}."
            )

    def fit(self, points: Points, chance: Chance) -> Fit:
        fits = [self._fit_once(points, chance.of(attempt)) for attempt in range(self.n_init)]
        if len(fits) > 1:
            fits.sort(key=lambda fit: measure(points, fit.model.centers).cost)
        return fits[0]

    def _fit_once(self, points: Points, chance: Chance) -> Fit:
        if isinstance(self.init, str):
            k, effort = int(self.n_clusters or DEFAULT_K), 1 if self.effort is None else self.effort
            checks.enough_rows(points.survey.rows, k)
            rounds = self.init_rounds or (2 if effort else 5)
            cells = oversample(
                points, k, math.ceil(self.oversampling * k), rounds, chance.of("draw")
            )
            centers = recluster(cells, k, chance.of("recluster"))
        else:
            centers, effort = _given(self.init, self.n_clusters, points), self.effort or 0
            k = len(centers)
            checks.enough_rows(points.survey.rows, k)
            if effort:
                cells = Cover(centers).weighed(points)
        if effort and 1 < len(centers) == k:
            sample = stand_in(points, cells, k, chance.of("sample"))
            centers = search(sample, centers, effort, chance.of("search"))

        history = []
        for step in lloyd(points, centers, StopRule(self.max_iter, self.tol)):
            centers = step.centers
            history.append(step.record)
            progress.report("Lloyd", len(history), note=f"iteration {len(history)}")
        checks.warn_if_fewer(len(centers), k)
        return Fit(Centroids(centers), tuple(history))


def _given(init: Any, k: int | None, points: Points) -> Array:
    try:
        centers = np.array(init, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"init must be {PARALLEL!r} or an array of centres.") from None
    wanted = (k or len(np.atleast_1d(centers)), points.survey.columns)
    if centers.shape != wanted or not centers.size:
        raise InputError(f"init has shape {centers.shape}; clusters by features is {wanted}.")
    if not (np.abs(centers) <= LARGEST_VALUE).all():
        raise InputError(f"init contains NaN, infinity or a value past {LARGEST_VALUE:g}.")
    return centers
