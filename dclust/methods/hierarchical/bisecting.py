"""Bisecting k-means (Steinbach, Karypis and Kumar 2000): split one cluster in two, and again.

The outcome is that of splitting one at a time. But the splits of all the clusters that may yet be
due are worked out in the same passes, so passes grow with the depth of the tree and not with k.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated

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
from dclust.kernels.sums import Limbs, Sums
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
        return (
            Centroids(self.centers).measure_block(block)
            if self.refined
            else self.measure(block.rows)
        )

    def measure(self, rows: Array) -> Measured:
        if self.refined:
            return Centroids(self.centers).measure(rows)
        leaves = descend(rows, self.children, self.routers, None)[0]
        labels = (np.cumsum(self.children == 0, dtype=np.int32) - 1).take(leaves)
        return Measured(labels, to_own_center(rows, self.centers, labels))

    def sql(self, columns: Sequence[str]) -> LabelSql | None:
        return Centroids(self.centers).sql(columns) if self.refined else None

    def is_sound(self, columns: int) -> bool:
        inner, nodes = np.flatnonzero(self.children), 2 * len(self.centers) - 1
        below = (self.children[inner] > inner) & (self.children[inner] < nodes - 1)
        shapes = self.children.shape, self.routers.shape, len(inner)
        return shapes == ((nodes,), (nodes, self.centers.shape[1]), nodes // 2) and bool(
            below.all()
        )


@dataclass
class _Node:
    """`halves` is its split, once that is worked out: two nodes, or none if it cannot be split."""

    router: Array
    mean: Array
    mass: float
    sse: float
    halves: "tuple[_Node, ...] | None" = None
    child: int = 0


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

    def fit(self, points: Points, random: RandomStream) -> FitResult[Bisections]:
        k = int(self.n_clusters or DEFAULT_K)
        checks.enough_rows(points.survey.rows, k)
        (mean,), (mass,), _ = cell_means(points, draw(points, 1, random).distinct_rows())
        nodes = [_Node(mean, mean, mass, tally_at(points, mean[None]).sse)]
        lineage, rounds = uuid.uuid4().hex, 0
        while (wanted := k - (len(nodes) + 1) // 2) and (due := self._due(nodes)[:wanted]):
            if halves := nodes[due[0]].halves:
                nodes[due[0]].child = len(nodes)
                nodes += halves
                continue
            progress.report("Bisecting", k - wanted, k)
            unknown = [leaf for leaf in due if nodes[leaf].halves is None]
            self._work_out(points, _Level.of(nodes, unknown, lineage), nodes, random.of(rounds))
            rounds += 1
        leaves = [node for node in nodes if not node.child]
        children, routers = np.array([n.child for n in nodes]), np.array([n.router for n in nodes])
        centers, history = np.array([leaf.mean for leaf in leaves]), tuple[Iteration, ...]()
        if self.refine:  # rows that an early split put on the wrong side can now change
            centers, history = iterate(points, centers, StopRule(self.max_iter, self.tol))
        model = Bisections(centers, children, routers, self.refine)
        return FitResult(
            model,
            iterations=rounds + len(history),
            history=history,
            findings=[_drawing(nodes)],
            asked=k,
        )

    def _due(self, nodes: list[_Node]) -> list[int]:
        by_size = self.bisecting_strategy == _STRATEGIES[1]
        leaves = [
            n for n, node in enumerate(nodes) if not node.child and node.halves != () and node.sse
        ]
        return sorted(leaves, key=lambda n: -(nodes[n].mass if by_size else nodes[n].sse))

    def _work_out(
        self, points: Points, level: "_Level", nodes: list[_Node], random: RandomStream
    ) -> None:
        """Two-means in each leaf of `level`: on a sample of it first, and then on all its rows."""
        quota = max(
            50, min(_SEEDING_ROWS, rows_that_fit(points.survey.columns) // len(level.leaves))
        )
        sample = points.reduce(partial(level.draw, quota, random)).in_order()
        edges = np.searchsorted(sample.labels, np.arange(len(level.leaves) + 1))
        pairs = np.vstack([
            self._seeds(sample.at(np.arange(start, stop)), random.of(leaf))
            for leaf, start, stop in zip(level.leaves, edges, edges[1:], strict=False)
        ])  # fmt: skip
        limbs = points.survey.limbs
        for _ in range(self.max_iter):
            routers, found = pairs, points.reduce(partial(level.split, pairs, limbs))
            means, mass = (each[:-1] for each in found.sums.means(limbs))
            pairs = np.where(mass[:, None] > 0, means, routers)
            gains = mass * row_by_row(pairs, routers)
            costs = (found.costs.values()[:-1] - gains).clip(0)
            if (gains[::2] + gains[1::2] <= self.tol * (costs[::2] + costs[1::2])).all():
                break
        for index, leaf in enumerate(level.leaves):
            sides = range(2 * index, 2 * index + 2) if mass[2 * index :][:2].all() else ()
            nodes[leaf].halves = tuple(
                _Node(routers[n], pairs[n], mass[n], costs[n]) for n in sides
            )

    def _seeds(self, sample: Strata, random: RandomStream) -> Array:
        rows, weights = sample.columns["rows"], sample.columns["weights"]
        points, tries = LocalPoints(rows, weights, 2), []
        for attempt in range(self.n_init):
            first = rows[random.of(attempt).choose(weights, 1)].astype(np.float64)
            errors = weights * to_own_center(rows, first, np.zeros(len(rows), np.uint32))
            second = rows[random.of(attempt, "second").choose(errors, 1)]
            tries.append(converge(points, np.vstack([first, second]), StopRule(50, 1e-4)))
        return min(tries, key=lambda step: step.record.sse or 0).centers[[0, -1]]


@dataclass(frozen=True)
class _Halves(Totals):
    """By side of each trial split, and last for the rows of all other leaves."""

    sums: Sums
    costs: ExactTotals


@dataclass(frozen=True)
class _Level:
    """The tree so far, and the `leaves` to split. The memo has where each row last got to."""

    children: Array
    routers: Array
    means: Array
    totals: Array
    """Each node's weight, and its SSE."""
    leaves: list[int]
    lineage: str

    @classmethod
    def of(cls, nodes: list[_Node], leaves: list[int], lineage: str) -> "_Level":
        columns = ((n.child, n.router, n.mean, (n.mass, n.sse)) for n in nodes)
        children, routers, means, totals = map(np.array, zip(*columns, strict=True))
        return cls(children, routers, means, totals.T, leaves, lineage)

    def draw(self, quota: int, random: RandomStream, block: Block) -> Strata:
        """About `quota` rows of each leaf: half by weight, and half by error, for the far ones."""
        nodes, indices = self._nodes(block), np.zeros(len(self.children), np.uint32)
        indices[self.leaves], rates = np.arange(len(self.leaves)), np.zeros((2, len(indices)))
        rates[:, self.leaves] = quota / 2 / self.totals[:, self.leaves]
        odds = to_own_center(block.rows, self.means, nodes) * rates[1].take(nodes)
        odds = block.weighted(odds + rates[0].take(nodes))
        keys = priorities(block, random, odds)
        drawn = np.flatnonzero(keys < 1)
        weights = (1 if block.weights is None else block.weights[drawn]) / odds[drawn].clip(0, 1)
        return Strata.of(
            keys[drawn], block.start + drawn, indices[nodes[drawn]], len(self.leaves), 2 * quota,
            lambda at: {"rows": block.rows[drawn[at]], "weights": weights[at]},
        )  # fmt: skip

    def split(self, pairs: Array, limbs: Limbs, block: Block) -> _Halves:
        known, children = len(self.children), np.pad(self.children, (0, len(pairs)))
        children[self.leaves] = np.arange(known, len(children), 2)
        nodes, squared = descend(
            block.rows, children, np.vstack([self.routers, pairs]), self._nodes(block)
        )
        labels = np.minimum(
            nodes - np.uint32(known), np.uint32(len(pairs))
        )  # the others wrap round
        sums = Sums.of(block.rows, block.weights, labels, len(pairs) + 1, limbs)
        return _Halves(sums, ExactTotals.of(block.weighted(squared), labels, len(pairs) + 1))

    def _nodes(self, block: Block) -> Array:
        seen, nodes = block.memo.take(self.lineage) or (0, np.empty(0))
        if seen != len(self.children):
            nodes = descend(
                block.rows,
                self.children,
                self.routers,
                nodes if 0 < seen < len(self.children) else None,
            )[0]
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
