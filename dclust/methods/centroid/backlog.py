"""Online k-means for many small batches: those that are just like the past wait for the sketch.

Sculley's rule takes a twentieth of the time that the sketch and the look for a restart do. So such
a batch gets only the rule, and its rows go into the sketch with those of a later one.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.distances import row_by_row
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import is_sparse
from dclust.kernels.sums import Sums
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.minibatch import moved_towards
from dclust.methods.centroid.online import (
    Online,
    OnlineMethod,
    are_starved,
    outliers_and_cost,
    sketch_size,
)

_FIRST_BATCHES = 20
_MOST_BATCHES = 64
_MOST_VALUES = 2**20
_MOST_DELAY = 0.1
"""As a share of the batches so far. The longer the past, the longer a restart takes to pay."""

# A batch is like the past up to these multiples of a past row's cost:
_FARTHEST = 5**2
"""For its farthest row."""
_MEAN = 1.1
"""For its mean cost, besides what chance adds to that of a few rows."""
_SHIFT = 2
"""For the squared distance from a centre to its n rows' mean, times n, which by chance is 1."""


@dataclass(frozen=True)
class Backlog:
    """The `online` state, and the rows and weights of each batch that its sketch still lacks."""

    online: Online | None = None
    rows: tuple[Array, ...] = ()
    weights: tuple[Array, ...] = ()
    usual_cost: float = 0.0
    """Of a row in the sketch. It is 0 while no batch may wait."""

    @property
    def learned(self) -> Online:
        """Once there has been a batch."""
        assert self.online is not None
        return self.online

    def moved_to(self, centers: Array) -> "Backlog":
        """As `Online.moved_to`. Where that forgets the past, these rows are a part of it."""
        moved = self.learned.moved_to(centers)
        return (
            replace(self, online=moved) if moved.sketch is self.learned.sketch else Backlog(moved)
        )

    def update(self, method: OnlineMethod, batch: Points, random: RandomStream) -> "Backlog":
        if not isinstance(batch, LocalPoints) or is_sparse(
            batch.rows, self.online and self.online.centers
        ):
            return Backlog(method.update(self._caught_up(method, random), batch, random))
        if self._has_room(method, batch) and (waiting := self._if_usual(method, batch)):
            return waiting
        online = method.update(self.online, batch, random, self._with(batch))
        k = len(online.centers)
        is_steady = online.batches >= _FIRST_BATCHES and not are_starved(online.counts).any()
        if not is_steady or k < (method.n_clusters or k) or online.ids != self.learned.ids:
            return Backlog(online)
        _, cost = outliers_and_cost(online.sketch, online.centers, k, batch.masses.mean())
        return Backlog(online, usual_cost=cost)

    def _has_room(self, method: OnlineMethod, batch: LocalPoints) -> bool:
        count = sum(map(len, self.rows)) + len(batch.rows)
        return (
            self.usual_cost > 0
            and len(self.rows) < min(_MOST_BATCHES, _MOST_DELAY * self.learned.batches)
            and count * batch.survey.columns <= _MOST_VALUES
            and count <= (method.half_life or math.inf) / 4
        )

    def _if_usual(self, method: OnlineMethod, batch: LocalPoints) -> "Backlog | None":
        """After Sculley's rule alone, unless the batch has rows in new places."""
        state = self.learned
        weights = batch.masses
        labels, costs = Centroids(state.centers).nearest(batch.rows)
        if costs.max(where=weights > 0, initial=0) > _FARTHEST * self.usual_cost:
            return None
        allowed = _MEAN + 2 / math.sqrt(batch.survey.weighted_rows)
        if (costs * weights).sum() > allowed * self.usual_cost * weights.sum():
            return None
        limbs = batch.survey.limbs
        sums = Sums.of(batch.rows, batch.weights, labels, len(state.centers), limbs)
        means, mass = sums.means(limbs)
        fed = mass > 0
        shifts = mass[fed] / weights.mean() * row_by_row(means[fed], state.centers[fed])
        if shifts.mean() > _SHIFT * self.usual_cost:
            return None

        counts = state.counts * method.fading(batch)
        centers = moved_towards(state.centers, counts, means, mass)
        moved = replace(state, centers=centers, counts=counts + mass, batches=state.batches + 1)
        rows = (*self.rows, batch.rows.copy())  # the caller may fill its array anew
        return Backlog(moved, rows, (*self.weights, weights.copy()), self.usual_cost)

    def _with(self, *batches: LocalPoints) -> LocalPoints | None:
        """The waiting rows and some more, if any are waiting."""
        if not self.rows:
            return None
        rows = np.concatenate([*self.rows, *(batch.rows for batch in batches)])
        weights = np.concatenate([*self.weights, *(batch.masses for batch in batches)])
        return LocalPoints(rows, None if (weights == 1).all() else weights)

    def _caught_up(self, method: OnlineMethod, random: RandomStream) -> Online | None:
        """The state with the waiting rows in its sketch."""
        waiting = self._with()
        if self.online is None or waiting is None:
            return self.online
        past = self.online.sketch.faded(method.fading(waiting))
        size = sketch_size(len(self.online.centers))
        return replace(self.online, sketch=past.absorbed(waiting, size, random.of("waiting")))
