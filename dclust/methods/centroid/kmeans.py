"""The default fit: seed by k-means||, search a sample, then run Lloyd on all rows.

Many centres take the route of `many_centers.py` instead.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Protocol, runtime_checkable

import numpy as np

from dclust.bounds import OneOf, Positive, RowsOrShare, Whole
from dclust.engine import progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.lockstep import together
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import stored_like
from dclust.kernels.ties import coarsened
from dclust.limits import MOST_OUTLIERS
from dclust.methods import checks
from dclust.methods.base import (
    DEFAULT_K,
    ClusterCount,
    Count,
    HasMetric,
    StartsFromCenters,
    Tolerance,
)
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.fit_state import FitState
from dclust.methods.centroid.lloyd import Means, Rule, StopRule, lloyd, restart, topped_up
from dclust.methods.centroid.many_centers import ManyCenters
from dclust.methods.centroid.routes import in_best_form, suits_many_centers
from dclust.methods.centroid.rules import Directions, Divergence
from dclust.methods.centroid.scouting import best_of_restarts
from dclust.methods.centroid.search import sample_size, search, stand_in
from dclust.methods.centroid.trimmed import Trimming, trimmed_start, without_outliers
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.distances import DISTANCES, EUCLIDEAN, Cosine, distance_named
from dclust.methods.findings import Estimate
from dclust.methods.resampling import Resampling
from dclust.methods.result import FitResult, last_cost
from dclust.methods.seeding.cover import Cells, Cover
from dclust.methods.seeding.kmeans_parallel import oversample, oversample_briefly, recluster
from dclust.methods.seeding.named import SEEDINGS, SPARSE_SEEDINGS, Init
from dclust.methods.sized.bounds import SizeBounds
from dclust.methods.sized.fitting import labels_within_sizes, within_sizes
from dclust.stats.row_sample import draw, few_rows

_OVERSAMPLING = 2.0
_RESAMPLES = 10
_RESAMPLED_ROWS = 5000


@dataclass(frozen=True)
class Seeds:
    """First centres, and the cells that they came from if seeding weighed any."""

    centers: Array
    cells: Cells | None = None
    findings: Sequence[Estimate] = ()
    k: int = 0
    sample: Points | None = None
    """What to search, if seeding has drawn that already."""


@runtime_checkable
class Seeder(Protocol):
    def seeds(self, points: Points, k: int | None, random: RandomStream) -> Seeds:
        """`k` first centres, or as many as the seeder sees fit."""


@dataclass(frozen=True)
class KMeansMethod(StartsFromCenters, HasMetric):
    """The fields are the parameters of `dclust.KMeans`. `init` may also be a `Seeder`."""

    takes_outliers = True
    takes_sizes = True

    n_clusters: ClusterCount = None
    init: Init = checks.PARALLEL
    effort: Annotated[float | None, Positive(most=10_000, or_zero=True)] = None
    n_init: Count = 1
    max_iter: Count = 300
    tol: Tolerance = 1e-4
    init_rounds: Annotated[int | None, Whole(1, 100)] = None
    oversampling: Annotated[float, Positive(most=100)] = _OVERSAMPLING
    outliers: Annotated[float, Positive(most=MOST_OUTLIERS, or_zero=True)] = 0.0
    metric: Annotated[str, OneOf(DISTANCES)] = EUCLIDEAN
    empty: Annotated[str, OneOf(("restart", "drop"))] = "restart"
    min_size: Annotated[float | None, RowsOrShare()] = None
    max_size: Annotated[float | None, RowsOrShare()] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not DISTANCES[self.metric].has_mean:
            other = "kmedians" if self.metric == "manhattan" else "kmedoids"
            raise InputError(
                f"A mean is not the best centre under the {self.metric} distance, so k-means "
                f"would not settle. Use {other}."
            )
        if self.outliers and self.metric != EUCLIDEAN:
            raise InputError("outliers are trimmed only under the euclidean metric.")
        is_plain = self.metric == EUCLIDEAN and not self.outliers and self.empty == "restart"
        if self._has_sizes and not is_plain:
            raise InputError(
                "Sizes are bounded only under the euclidean metric, with no outliers trimmed and "
                "no empty cluster dropped."
            )

    @property
    def _has_sizes(self) -> bool:
        return bool(self.min_size) or self.max_size is not None

    @property
    def _effort(self) -> float:
        if self.effort is None:
            return 1.0 if self._is_seeded_by_default else 0.0
        return self.effort

    @property
    def needs_far_rows(self) -> bool:
        return bool(self.outliers)

    @property
    def _is_seeded_by_default(self) -> bool:
        return isinstance(self.init, str) and self.init == checks.PARALLEL

    def require_takes_sparse(self) -> None:
        if not self.kind_of_distance.takes_sparse:
            raise InputError(f"Sparse rows take the metric euclidean or cosine, not {self.metric}.")
        if self.outliers:
            raise InputError("outliers are not trimmed from sparse rows.")
        if self._has_sizes:
            raise InputError("Sizes are not bounded for sparse rows.")
        is_named = isinstance(self.init, str)
        if isinstance(self.init, Seeder) or (is_named and self.init not in SPARSE_SEEDINGS):
            names = ", ".join(SPARSE_SEEDINGS)
            raise InputError(f"For sparse rows, init must be centres, or one of {names}.")

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        sample = without_outliers(points, self.outliers, random) if self.outliers else points
        plain = replace(self, outliers=0.0, metric=EUCLIDEAN, min_size=None, max_size=None)

        def fit(rows: Points, k: int) -> Array:
            return replace(plain, n_clusters=k).fit(rows, random).model.centers

        def choose(among: KRange) -> Choice:
            return choose_k(self._embedded(sample), among, random.of("k"), fit)

        if self._has_sizes:
            return self._bounds(points.survey.rows).chosen_k(wanted, choose)
        return choose(wanted)

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        if not self._has_sizes:
            return self._fit_unbounded(points, random)
        bounds = self._bounds(points.survey.rows)
        k = self.n_clusters or (DEFAULT_K if isinstance(self.init, str) else None)
        if k:
            checks.enough_rows(bounds.rows, k)
            bounds.require_possible(k)
        plain = self._fit_unbounded(points, random)
        k = k or plain.asked
        bounds.require_possible(k)
        stop = StopRule(self.max_iter, self.tol)
        return within_sizes(points, plain, k, bounds, self._effort, stop, random.of("sizes"))

    def _bounds(self, rows: int) -> SizeBounds:
        return SizeBounds.of(self.min_size, self.max_size, rows)

    def _fit_unbounded(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        points = self._embedded(points)
        fit_once = self._fit_classic
        if self._has_many_centers(points):
            fit_once = partial(self._fit_many, points)
            points = in_best_form(points, distance_named(self.metric))
        fits = together(points, [partial(fit_once, random.of(n)) for n in range(self.n_init)])
        return min(fits, key=lambda fit: coarsened(fit.history[-1].sse or 0))

    @property
    def _refits_by_restarts(self) -> bool:
        """Those are so quick that there can be more resamples, and larger ones."""
        return not self.outliers and self.metric != "kl"

    def resampling(self, k: int, rows: int, columns: int) -> Resampling | None:
        if not self._refits_by_restarts:
            return super().resampling(k, rows, columns)
        size = max(few_rows(_RESAMPLED_ROWS, columns), 20 * k)
        return Resampling(_RESAMPLES * (2 if 2 * rows <= size else 1), size)

    def refitted(self, k: int, rows: int, resample: LocalPoints, random: RandomStream) -> Array:
        """A few restarts stand in for the search, which takes far longer."""
        if not self._refits_by_restarts:
            return super().refitted(k, rows, resample, random)
        if self.metric != EUCLIDEAN:
            resample = resample.mapped(distance_named(self.metric).embed)
        centers = best_of_restarts(resample, k, random).centers
        if self._has_sizes:
            bounds = self._bounds(rows).for_sample(len(resample.rows))
            return labels_within_sizes(resample, centers, k, bounds, random.of("sizes"))
        return Centroids(centers).labels(resample.rows)

    def start(self, points: Points, random: RandomStream) -> Seeds:
        """The seeds, and then the search. `k` is what was asked for, or what `init` gave."""
        by_default = self._is_seeded_by_default
        effort = self._effort
        k = int(self.n_clusters or (DEFAULT_K if isinstance(self.init, str) else 0))
        checks.enough_rows(points.survey.rows, k)
        if self.outliers and by_default:
            return Seeds(trimmed_start(points, k, self.outliers, effort, random), k=k)
        seeds = self._seed(points, k, effort, random)
        centers = seeds.centers
        k = k or len(centers)
        if effort and self.outliers:
            centers = trimmed_start(points, k, self.outliers, effort, random, centers)
        elif effort and k > 1 and len(centers) == k:
            sample = seeds.sample
            if sample is None:
                cells = seeds.cells or Cover(centers).weighed(points)
                sample = stand_in(points, cells, k, random.of("sample"))
            centers = search(sample, centers, effort, random.of("search"))
        return replace(seeds, centers=centers, k=k, sample=None)

    def _checkpoint_key(self, random: RandomStream, points: Points) -> str | None:
        """A fit of a sample is quick, and would only crowd the checkpoint."""
        return None if isinstance(points, LocalPoints) else f"{self.n_clusters} {random.key}"

    def _fit_classic(self, random: RandomStream, points: Points) -> FitResult[Centroids]:
        key = self._checkpoint_key(random, points)
        so_far = FitState.recall(key)
        if so_far is None:
            seeds = self.start(points, random)
            so_far = FitState(self._on_the_surface(seeds.centers, points), seeds.k, seeds.findings)
        so_far.keep(key)
        return self._run_lloyd(points, so_far, key)

    def _has_many_centers(self, points: Points) -> bool:
        """Any setting of k-means||, or of what follows it, asks for that route."""
        is_open = self._is_seeded_by_default and self.effort != 0 and not self.outliers
        is_open &= (self.init_rounds, self.oversampling) == (None, _OVERSAMPLING)
        is_open &= self.empty == "restart" and self.metric != "kl"
        k = self.n_clusters or DEFAULT_K
        return is_open and suits_many_centers(k, points.survey, distance_named(self.metric))

    def _fit_many(
        self, given: Points, random: RandomStream, points: Points
    ) -> FitResult[Centroids]:
        """`points` are the `given` ones in their best form. The model takes that of the given."""
        k = int(self.n_clusters or DEFAULT_K)
        checks.enough_rows(points.survey.rows, k)
        distance = distance_named(self.metric)
        many = ManyCenters(points, k, distance, self.effort or 1.0, random)
        stop = StopRule(self.max_iter, self.tol)
        plain_key = self._checkpoint_key(random, points)
        key = plain_key and f"{plain_key} many"

        start = FitState.recall(key) or many.tree(stop)
        start.keep(key)
        # Few rows are distinct, or their distances span more than float32 can tell apart.
        if 2 * len(start.centers) <= k:
            return self._fit_classic(random, given)
        so_far = start
        for so_far in many.rounds(start, stop):
            so_far.keep(key)

        def as_model(centers: Array) -> Centroids:
            return Centroids(stored_like(centers, given.survey.is_sparse), metric=self.metric)

        if not self.tol:  # shortlists cannot show that no row would move
            plain = FitState.recall(plain_key)
            if plain is None:
                plain = FitState(topped_up(given, as_model(so_far.centers).centers, k), k)
            return self._run_lloyd(given, plain, plain_key)

        model, labels, cost = many.labelled(so_far.centers, as_model)
        *earlier, last = so_far.history
        if isinstance(distance, Cosine):  # whose cost is half of the squared distance
            earlier = [replace(step, sse=(step.sse or 0) / 2) for step in earlier]
        so_far = replace(so_far, history=(*earlier, replace(last, sse=cost)))
        return replace(self._result(model, so_far), labels=labels)

    def _run_lloyd(self, points: Points, so_far: FitState, key: str | None) -> FitResult[Centroids]:
        stop = StopRule(self.max_iter, self.tol, refill=self.empty == "restart")
        rule = self._rule()
        for step in lloyd(points, so_far.centers, stop, rule, len(so_far.history)):
            so_far = replace(so_far, centers=step.centers, history=(*so_far.history, step.record))
            if not step.last:
                so_far.keep(key)
            done = len(so_far.history)
            progress.report("Lloyd", done, note=f"iteration {done}")
        if isinstance(rule, Trimming):
            return self._result(rule.model(points, so_far.centers), so_far)
        return self._result(Centroids(so_far.centers, metric=self.metric), so_far)

    def _result(self, model: Centroids, end: FitState) -> FitResult[Centroids]:
        findings = list(end.findings)
        if self.metric != EUCLIDEAN:
            findings.append(last_cost(end.history))
        return FitResult(
            model,
            iterations=len(end.history),
            history=end.history,
            findings=findings,
            asked=end.k if self.empty == "restart" else 0,
        )

    def _seed(self, points: Points, k: int, effort: float, random: RandomStream) -> Seeds:
        if isinstance(self.init, Seeder):
            return self.init.seeds(points, k or None, random)
        if not isinstance(self.init, str):
            centers = checks.given_centers(self.init, k, points.survey)
            checks.enough_rows(points.survey.rows, len(centers))
            return Seeds(distance_named(self.metric).embed(centers))
        if self.init in SEEDINGS:
            progress.report("Seeding", 0)
            if self.outliers:
                points = without_outliers(points, self.outliers, random)
            centers = SEEDINGS[self.init](points, k, random.of(self.init))
            return Seeds(topped_up(points, centers, k))
        rounds = self.init_rounds or (2 if effort else 5)
        per_round = math.ceil(self.oversampling * k)
        searched = sample_size(k, points.survey.columns)
        brief = None
        if effort and not self.init_rounds and points.survey.rows > 2 * searched:
            brief = oversample_briefly(points, k, per_round, rounds, searched, random.of("brief"))
        cells, sample = brief or (oversample(points, k, per_round, rounds, random.of("draw")), None)
        return Seeds(recluster(cells, k, random.of("recluster")), cells, sample=sample)

    def _embedded(self, points: Points) -> Points:
        if self.metric == EUCLIDEAN:
            return points
        embed = distance_named(self.metric).embed_packed
        return points.mapped(partial(embed, points.survey.narrow_type))

    def _on_the_surface(self, centers: Array, points: Points) -> Array:
        """The centres as unit vectors, or summing to 1, where the metric needs that of seeds."""
        if self.metric == "kl":
            return distance_named(self.metric).embed(centers)
        units = distance_named(self.metric).centred(centers)
        vacant = np.isnan(units[:, 0])
        if vacant.all():
            return draw(points, 1, RandomStream(0)).distinct_rows()
        filled = restart(points, units, vacant)
        return units[filled]

    def _rule(self) -> Rule:
        if self.outliers:
            return Trimming(self.outliers)
        if self.metric == EUCLIDEAN:
            return Means(measured=self.tol > 0 or self.n_init > 1)
        distance = distance_named(self.metric)
        return Directions(distance) if isinstance(distance, Cosine) else Divergence(distance)
