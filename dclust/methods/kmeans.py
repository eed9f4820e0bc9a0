"""The default fit: seed by k-means||, search a sample, then run Lloyd on all rows."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass, field, replace
from typing import Any, Protocol, runtime_checkable

from dclust.engine import checkpoints, progress
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.methods.choosing_k import Choice, KRange, choose_k
from dclust.methods.cover import Cells, Cover
from dclust.methods.fitted import Centroids, Fit, Iteration
from dclust.methods.kmeans_parallel import oversample, recluster
from dclust.methods.lloyd import Means, StopRule, lloyd
from dclust.methods.search import search, stand_in
from dclust.methods.trimmed import Trimming, trimmed_start, without_outliers

DEFAULT_K = 8


@dataclass(frozen=True)
class Seeds:
    """First centres, and the cells that they came from if seeding weighed any."""

    centers: Array
    cells: Cells | None = None
    findings: Mapping[str, Any] = field(default_factory=dict)


@runtime_checkable
class Seeder(Protocol):
    def seeds(self, points: Points, k: int | None, chance: Chance) -> Seeds:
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

    def __post_init__(self) -> None:
        checks.cluster_count(self.n_clusters)
        checks.init_name(self.init)
        if self.effort is not None:
            checks.number("effort", self.effort, zero_allowed=True, most=10_000)
        if self.init_rounds is not None:
            checks.whole("init_rounds", self.init_rounds, 1, 100)
        checks.whole("n_init", self.n_init, 1)
        checks.whole("max_iter", self.max_iter, 1)
        checks.number("tol", self.tol, zero_allowed=True)
        checks.number("oversampling", self.oversampling, most=100)
        checks.number("outliers", self.outliers, zero_allowed=True, most=0.5)

    def choose_k(self, points: Points, wanted: KRange, chance: Chance) -> Choice:
        sample = without_outliers(points, self.outliers, chance) if self.outliers else points
        return choose_k(sample, wanted, chance)

    def fit(self, points: Points, chance: Chance) -> Fit:
        fits = [self._fit_once(points, chance.of(attempt)) for attempt in range(self.n_init)]
        if len(fits) > 1:
            rule = Trimming(self.outliers) if self.outliers else Means()
            fits.sort(key=lambda fit: rule.assign(points, fit.model.centers).cost or 0)
        return fits[0]

    def _fit_once(self, points: Points, chance: Chance) -> Fit:
        asked = int(self.n_clusters or (DEFAULT_K if isinstance(self.init, str) else 0))
        checks.enough_rows(points.survey.rows, asked)
        # A fit of a sample is quick, and would only crowd the checkpoint.
        key = None if isinstance(points, LocalPoints) else f"k-means {asked} {chance.key}"
        if not (state := key and checkpoints.recall(key)):
            seeds = self._start(points, asked or None, chance)
            state = {"centers": seeds.centers, "findings": dict(seeds.findings), "history": []}
            state |= {"k": asked or len(seeds.centers), "note": "the first centres"}
        centers, history = state["centers"], [Iteration(*line) for line in state["history"]]
        rule = Trimming(self.outliers) if self.outliers else None
        if key:
            checkpoints.keep(key, state)
        for step in lloyd(points, centers, StopRule(self.max_iter, self.tol), rule, len(history)):
            centers = step.centers
            history.append(step.record)
            if key and not step.last:
                so_far = {
                    "history": list(map(astuple, history)),
                    "note": f"iteration {len(history)}",
                }
                checkpoints.keep(key, state | so_far | {"centers": centers})
            progress.report("Lloyd", len(history), note=f"iteration {len(history)}")
        model = rule.model(points, centers) if rule else Centroids(centers)
        return Fit(model, len(history), tuple(history), state["findings"], asked=state["k"])

    def _start(self, points: Points, k: int | None, chance: Chance) -> Seeds:
        """Seeds, and then the search."""
        by_name = isinstance(self.init, str)
        effort = float(by_name) if self.effort is None else self.effort
        if self.outliers and k and by_name:
            return Seeds(trimmed_start(points, k, self.outliers, effort, chance))
        seeds = self._seed(points, k, effort, chance)
        centers, k = seeds.centers, k or len(seeds.centers)
        if effort and self.outliers:
            centers = trimmed_start(points, k, self.outliers, effort, chance, centers)
        elif effort and 1 < len(centers) == k:
            cells = seeds.cells or Cover(centers).weighed(points)
            sample = stand_in(points, cells, k, chance.of("sample"))
            centers = search(sample, centers, effort, chance.of("search"))
        return replace(seeds, centers=centers)

    def _seed(self, points: Points, k: int | None, effort: float, chance: Chance) -> Seeds:
        if isinstance(self.init, str) and k:
            rounds = self.init_rounds or (2 if effort else 5)
            per_round = math.ceil(self.oversampling * k)
            cells = oversample(points, k, per_round, rounds, chance.of("draw"))
            return Seeds(recluster(cells, k, chance.of("recluster")), cells)
        if isinstance(self.init, Seeder):
            return self.init.seeds(points, k, chance)
        centers = checks.given_centers(self.init, k, points.survey.columns)
        checks.enough_rows(points.survey.rows, len(centers))
        return Seeds(centers)
