"""Centres that follow batches as they arrive.

Each batch moves the centres by Sculley's rule, which cannot carry a centre to a cluster
that appears far away. So a sketch of the past is kept too, and when moving the least
useful centre would clearly pay on it, that centre is restarted under a new id.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dclust.engine.local_points import LocalPoints, nearby
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.chance import Chance
from dclust.kernels.distances import row_by_row
from dclust.methods import checks
from dclust.methods.assign import cell_means
from dclust.methods.fitted import Centroids
from dclust.methods.kmeans import DEFAULT_K, KMeansMethod
from dclust.methods.minibatch import moved_towards
from dclust.methods.moves import Solution, least_useful
from dclust.methods.sketch import Sketch

_STARVED = 0.01
"""A centre with less than this share of the mean weight is starved."""

_WORTH_AN_ID, _WORTH_A_STARVED_ID = 0.5, 0.01
"""What a restart must save, as a share of the mean cluster's SSE. Splitting a round
cluster in two saves about a third of its SSE, which is no reason to retire an id."""


@dataclass(frozen=True)
class Online:
    """`counts` is the faded weight that each centre has seen; `next_id` was never used."""

    centers: Array
    counts: Array
    ids: tuple[int, ...]
    next_id: int
    sketch: Sketch
    batches: int = 0

    @classmethod
    def at(cls, centers: Array, counts: Array, sse: float) -> "Online":
        k = len(centers)
        return cls(centers, counts, tuple(range(k)), k, Sketch(centers, counts, sse))

    def renamed(self, slots: Any) -> "Online":
        """New ids at `slots`, of which one may lie just past the end."""
        fresh = dict(
            zip(map(int, slots), range(self.next_id, self.next_id + len(slots)), strict=True)
        )
        ids = tuple((dict(enumerate(self.ids)) | fresh).values())
        return replace(self, ids=ids, next_id=self.next_id + len(fresh))

    @property
    def starved(self) -> Array:
        return self.counts < _STARVED * self.counts.mean()


@dataclass(frozen=True)
class OnlineMethod:
    """`half_life` is in rows. Without one, nothing is forgotten."""

    n_clusters: int | None = None
    init: Any = checks.PARALLEL
    half_life: float | None = None

    def __post_init__(self) -> None:
        checks.cluster_count(self.n_clusters)
        checks.init_name(self.init)
        if self.half_life is not None:
            checks.number("half_life", self.half_life)

    def update(self, state: Online | None, batch: Points, chance: Chance) -> Online:
        """While there have been fewer than k distinct rows, there are fewer centres."""
        k = int(self.n_clusters or (DEFAULT_K if isinstance(self.init, str) else len(self.init)))
        batch = nearby(batch, k)
        state = state or self._start(batch, k, chance)
        fading = 0.5 ** (batch.survey.rows / self.half_life) if self.half_life else 1.0
        sketch = state.sketch.faded(fading).absorbed(batch, 4 * k + 16, chance.of(state.batches))
        past = replace(state, sketch=sketch, batches=state.batches + 1)

        means, mass, _ = cell_means(batch, past.centers)
        counts = past.counts * fading
        centers = moved_towards(past.centers, counts, means, mass)
        # A starved centre that leaps to rows unlike its own stands for another cluster now.
        spread = sketch.scatter / sketch.weights.sum()
        leapt = past.starved & (row_by_row(centers, past.centers) > 25 * spread)
        moved = replace(past, centers=centers, counts=counts + mass).renamed(np.flatnonzero(leapt))

        # Judged from where the centres stood, so that an old cluster keeps its id.
        repaired = past
        for _ in range(k):
            if not (better := _restart_one(repaired, k)):
                break
            repaired = better
        if repaired is past:
            return moved
        solution, counts = _settled(LocalPoints(sketch.points, sketch.weights, k), repaired.centers)
        return replace(repaired, centers=solution.centers, counts=counts)

    def _start(self, batch: Points, k: int, chance: Chance) -> Online:
        if isinstance(self.init, str):
            centers = KMeansMethod(min(k, batch.survey.rows)).fit(batch, chance).model.centers
        else:
            centers = checks.given_centers(self.init, k, batch.survey.columns)
        return Online.at(centers, np.zeros(len(centers)), 0.0)


def _restart_one(state: Online, k: int) -> Online | None:
    """Give a centre to the sketch's worst-served point, if one is spare or it pays."""
    sketch = state.sketch
    points = LocalPoints(sketch.points, sketch.weights, k)
    errors = sketch.weights * Centroids(state.centers).assign(sketch.points)[1]
    if not errors.any():
        return None
    centers = np.vstack([state.centers, sketch.points[errors.argmax()]])
    slot = len(state.centers)
    if slot < k:
        counts = cell_means(points, centers)[1]
        return replace(state, centers=centers, counts=counts).renamed([slot])

    grown = _settled(points, centers)[0]
    (slot,) = least_useful(points, grown, 1)
    if slot == len(state.centers):
        return None
    centers = grown.centers[:-1].copy()
    centers[slot] = grown.centers[-1]
    trial, counts = _settled(points, centers)
    now = _settled(points, state.centers)[0].sse
    worth = _WORTH_A_STARVED_ID if state.starved[slot] else _WORTH_AN_ID
    if now - trial.sse <= worth * (now + sketch.scatter) / k:
        return None
    return replace(state, centers=trial.centers, counts=counts).renamed([slot])


def _settled(points: Points, centers: Array) -> tuple[Solution, Array]:
    """Two Lloyd steps that leave an empty cluster where it is, so every slot keeps its meaning."""
    means, mass, sse = cell_means(points, centers)
    for _ in range(2):
        centers = np.where(mass[:, None] > 0, means, centers)
        means, mass, sse = cell_means(points, centers)
    return Solution(centers, sse), mass
