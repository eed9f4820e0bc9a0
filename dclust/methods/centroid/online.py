"""Centres that follow batches as they arrive.

Each batch moves the centres by Sculley's rule, which cannot carry a centre to a cluster
that appears far away. So a sketch of the past is kept too, and when moving the least
useful centre would clearly pay on it, that centre is restarted.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np

from dclust.bounds import Positive, check_bounds
from dclust.engine.local_points import LocalPoints, nearby
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import SparseRows, is_sparse, row_keys, stored_like
from dclust.kernels.ties import coarsened
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, ClusterCount
from dclust.methods.centroid.assign import cell_means
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.minibatch import moved_towards
from dclust.methods.centroid.moves import Solution, least_useful
from dclust.methods.centroid.sketch import Sketch
from dclust.methods.checks import NameOrCenters
from dclust.stats.column_ranges import require_wide_enough

_SLIGHT = 0.01
"""Under this share of the mean cluster's weight, a centre is starved and a point is slight."""

_ENOUGH_ROWS = 20
"""A point of this many rows is not slight, however long the past."""

_FAR = 10**2
"""A squared distance of this many times the mean is to another cluster, or to an outlier."""

_GRACE_BATCHES_PER_CENTER = 5


@dataclass(frozen=True)
class Online:
    """The state of a stream's clusters between batches.

    `counts` is the faded weight that each centre has seen; `next_id` was never used.
    """

    centers: Array
    counts: Array
    ids: tuple[int, ...]
    next_id: int
    sketch: Sketch
    batches: int = 0

    @classmethod
    def at(cls, centers: Array, counts: Array, sse: float) -> "Online":
        k = len(centers)
        sketch = Sketch(centers, counts, sse)
        return cls(centers=centers, counts=counts, ids=tuple(range(k)), next_id=k, sketch=sketch)

    def made_sparse(self) -> "Online":
        sparse: Any = SparseRows.of
        sketch = replace(self.sketch, points=sparse(self.sketch.points))
        return replace(self, centers=sparse(self.centers), sketch=sketch)

    def moved_to(self, centers: Array) -> "Online":
        """With centres set by hand. One that is only reordered keeps its id and its weight.

        One that was changed keeps those of its index, if they are free; else it starts anew.
        The past is then taken to lie at the new centres, or it would pull them back.
        """
        if np.array_equal(centers, self.centers):
            return self
        indices = {key: index for index, key in enumerate(row_keys(self.centers))}
        centers = stored_like(centers, is_sparse(self.centers))
        sources = [indices.pop(key, None) for key in row_keys(centers)]
        free = set(range(len(self.centers))) - set(sources)
        ids = []
        counts = np.zeros(len(centers))
        next_id = self.next_id
        for index, source in enumerate(sources):
            if source is None and index in free:
                source = index
            if source is None:
                ids.append(next_id)
                next_id += 1
            else:
                ids.append(self.ids[source])
                counts[index] = self.counts[source]
        only_reordered = not free and None not in sources
        sketch = self.sketch if only_reordered else Sketch(centers, counts, self.sketch.scatter)
        return replace(
            self, centers=centers, counts=counts, ids=tuple(ids), next_id=next_id, sketch=sketch
        )

    def followed_by(self, centers: Array, counts: Array, sketch: Sketch, far: float) -> "Online":
        """The state after a batch that led to these centres.

        An old and a new centre that are each other's nearest share an index and an id.
        A starved centre stands for nothing `far` from it. The other centres get new ids.
        """
        heirs, moves = Centroids(centers).nearest(self.centers)
        forebears, _ = Centroids(self.centers).nearest(centers)
        mutual = forebears[heirs] == np.arange(len(heirs))
        kept = mutual & ~(are_starved(self.counts) & (moves > far))
        order = np.full(len(centers), -1)
        order[np.flatnonzero(kept)] = heirs[kept]
        vacant = order < 0
        order[vacant] = np.setdiff1d(np.arange(len(centers)), order)
        next_id = self.next_id + int(vacant.sum())
        ids = np.resize(self.ids, len(centers))
        ids[vacant] = np.arange(self.next_id, next_id)
        return Online(
            centers=centers[order],
            counts=counts[order],
            ids=tuple(ids.tolist()),
            next_id=next_id,
            sketch=sketch,
            batches=self.batches + 1,
        )


@dataclass(frozen=True)
class OnlineMethod:
    """k-means, a batch at a time. `half_life` is in rows. Without one, nothing is forgotten."""

    n_clusters: ClusterCount = None
    init: Annotated[Any, NameOrCenters([checks.PARALLEL])] = checks.PARALLEL
    half_life: Annotated[float | None, Positive()] = None

    def __post_init__(self) -> None:
        check_bounds(self)

    def update(
        self,
        state: Online | None,
        batch: Points,
        random: RandomStream,
        unsketched: Points | None = None,
    ) -> Online:
        """The state after this batch. Until k distinct rows have come, it has fewer centres.

        `unsketched` are the rows that the sketch lacks, if those are more than the batch.
        """
        given = None
        if not isinstance(self.init, str):
            given = checks.given_centers(self.init, self.n_clusters, batch.survey)
        k = int(self.n_clusters or (DEFAULT_K if given is None else len(given)))
        if state and batch.survey.is_sparse:
            state = state.made_sparse()
        elif state and is_sparse(state.centers):
            batch = batch.mapped(SparseRows.of)
        batch = nearby(batch, k)
        if state is None:
            require_wide_enough(batch)
            first = KMeansMethod(min(k, batch.survey.rows))
            centers = first.fit(batch, random).model.centers if given is None else given
            state = Online.at(centers, np.zeros(len(centers)), 0.0)
        if len(state.centers) > k:
            raise InputError(f"n_clusters is {k}, but the model already has {len(state.centers)}.")

        new = unsketched or batch
        past = state.sketch.faded(self.fading(new))
        sketch = past.absorbed(new, sketch_size(k), random.of(state.batches))
        row_weight = (sketch.weights.sum() - past.weights.sum()) / new.survey.weighted_rows
        outlying, _ = outliers_and_cost(sketch, state.centers, k, row_weight)

        # Outliers stand in as centres of their own, so that their rows drag no real one.
        means, mass, _ = cell_means(batch, np.vstack([state.centers, sketch.points[outlying]]))
        real = len(state.ids)
        means, mass = means[:real], mass[:real]
        counts = state.counts * self.fading(batch)
        centers = moved_towards(state.centers, counts, means, mass)
        counts = counts + mass

        # Centres that the user gave may have to wait for their rows.
        waiting = given is not None and state.batches < _GRACE_BATCHES_PER_CENTER * k
        if not (waiting and are_starved(counts).any()):
            if len(centers) < k:  # any point may then become a centre
                outlying = np.zeros_like(outlying)
            centers, counts = _Repair(sketch, outlying, k).of(centers, counts)
        far = _FAR * sketch.scatter / sketch.weights.sum()
        return state.followed_by(centers, counts, sketch, far)

    def fading(self, rows: Points) -> float:
        """What the past counts for after these rows."""
        return 0.5 ** (rows.survey.rows / self.half_life) if self.half_life else 1.0


def sketch_size(k: int) -> int:
    return 4 * k + 16


def outliers_and_cost(
    sketch: Sketch, centers: Array, k: int, row_weight: float
) -> tuple[Array, float]:
    """Which points of the sketch are slight and far from every centre; and a usual row's cost."""
    total = sketch.weights.sum()
    least = min(_SLIGHT * total / k, _ENOUGH_ROWS * row_weight)
    if total > _ENOUGH_ROWS * k * row_weight:  # one row is then slight, however short the past
        least = max(least, 1.5 * row_weight)
    solid = sketch.weights >= least
    _, squared = Centroids(centers).nearest(sketch.points)
    solid_sse = (sketch.weights * squared)[solid].sum() + sketch.scatter
    return ~solid & (squared > _FAR * solid_sse / total), solid_sse / total


def are_starved(counts: Array) -> Array:
    return counts < _SLIGHT * counts.mean()


class _Repair:
    """Restarts that pay on the sketch, less its `outlying` points."""

    def __init__(self, sketch: Sketch, outlying: Array, k: int) -> None:
        self._sketch = sketch
        self._k = k
        self._weights = np.where(outlying, 0, sketch.weights)
        self._points = LocalPoints(sketch.points, self._weights, k)
        # Splitting a round cluster saves about 0.64 / columns of its SSE. That is no reason to
        # retire an id, so a restart must save well over it, unless the centre is starved.
        self._bar = min(0.5, 4 / sketch.points.shape[1])

    def of(self, centers: Array, counts: Array) -> tuple[Array, Array]:
        """The centres and their counts, once topped up to k and restarted where that pays."""
        while len(centers) < self._k:
            errors = self._errors(centers)
            if not errors.any():
                break
            centers = np.vstack([centers, self._sketch.points[coarsened(errors).argmax()]])
        now, mass = self._settled(centers)
        if len(centers) > len(counts) or self._pays(self._errors(centers).sum(), now, self._bar):
            centers, counts = now.centers, mass
        for _ in range(self._k):
            better = self._restart_one(now, counts)
            if better is None:
                break
            now, counts = better
            centers = now.centers
        return centers, counts

    def _restart_one(self, now: Solution, counts: Array) -> tuple[Solution, Array] | None:
        errors = self._errors(now.centers)
        if not errors.any():
            return None
        worst = self._sketch.points[coarsened(errors).argmax()]
        grown, _ = self._settled(np.vstack([now.centers, worst]))
        (dropped,) = least_useful(self._points, grown, 1)
        if dropped == len(now.centers):
            return None
        trial, mass = self._settled(np.delete(grown.centers, dropped, axis=0))
        bar = self._bar / 50 if are_starved(counts)[dropped] else self._bar
        return (trial, mass) if self._pays(now.sse, trial, bar) else None

    def _pays(self, sse: float, trial: Solution, bar: float) -> bool:
        return sse - trial.sse > bar * (sse + self._sketch.scatter) / self._k

    def _errors(self, centers: Array) -> Array:
        return self._weights * Centroids(centers).nearest(self._sketch.points)[1]

    def _settled(self, centers: Array) -> tuple[Solution, Array]:
        """Two Lloyd steps that leave an empty cluster where it is, since it is the one to drop."""
        means, mass, sse = cell_means(self._points, centers)
        for _ in range(2):
            centers = np.where(mass[:, None] > 0, means, centers)
            means, mass, sse = cell_means(self._points, centers)
        return Solution(centers, sse), mass
