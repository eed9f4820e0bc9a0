"""The default fit: seed by k-means||, search a sample, then run Lloyd on all rows."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np

from dclust.engine import checkpoints, progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.lockstep import together
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.centroid.lloyd import Means, Rule, StopRule, lloyd, restart, topped_up
from dclust.methods.centroid.rules import Directions, Divergence
from dclust.methods.centroid.search import search, stand_in
from dclust.methods.centroid.trimmed import Trimming, trimmed_start, without_outliers
from dclust.methods.choosing_k.by_kmeans import Choice, KRange, choose_k
from dclust.methods.distances import DISTANCES, EUCLIDEAN, Cosine, distance_named
from dclust.methods.fitted import Centroids, FitResult, Iteration
from dclust.methods.seeding.cover import Cells, Cover
from dclust.methods.seeding.kmeans_parallel import oversample, recluster
from dclust.methods.seeding.named import SEEDINGS
from dclust.stats.row_sample import draw

DEFAULT_K = 8


@dataclass(frozen=True)
class Seeds:
    """First centres, and the cells that they came from if seeding weighed any."""

    centers: Array
    cells: Cells | None = None
    findings: Mapping[str, Any] = field(default_factory=dict)
    k: int = 0


@runtime_checkable
class Seeder(Protocol):
    def seeds(self, points: Points, k: int | None, random: RandomStream) -> Seeds:
        """`k` first centres, or as many as the seeder sees fit."""


@dataclass(frozen=True)
class KMeansMethod:
    """The fields are the parameters of `dclust.KMeans`. `init` may also be a `Seeder`."""

    n_clusters: int | None = None
    init: Any = checks.PARALLEL
    effort: float | None = None
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    init_rounds: int | None = None
    oversampling: float = 2.0
    outliers: float = 0.0
    metric: str = EUCLIDEAN
    empty: str = "restart"

    def __post_init__(self) -> None:
        checks.cluster_count(self.n_clusters)
        checks.init_name(self.init, SEEDINGS)
        if self.effort is not None:
            checks.number("effort", self.effort, zero_allowed=True, most=10_000)
        if self.init_rounds is not None:
            checks.whole("init_rounds", self.init_rounds, 1, 100)
        checks.whole("n_init", self.n_init, 1)
        checks.whole("max_iter", self.max_iter, 1)
        checks.number("tol", self.tol, zero_allowed=True)
        checks.number("oversampling", self.oversampling, most=100)
        checks.number("outliers", self.outliers, zero_allowed=True, most=0.5)
        checks.one_of("empty", self.empty, ("restart", "drop"))
        checks.one_of("metric", self.metric, DISTANCES)
        if not DISTANCES[self.metric].has_mean:
            other = "kmedians" if self.metric == "manhattan" else "kmedoids"
            raise InputError(
                f"A mean is not the best centre under the {self.metric} distance, so k-means "
                f"would not settle. Use {other}."
            )
        if self.outliers and self.metric != EUCLIDEAN:
            raise InputError("outliers are trimmed only under the euclidean metric.")

    def choose_k(self, points: Points, wanted: KRange, random: RandomStream) -> Choice:
        sample = without_outliers(points, self.outliers, random) if self.outliers else points
        return choose_k(self._embedded(sample), wanted, random)

    def fit(self, points: Points, random: RandomStream) -> FitResult:
        points = self._embedded(points)
        fits = together(points, [partial(self._fit_once, random.of(n)) for n in range(self.n_init)])
        return min(fits, key=lambda fit: fit.history[-1].sse or 0)

    def start(self, points: Points, random: RandomStream) -> Seeds:
        """The seeds, and then the search. `k` is what was asked for, or what `init` gave."""
        by_default = isinstance(self.init, str) and self.init == checks.PARALLEL
        effort = float(by_default) if self.effort is None else self.effort
        k = int(self.n_clusters or (DEFAULT_K if isinstance(self.init, str) else 0))
        checks.enough_rows(points.survey.rows, k)
        if self.outliers and by_default:
            return Seeds(trimmed_start(points, k, self.outliers, effort, random), k=k)
        seeds = self._seed(points, k, effort, random)
        centers, k = seeds.centers, k or len(seeds.centers)
        if effort and self.outliers:
            centers = trimmed_start(points, k, self.outliers, effort, random, centers)
        elif effort and 1 < len(centers) == k:
            cells = seeds.cells or Cover(centers).weighed(points)
            sample = stand_in(points, cells, k, random.of("sample"))
            centers = search(sample, centers, effort, random.of("search"))
        return replace(seeds, centers=centers, k=k)

    def _fit_once(self, random: RandomStream, points: Points) -> FitResult:
        # A fit of a sample is quick, and would only crowd the checkpoint.
        key = None if isinstance(points, LocalPoints) else f"{self.n_clusters} {random.key}"
        if not (state := key and checkpoints.recall(key)):
            seeds = self.start(points, random)
            state = {"centers": self._on_the_surface(seeds.centers, points), "history": []}
            state |= {"k": seeds.k, "findings": dict(seeds.findings), "note": "the first centres"}
        centers, history = state["centers"], [Iteration(*line) for line in state["history"]]
        stop, rule = StopRule(self.max_iter, self.tol, self.empty == "restart"), self._rule()
        if key:
            checkpoints.keep(key, state)
        for step in lloyd(points, centers, stop, rule, len(history)):
            centers = step.centers
            history.append(step.record)
            if key and not step.last:
                so_far = {"history": list(map(astuple, history)), "centers": centers}
                checkpoints.keep(key, state | so_far | {"note": f"iteration {len(history)}"})
            progress.report("Lloyd", len(history), note=f"iteration {len(history)}")
        model = Centroids(centers, metric=self.metric)
        model = rule.model(points, centers) if isinstance(rule, Trimming) else model
        findings = state["findings"] | (
            {} if self.metric == EUCLIDEAN else {"cost": history[-1].sse}
        )
        return FitResult(model, len(history), tuple(history), findings, state["k"] * stop.refill)

    def _seed(self, points: Points, k: int, effort: float, random: RandomStream) -> Seeds:
        if isinstance(self.init, Seeder):
            return self.init.seeds(points, k or None, random)
        if not isinstance(self.init, str):
            centers = checks.given_centers(self.init, k, points.survey.columns)
            checks.enough_rows(points.survey.rows, len(centers))
            return Seeds(distance_named(self.metric).embed(centers))
        if self.init in SEEDINGS:
            progress.report("Seeding", 0)
            points = without_outliers(points, self.outliers, random) if self.outliers else points
            return Seeds(topped_up(points, SEEDINGS[self.init](points, k, random.of(self.init)), k))
        rounds = self.init_rounds or (2 if effort else 5)
        cells = oversample(points, k, math.ceil(self.oversampling * k), rounds, random.of("draw"))
        return Seeds(recluster(cells, k, random.of("recluster")), cells)

    def _embedded(self, points: Points) -> Points:
        return (
            points if self.metric == EUCLIDEAN else points.mapped(distance_named(self.metric).embed)
        )

    def _on_the_surface(self, centers: Array, points: Points) -> Array:
        """Seeding is Euclidean, so its centres may not be unit vectors, or sum to 1."""
        if self.metric == "kl":
            return distance_named(self.metric).embed(centers)
        units = distance_named(self.metric).centred(centers)
        vacant = np.isnan(units[:, 0])
        return (
            draw(points, 1, RandomStream(0)).distinct_rows()
            if vacant.all()
            else units[restart(points, units, vacant)]
        )

    def _rule(self) -> Rule:
        if self.outliers:
            return Trimming(self.outliers)
        if self.metric == EUCLIDEAN:
            return Means(measured=self.tol > 0 or self.n_init > 1)
        distance = distance_named(self.metric)
        return Directions(distance) if isinstance(distance, Cosine) else Divergence(distance)
