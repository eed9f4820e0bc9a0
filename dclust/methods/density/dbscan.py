"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), exact on any split of the rows.

Space is cut into boxes. Each gets its own rows and those within 2 eps, which settles whether any
row within eps is core. So a box can join its core rows, and give its border rows their nearest,
by itself. A piece of a cluster is named by the position of its first row. The core rows of a box's
halo are then sent to their owners, who tell the driver which pieces are one.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.engine.shuffle import by_group
from dclust.engine.sizing import block_count
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.density import components, dense_rows
from dclust.kernels.kdtree import Tree, nearest_rows
from dclust.kernels.random_stream import RandomStream
from dclust.limits import LARGEST_VALUE
from dclust.methods import checks
from dclust.methods.density.k_distances import eps_for, k_distances
from dclust.methods.fitted import NOISE, FitResult
from dclust.methods.regions import Regions
from dclust.methods.seeding.cover import Cover
from dclust.methods.shapes import UNSET, Marks, Shapes, are_labelled, require_few
from dclust.metrics.spread import Spread
from dclust.stats.row_sample import draw, first_in_order, priorities
from dclust.stats.strata import Strata, quota_for

KINDS = np.array(["noise", "border", "core"], object)
_STORED_ROWS, _STORED_VALUES = 200_000, 2**22
_MOST_NEIGHBOURS, _MOST_LINKS = 10_000, 2_000_000
_SLACK = 1 + 1e-9
_TOO_MANY = "Raise eps or min_samples."


@dataclass(frozen=True)
class Cores(Shapes):
    """A new row joins the nearest of `sites`, which are core rows, if within its cluster's reach.

    That is eps, or more for a cluster whose core rows were too many to store them all.
    """

    sites: Array
    labels: Array
    reaches: Array

    def mark(self, rows: Array) -> Marks:
        if not len(self.sites):
            return Marks(np.full(len(rows), NOISE, np.int32))
        squared, found = nearest_rows(self._tree, rows, 1, self.reaches.max() ** 2)
        labels = np.append(self.labels, NOISE).astype(np.int32)[found[:, 0]]
        labels[squared[:, 0] > self.reaches[labels] ** 2] = NOISE
        return Marks(labels)

    def details(self, marks: Marks) -> dict[str, Any]:
        """Only the fit knows whether a row is core."""
        return {} if marks.core is None else {"kind": KINDS[marks.kinds()]}

    def is_sound(self) -> bool:
        return are_labelled(self.sites, self.labels, self.centers) and len(self.reaches) == len(
            self.centers
        )

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.sites)


@dataclass(frozen=True)
class DbscanMethod:
    """The fields are the parameters of `dclust.DBSCAN`."""

    eps: float | None = None
    min_samples: float | None = None

    def __post_init__(self) -> None:
        if self.eps is not None:
            checks.number("eps", self.eps, most=1e3 * LARGEST_VALUE)
        if self.min_samples is not None:
            checks.number("min_samples", self.min_samples)

    def fit(self, points: DaskPoints, random: RandomStream) -> FitResult:
        findings: dict[str, Any] = {"eps": self.eps, "min_samples": self.min_samples or 5}
        if self.eps is None:
            findings = self._estimated(points, random)
        eps, enough, survey = float(findings["eps"]), findings["min_samples"], points.survey
        wanted = block_count(survey.rows, 8 * survey.columns + 100)
        sample = first_in_order(points, min(100_000, 200 * wanted), random.of("regions")).rows
        regions = Regions.of(sample, 1.4 * len(sample) / wanted, 2 * eps)
        boxes = points.per_block(partial(_send_rows, regions, eps)).send(dict, regions.count)
        boxes = boxes.map(partial(_Box.of, regions, eps, enough)).kept("Clustering")
        halos = boxes.send(_Box.send_halo, regions.count)
        names, labels = boxes.reduce(_Box.links, "Joining", halos).numbered()
        homes = boxes.send(partial(_Box.send_home, starts=points.starts), len(points.starts))
        noted = points.noted(homes.map(partial(_marks, names, labels)))
        k = int(labels.max(initial=NOISE)) + 1
        model, cores = _stored(noted, k, eps, random.of("stored"))
        findings |= {"core_rows": cores}
        if len(model.sites) < cores:
            findings["note"] = (
                f"The labels are exact. For predict, the model keeps {len(model.sites):,} "
                f"of the {cores:,} core rows."
            )
        return FitResult(model.with_means(noted, k), 1, findings=findings, points=noted)

    def _estimated(self, points: DaskPoints, random: RandomStream) -> dict[str, Any]:
        """The more rows, the more neighbours it takes for chance clumps not to be clusters."""
        rows = points.survey.weighted_rows
        usual = float(Cover(draw(points, 1, random).distinct_rows()).weighed(points).mass[0]) / rows
        enough = self.min_samples or usual * max(5, round(rows ** (1 / 3) / 2))
        if (k := max(2, round(enough / usual))) > _MOST_NEIGHBOURS:
            raise InputError(
                f"Give eps too: it is estimated for up to {_MOST_NEIGHBOURS:,} neighbours."
            )
        curve = k_distances(points, k, random.of("curve"))
        found = {"eps": eps_for(curve, points.survey.columns), "min_samples": enough}
        return found | {"neighbours": k, "k_distances": np.percentile(curve, range(101)).tolist()}


class _Parcel(NamedTuple):
    """`ring` is 0 for a box's own row, 1 for one within eps of the box, and else 2."""

    rows: Array
    weights: Array
    positions: Array
    ring: Array


def _send_rows(regions: Regions, eps: float, block: Block) -> dict[int, _Parcel]:
    weights = block.weighted(np.ones(len(block.rows)))
    return {
        box: _Parcel(
            block.rows[at],
            weights[at],
            block.start + at,
            np.add(out >= 0, out > eps * _SLACK, dtype=np.int8),
        )
        for box, at, out in regions.route(block.rows, 2 * eps * _SLACK)
    }


class _Box(NamedTuple):
    """A box's own rows, with the piece of each (-1 for noise); and its halo's, by their owners."""

    positions: Array
    pieces: Array
    core: Array
    halo: dict[int, tuple[Array, Array]]

    @classmethod
    def of(cls, regions: Regions, eps: float, enough: float, parcels: list[_Parcel]) -> "_Box":
        if not parcels:
            return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool), {})
        rows, weights, positions, ring = map(np.concatenate, zip(*parcels, strict=True))
        core, own = dense_rows(rows, weights, ring < 2, eps * eps, enough * (1 - 1e-14)), ring == 0
        pieces, halo = np.full(len(rows), NOISE), {}
        if core.any():
            tree, others = Tree.of(rows[core]), own & ~core
            pieces[core] = named = positions[core][components(tree, eps * eps)]
            pieces[others] = np.append(named, NOISE)[
                nearest_rows(tree, rows[others], 1, eps * eps)[1][:, 0]
            ]
            guests = np.flatnonzero(core & ~own)
            for owner, at, out in regions.route(rows[guests], 0):
                halo[owner] = positions[guests[at[out < 0]]], pieces[guests[at[out < 0]]]
        return cls(positions[own], pieces[own], core[own], halo)

    def send_halo(self) -> dict[int, tuple[Array, Array]]:
        return self.halo

    def links(self, halos: list[tuple[Array, Array]]) -> "_Links":
        own = np.unique(self.pieces[self.core])
        pairs = [
            np.column_stack([self.pieces[np.searchsorted(self.positions, positions)], pieces])
            for positions, pieces in halos
        ]
        return _Links.of([np.column_stack([own, own]), *pairs])

    def send_home(self, starts: Array) -> dict[int, tuple[Array, ...]]:
        blocks = np.searchsorted(starts, self.positions, "right") - 1
        return {
            block: (
                (self.positions[at] - starts[block]).astype(np.uint32),
                self.pieces[at],
                self.core[at],
            )
            for block, at in by_group(blocks)
        }


@dataclass(frozen=True)
class _Links:
    """Pairs of pieces that share a core row. Every piece is paired with itself."""

    pairs: Array

    @classmethod
    def of(cls, parts: list[Array]) -> "_Links":
        pairs = np.unique(np.vstack(parts), axis=0)
        if len(pairs) > _MOST_LINKS:
            raise InputError(f"The clusters are in over {_MOST_LINKS:,} pieces. {_TOO_MANY}")
        return cls(pairs)

    def merge(self, other: "_Links") -> "_Links":
        return _Links.of([self.pairs, other.pairs])

    def numbered(self) -> tuple[Array, Array]:
        """The pieces, rising, and their clusters, in order of first core rows as scikit-learn's."""
        names, ends = np.unique(self.pairs, return_inverse=True)
        roots = list(range(len(names)))

        def root(piece: int) -> int:
            while roots[piece] != piece:
                roots[piece] = roots[roots[piece]]
                piece = roots[piece]
            return piece

        for pair in ends.reshape(-1, 2).tolist():
            low, high = sorted(map(root, pair))
            roots[high] = low
        firsts, labels = np.unique([root(n) for n in range(len(names))], return_inverse=True)
        require_few(len(firsts), _TOO_MANY)
        return names, labels


def _marks(names: Array, labels: Array, parcels: list[tuple[Array, ...]]) -> Marks:
    at, pieces, core = map(np.concatenate, zip(*parcels, strict=True))
    marks = np.empty(len(at), np.int32), np.empty(len(at), bool)
    marks[0][at], marks[1][at] = (
        np.append(NOISE, labels)[np.searchsorted(names, pieces, "right")],
        core,
    )
    return Marks(*marks)


def _stored(noted: DaskPoints, k: int, eps: float, random: RandomStream) -> tuple[Cores, int]:
    """The model, and the number of core rows. Small clusters keep all of theirs."""
    columns = noted.survey.columns
    if not k:
        return Cores(UNSET, np.empty((0, columns)), np.empty(0, int), np.empty(0)), 0
    sizes = noted.reduce(partial(_count_cores, k)).counts[1:]
    quota = max(1, quota_for(sizes, min(_STORED_ROWS, _STORED_VALUES // columns)))
    kept = noted.reduce(partial(_draw_cores, k, quota, random))
    kept = kept.at(np.argsort(kept.positions))
    reaches = eps * (sizes / quota).clip(1) ** (1 / columns)
    return Cores(UNSET, kept.columns["rows"].astype(np.float64), kept.labels, reaches), int(
        sizes.sum()
    )


def _count_cores(k: int, block: Block) -> Spread:
    labels = block.notes.labels[block.notes.core]
    return Spread.of(labels, np.zeros(len(labels)), None, k)


def _draw_cores(k: int, quota: int, random: RandomStream, block: Block) -> Strata:
    keys = np.where(block.notes.core, priorities(block, random, None), np.inf)
    positions, labels = block.start + np.arange(len(keys)), block.notes.labels.clip(0)
    return Strata.of(keys, positions, labels, k, quota, lambda at: {"rows": block.rows[at]})
