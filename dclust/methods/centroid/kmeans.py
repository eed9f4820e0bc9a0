"""The default fit: seed by k-means||, search a sample, then run Lloyd on all rows."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Annotated, Protocol, runtime_checkable

import numpy as np

from dclust.bounds import OneOf, Positive, Whole
from dclust.engine import checkpoints, progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.lockstep import together
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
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
from dclust.methods.centroid.lloyd import Means, Rule, StopRule, lloyd, restart, topped_up
from dclust.methods.centroid.rules import Directions, Divergence
from dclust.methods.centroid.search import sample_size, search, stand_in
from dclust.methods.centroid.trimmed import Trimming, trimmed_start, without_outliers
from dclust.methods.choosing_k.by_kmeans import choose_k
from dclust.methods.choosing_k.ranges import Choice, KRange
from dclust.methods.distances import DISTANCES, EUCLIDEAN, Cosine, distance_named
from dclust.methods.findings import Estimate
from dclust.methods.result import FitResult, Iteration, last_cost
from dclust.methods.seeding.cover import Cells, Cover
from dclust.methods.seeding.kmeans_parallel import oversample, oversample_briefly, recluster
from dclust.methods.seeding.named import SEEDINGS, Init
from dclust.stats.row_sample import draw


@dataclass(frozen=True)
class Seeds:
    """First centres, and the cells that they came from if seeding weighed any."""

    centers: Array
    cells: Cells | None = None
    findings: Sequence[Estimate] = ()
    k: int = 0
    sample: Points | None = None
    """What to search, if seeding has drawn that already."""


@dataclass(frozen=True)
class _Progress:
    """How far a fit has come, as its checkpoint holds it."""

    seeds: Seeds
    centers: Array
    history: tuple[Iteration, ...] = ()

    @classmethod
    def recall(cls, key: str) -> "_Progress | None":
        state = checkpoints.recall(key)
        if not state:
            return None
        findings = [Estimate(**each) for each in state["findings"]]
        seeds = Seeds(state["centers"], findings=findings, k=state["k"])
        history = tuple(Iteration(*line) for line in state["history"])
        return cls(seeds, state["centers"], history)

    def keep(self, key: str) -> None:
        state = {
            "centers": self.centers,
            "history": [list(vars(line).values()) for line in self.history],
            "k": self.seeds.k,
            "findings": [asdict(each) for each in self.seeds.findings],
            "note": f"iteration {len(self.history)}" if self.history else "the first centres",
        }
        checkpoints.keep(key, state)


@runtime_checkable
class Seeder(Protocol):
    def seeds(self, points: Points, k: int | None, random: RandomStream) -> Seeds:
        """`k` first centres, or as many as the seeder sees fit."""


@dataclass(frozen=True)
class KMeansMethod(StartsFromCenters, HasMetric):
    """The fields are the parameters of `dclust.KMeans`. `init` may also be a `Seeder`."""

    takes_outliers = True

    n_clusters: ClusterCount = None
    init: Init = checks.PARALLEL
    effort: Annotated[float | None, Positive(most=10_000, or_zero=True)] = None
    n_init: Count = 1
    max_iter: Count = 300
    tol: Tolerance = 1e-4
    init_rounds: Annotated[int | None, Whole(1, 100)] = None
    oversampling: Annotated[float, Positive(most=100)] = 2.0
    outliers: Annotated[float, Positive(most=MOST_OUTLIERS, or_zero=True)] = 0.0
    metric: Annotated[str, OneOf(DISTANCES)] = EUCLIDEAN
    empty: Annotated[str, OneOf(("restart", "drop"))] = "restart"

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

    @property
    def needs_far_rows(self) -> bool:
        return bool(self.outliers)

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        sample = without_outliers(points, self.outliers, random) if self.outliers else points
        plain = replace(self, outliers=0.0, metric=EUCLIDEAN)

        def fit(rows: Points, k: int) -> Array:
            return replace(plain, n_clusters=k).fit(rows, random).model.centers

        return choose_k(self._embedded(sample), wanted, random.of("k"), fit)

    def fit(self, points: Points, random: RandomStream) -> FitResult[Centroids]:
        points = self._embedded(points)
        fits = together(points, [partial(self._fit_once, random.of(n)) for n in range(self.n_init)])
        return min(fits, key=lambda fit: fit.history[-1].sse or 0)

    def start(self, points: Points, random: RandomStream) -> Seeds:
        """The seeds, and then the search. `k` is what was asked for, or what `init` gave."""
        by_default = isinstance(self.init, str) and self.init == checks.PARALLEL
        effort = self.effort
        if effort is None:
            effort = 1.0 if by_default else 0.0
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

    def _fit_once(self, random: RandomStream, points: Points) -> FitResult[Centroids]:
        # A fit of a sample is quick, and would only crowd the checkpoint.
        key = None if isinstance(points, LocalPoints) else f"{self.n_clusters} {random.key}"
        so_far = _Progress.recall(key) if key else None
        if so_far is None:
            seeds = self.start(points, random)
            so_far = _Progress(seeds, self._on_the_surface(seeds.centers, points))
        if key:
            so_far.keep(key)

        stop = StopRule(self.max_iter, self.tol, refill=self.empty == "restart")
        rule = self._rule()
        for step in lloyd(points, so_far.centers, stop, rule, len(so_far.history)):
            so_far = _Progress(so_far.seeds, step.centers, (*so_far.history, step.record))
            if key and not step.last:
                so_far.keep(key)
            done = len(so_far.history)
            progress.report("Lloyd", done, note=f"iteration {done}")

        model = Centroids(so_far.centers, metric=self.metric)
        if isinstance(rule, Trimming):
            model = rule.model(points, so_far.centers)
        findings = list(so_far.seeds.findings)
        if self.metric != EUCLIDEAN:
            findings.append(last_cost(so_far.history))
        return FitResult(
            model,
            iterations=len(so_far.history),
            history=so_far.history,
            findings=findings,
            asked=so_far.seeds.k if stop.refill else 0,
        )

    def _seed(self, points: Points, k: int, effort: float, random: RandomStream) -> Seeds:
        if isinstance(self.init, Seeder):
            return self.init.seeds(points, k or None, random)
        if not isinstance(self.init, str):
            centers = checks.given_centers(self.init, k, points.survey.columns)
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
        return points.mapped(distance_named(self.metric).embed)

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
