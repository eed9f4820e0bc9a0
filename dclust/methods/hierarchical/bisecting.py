"""Bisecting k-means (Steinbach, Karypis and Kumar 2000): split one cluster in two, and again.

The outcome is that of splitting one at a time. But the splits of all the clusters that may yet be
due are worked out in the same passes, so passes grow with the depth of the tree and not with k.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from dclust.bounds import OneOf
from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.engine.summaries import Totals
from dclust.kernels.buffers import Array
from dclust.kernels.descent import descend
from dclust.kernels.distances import row_by_row, to_own_center
from dclust.kernels.random_stream import RandomStream
from dclust.kernels.sparse_rows import heaviest
from dclust.kernels.sparse_sums import sums_by_label
from dclust.kernels.sums import Limbs
from dclust.kernels.ties import coarsened
from dclust.limits import MOST_COLUMNS
from dclust.methods import checks
from dclust.methods.base import DEFAULT_K, ClusterCount, Count, Method, Tolerance
from dclust.methods.centroid.assign import cell_means, tally_at
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.lloyd import StopRule, converge, iterate
from dclust.methods.findings import Dendrogram
from dclust.methods.hierarchical.linkage import dendrogram
from dclust.methods.models import CenteredModel, LabelSql, Measured
from dclust.methods.result import FitResult, Iteration
from dclust.stats.by_label import ExactTotals
from dclust.stats.row_sample import draw, priorities, rows_that_fit
from dclust.stats.strata import Strata

_STRATEGIES = ("biggest_inertia", "largest_cluster")
_SEEDING_ROWS = 4000
_MOST_ROUTER_VALUES = MOST_COLUMNS
"""Or each level of a tree of text would hold the whole vocabulary. No dense row is longer."""


@dataclass(frozen=True)
class Bisections(CenteredModel, kind="bisections"):
    """A row goes down from node 0, each time to the child whose router is nearer.

    A node's children are `children[node]` and the next, and a leaf has 0. Leaves are the clusters,
    in order. Once they are `refined`, a row goes to the nearest centre instead.
    """

    children: Array
    routers: Array
    refined: bool

    @property
    def labels_follow_centers(self) -> bool:
        return self.refined

    def measure_block(self, block: Block) -> Measured:
        if self.refined:
            return Centroids(self.centers).measure_block(block)
        return self.measure(block.rows)

    def measure(self, rows: Array) -> Measured:
        if self.refined:
            return Centroids(self.centers).measure(rows)
        leaves = descend(rows, self.children, self.routers, None)[0]
        cluster_of_leaf = np.cumsum(self.children == 0, dtype=np.int32) - 1
        labels = cluster_of_leaf.take(leaves)
        return Measured(labels, to_own_center(rows, self.centers, labels))

    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        return Centroids(self.centers).sql(columns) if self.refined else None

    def is_sound(self, columns: int) -> bool:
        nodes = 2 * len(self.centers) - 1
        inner = np.flatnonzero(self.children)
        leads_down = (self.children[inner] > inner) & (self.children[inner] < nodes - 1)
        return (
            self.children.shape == (nodes,)
            and self.routers.shape == (nodes, self.centers.shape[1])
            and len(inner) == nodes // 2
            and bool(leads_down.all())
        )


@dataclass
class _Node:
    """A cluster in the tree.

    `halves` is its split, once that is worked out: two nodes, or none if it cannot be split.
    """

    router: Array
    mean: Array
    mass: float
    sse: float
    halves: "tuple[_Node, ...] | None" = None
    child: int = 0

    @property
    def may_split(self) -> bool:
        return not self.child and self.halves != () and bool(self.sse)


@dataclass(frozen=True)
class BisectingMethod(Method):
    """The fields are the parameters of `dclust.BisectingKMeans`."""

    k_setting = "n_clusters"

    n_clusters: ClusterCount = None
    bisecting_strategy: Annotated[str, OneOf(_STRATEGIES)] = _STRATEGIES[0]
    refine: Annotated[bool, OneOf((True, False))] = True
    n_init: Count = 3
    max_iter: Count = 300
    tol: Tolerance = 1e-3

    def require_takes_sparse(self) -> None:
        """It does."""

    def fit(self, points: Points, random: RandomStream) -> FitResult[Bisections]:
        k = int(self.n_clusters or DEFAULT_K)
        checks.enough_rows(points.survey.rows, k)
        nodes, rounds = self._grow(points, k, random)
        children = np.array([node.child for node in nodes])
        routers = np.vstack([node.router for node in nodes])
        centers = np.vstack([node.mean for node in nodes if not node.child])
        history: tuple[Iteration, ...] = ()
        if self.refine:  # rows that an early split put on the wrong side can now change
            centers, history = iterate(points, centers, StopRule(self.max_iter, self.tol))
        model = Bisections(centers, children=children, routers=routers, refined=self.refine)
        return FitResult(
            model,
            iterations=rounds + len(history),
            history=history,
            findings=[_drawing(nodes)],
            asked=k,
        )

    def _grow(self, points: Points, k: int, random: RandomStream) -> tuple[list[_Node], int]:
        """A tree of up to k leaves, and the rounds of passes that it took."""
        means, (mass,), _ = cell_means(points, draw(points, 1, random).distinct_rows())
        router = heaviest(means, _MOST_ROUTER_VALUES)[0]
        nodes = [_Node(router=router, mean=means[0], mass=mass, sse=tally_at(points, means).sse)]
        lineage = uuid.uuid4().hex
        rounds = 0
        while True:
            leaves = (len(nodes) + 1) // 2
            due = self._due(nodes)[: k - leaves]
            if not due:
                return nodes, rounds
            first = nodes[due[0]]
            if first.halves:
                first.child = len(nodes)
                first.mean = first.router  # only a leaf's is needed, and a sparse one is long
                nodes += first.halves
                continue
            progress.report("Bisecting", leaves, k)
            unknown = [leaf for leaf in due if nodes[leaf].halves is None]
            self._work_out(points, _Level.of(nodes, unknown, lineage), nodes, random.of(rounds))
            rounds += 1

    def _due(self, nodes: list[_Node]) -> list[int]:
        """The leaves that may be split, in their turn."""
        by_size = self.bisecting_strategy == "largest_cluster"
        leaves = [n for n, node in enumerate(nodes) if node.may_split]
        return sorted(leaves, key=lambda n: -coarsened(nodes[n].mass if by_size else nodes[n].sse))

    def _work_out(
        self, points: Points, level: "_Level", nodes: list[_Node], random: RandomStream
    ) -> None:
        """Two-means in each leaf of `level`: on a sample of it first, and then on all its rows."""
        moved = heaviest(self._first_pairs(points, level, random), _MOST_ROUTER_VALUES)
        limbs = points.survey.limbs
        for _ in range(self.max_iter):
            routers = moved
            found = points.reduce(partial(level.split, np.vstack([routers[:1], routers]), limbs))
            means, mass = found.sums.means(limbs)
            pairs = np.where(mass[:, None] > 0, means, routers)
            gains = mass * row_by_row(pairs, routers)
            costs = (found.costs.values() - gains).clip(0)
            moved = heaviest(pairs, _MOST_ROUTER_VALUES)
            gains -= mass * row_by_row(pairs, moved)
            if (gains[::2] + gains[1::2] <= self.tol * (costs[::2] + costs[1::2])).all():
                break
        for index, leaf in enumerate(level.leaves):
            halves = tuple(
                _Node(router=routers[side], mean=pairs[side], mass=mass[side], sse=costs[side])
                for side in (2 * index, 2 * index + 1)
            )
            nodes[leaf].halves = halves if all(half.mass for half in halves) else ()

    def _first_pairs(self, points: Points, level: "_Level", random: RandomStream) -> Array:
        """Two centres for each leaf of `level`, from a sample of its rows."""
        room = rows_that_fit(points.survey.columns) // len(level.leaves)
        quota = max(50, min(_SEEDING_ROWS, room))
        sample = points.reduce(partial(level.draw, quota, random)).in_order()
        edges = np.searchsorted(sample.labels, np.arange(len(level.leaves) + 1))
        pairs = []
        for index, leaf in enumerate(level.leaves):
            own = sample.at(np.arange(edges[index], edges[index + 1]))
            pairs.append(self._seeds(own, random.of(leaf)))
        return np.vstack(pairs)

    def _seeds(self, sample: Strata, random: RandomStream) -> Array:
        rows = sample.columns["rows"]
        weights = sample.columns["weights"]
        points = LocalPoints(rows, weights, 2)
        tries = []
        for attempt in range(self.n_init):
            first = rows[random.of(attempt).choose(weights, 1)].astype(np.float64)
            errors = weights * to_own_center(rows, first, np.zeros(len(rows), np.uint32))
            second = rows[random.of(attempt, "second").choose(errors, 1)]
            tries.append(converge(points, np.vstack([first, second]), StopRule(50, 1e-4)))
        best = min(tries, key=lambda step: coarsened(step.record.sse or 0))
        return best.centers[[0, -1]]  # the same one twice, if the rows are all equal


@dataclass(frozen=True)
class _Halves(Totals):
    """The totals of each side of each trial split."""

    sums: Any
    costs: ExactTotals


@dataclass(frozen=True)
class _Level:
    """The tree so far, and the `leaves` to split, with the `means`, `mass` and `sse` of those.

    The memo has where each row last got to.
    """

    children: Array
    routers: Array
    leaves: list[int]
    means: Array
    mass: Array
    sse: Array
    lineage: str

    @classmethod
    def of(cls, nodes: list[_Node], leaves: list[int], lineage: str) -> "_Level":
        return cls(
            children=np.array([node.child for node in nodes]),
            routers=np.vstack([node.router for node in nodes]),
            leaves=leaves,
            means=np.vstack([nodes[leaf].mean for leaf in leaves]),
            mass=np.array([nodes[leaf].mass for leaf in leaves]),
            sse=np.array([nodes[leaf].sse for leaf in leaves]),
            lineage=lineage,
        )

    def draw(self, quota: int, random: RandomStream, block: Block) -> Strata:
        """About `quota` rows of each leaf: half by weight, and half by error, for the far ones."""
        inside, rows, leaves = self._inside(block)
        squared = to_own_center(rows, self.means, leaves)
        odds = np.zeros(len(block.rows))
        odds[inside] = squared * (quota / 2 / self.sse)[leaves] + (quota / 2 / self.mass)[leaves]
        odds = block.weighted(odds)
        labels = np.zeros(len(block.rows), np.uint32)
        labels[inside] = leaves
        keys = priorities(block, random, odds)
        drawn = np.flatnonzero(keys < 1)
        weights = block.weights_at(drawn) / coarsened(odds[drawn].clip(0, 1))
        return Strata.of(
            keys=keys[drawn],
            positions=block.start + drawn,
            labels=labels[drawn],
            k=len(self.leaves),
            quota=2 * quota,
            take=lambda at: {"rows": block.rows[drawn[at]], "weights": weights[at]},
        )

    def split(self, routers: Array, limbs: Limbs, block: Block) -> _Halves:
        """`routers` has a pair for each leaf, after one that is not used: 0 is no child."""
        inside, rows, leaves = self._inside(block)
        weights = None if block.weights is None else block.weights[inside]
        sides = len(routers) - 1
        children = np.concatenate([np.zeros(len(routers), int), np.arange(1, sides, 2)])
        nodes, squared = descend(rows, children, routers, leaves + np.uint32(len(routers)))
        labels = nodes - np.uint32(1)
        costs = ExactTotals.of(squared if weights is None else squared * weights, labels, sides)
        return _Halves(sums_by_label(rows, weights, labels, sides, limbs), costs)

    def _inside(self, block: Block) -> tuple[Array | slice, Array, Array]:
        """Which rows are in one of `leaves`, those rows, and which of the leaves each is in."""
        count = len(self.leaves)
        places = np.full(len(self.children), count, np.uint32)
        places[self.leaves] = np.arange(count)
        leaves = places.take(self._nodes(block))
        inside = np.flatnonzero(leaves < count)
        if len(inside) == len(leaves):
            return slice(None), block.rows, leaves
        return inside, np.take(block.rows, inside, axis=0), leaves.take(inside)

    def _nodes(self, block: Block) -> Array:
        seen, nodes = block.memo.take(self.lineage) or (0, np.empty(0))
        if seen != len(self.children):
            start = nodes if 0 < seen < len(self.children) else None
            nodes = descend(block.rows, self.children, self.routers, start)[0]
        block.memo.put(self.lineage, (len(self.children), nodes), nodes.nbytes)
        return nodes


def _drawing(nodes: list[_Node]) -> Dendrogram:
    """The splits, last first, as merges whose heights are the SSE of what was split."""
    leaves = [n for n, node in enumerate(nodes) if not node.child]
    inner = sorted((n for n, node in enumerate(nodes) if node.child), key=lambda n: -nodes[n].child)
    number = {n: index for index, n in enumerate(leaves + inner)}
    merges = [(number[nodes[n].child], number[nodes[n].child + 1], nodes[n].sse) for n in inner]
    mass = np.array([nodes[n].mass for n in leaves])
    return dendrogram(np.array(merges).reshape(-1, 3), mass, np.arange(len(leaves)), "SSE")
