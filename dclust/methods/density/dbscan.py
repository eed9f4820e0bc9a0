"""DBSCAN (Ester, Kriegel, Sander and Xu 1996), exact on any split of the rows.

Space is cut into boxes. Each gets its own rows and those within 2 eps, which settles whether any
row within eps is core. So a box can join its core rows, and give its border rows their nearest,
by itself. A piece of a cluster is named by the position of its first row. The core rows of a box's
halo are then sent to their owners, who tell the driver which pieces are one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from typing import Annotated, NamedTuple

import numpy as np

from dclust.bounds import Positive
from dclust.engine.blocks import Block, Labels
from dclust.engine.boxes import Box, Boxes, Found
from dclust.engine.groups import Groups
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.density import components, dense_rows
from dclust.kernels.kdtree import Tree, nearest_rows
from dclust.kernels.random_stream import RandomStream
from dclust.methods.base import Length, Method
from dclust.methods.checks import are_labelled, require_few
from dclust.methods.connected import connected_parts
from dclust.methods.density.k_distances import as_curve, eps_for, k_distances
from dclust.methods.findings import Estimate, Finding, Note
from dclust.methods.models import NOISE, Model
from dclust.methods.result import FitResult
from dclust.methods.seeding.cover import Cover
from dclust.metrics.spread import Spread
from dclust.stats.row_sample import draw, first_in_order, priorities
from dclust.stats.strata import Strata, quota_for

NOISE_ROW, BORDER_ROW, CORE_ROW = range(3)
"""The codes in the detail `kind`."""

_KIND_NAMES = np.array(["noise", "border", "core"], object)
_STORED_ROWS = 200_000
_STORED_VALUES = 2**22
_DEFAULT_MIN_SAMPLES = 5
_MOST_NEIGHBOURS = 10_000
_MOST_LINKS = 2_000_000
_TOO_MANY = "Raise eps or min_samples."


@dataclass(frozen=True)
class Cores(Model, kind="cores"):
    """A new row joins the nearest of `sites`, which are core rows, if within its cluster's reach.

    That is eps, or more for a cluster whose core rows were too many to store them all.
    """

    sites: Array
    labels: Array
    reaches: Array

    @property
    def k(self) -> int:
        return len(self.reaches)

    def assign(self, rows: Array) -> Labels:
        if not len(self.sites):
            return Labels(np.full(len(rows), NOISE, np.int32))
        squared, found = nearest_rows(self._tree, rows, 1, self.reaches.max() ** 2)
        labels = np.append(self.labels, NOISE).astype(np.int32)[found[:, 0]]
        labels[squared[:, 0] > self.reaches[labels] ** 2] = NOISE
        return Labels(labels)

    def described(self, details: Mapping[str, Array]) -> Mapping[str, Array]:
        """Only the fit knows whether a row is core."""
        return {"kind": _KIND_NAMES[details["kind"]]} if details else {}

    def is_sound(self, columns: int) -> bool:
        return are_labelled(self.sites, self.labels, columns) and self.labels.max() < self.k

    @cached_property
    def _tree(self) -> Tree:
        return Tree.of(self.sites)


@dataclass(frozen=True)
class DbscanMethod(Method):
    """The fields are the parameters of `dclust.DBSCAN`."""

    has_uneven_clusters = True
    goes_by_density = True
    against_noise = "Lower min_samples, or widen the reach."

    eps: Length = None
    min_samples: Annotated[float | None, Positive()] = None

    def fit(self, points: Points, random: RandomStream) -> FitResult[Cores]:
        findings: list[Finding] = []
        eps = self.eps
        enough = self.min_samples or _DEFAULT_MIN_SAMPLES
        if eps is None:
            eps, enough, findings = self._estimated(points, random)

        k, labels = _cluster(points, float(eps), enough, random)
        model, cores = _stored(points.labelled(labels), k, float(eps), random.of("stored"))

        findings += [
            Estimate("eps", eps, shown=True),
            Estimate("min_samples", enough, shown=True),
            Estimate("core_rows", cores),
        ]
        if len(model.sites) < cores:
            kept = f"the model keeps {len(model.sites):,} of the {cores:,} core rows"
            findings.append(Note(f"The labels are exact. For predict, {kept}."))
        return FitResult(model, findings=findings, labels=labels)

    def _estimated(
        self, points: Points, random: RandomStream
    ) -> tuple[float, float, list[Finding]]:
        """eps, min_samples, and how they were found.

        The more rows, the more neighbours it takes for chance clumps not to be clusters.
        """
        rows = points.survey.weighted_rows
        total_weight = Cover(draw(points, 1, random).distinct_rows()).weighed(points).mass[0]
        usual_weight = float(total_weight) / rows
        enough = self.min_samples or usual_weight * max(5, round(rows ** (1 / 3) / 2))
        neighbours = max(2, round(enough / usual_weight))
        if neighbours > _MOST_NEIGHBOURS:
            raise InputError(
                f"Give eps too: it is estimated for up to {_MOST_NEIGHBOURS:,} neighbours."
            )
        distances = k_distances(points, neighbours, random.of("curve"))
        eps = eps_for(distances, points.survey.columns)
        findings = [Estimate("neighbours", neighbours), as_curve(distances, neighbours, eps)]
        return eps, enough, findings


def _cluster(points: Points, eps: float, enough: float, random: RandomStream) -> tuple[int, Groups]:
    """The number of clusters, and the labels of each block."""

    def sample(count: int) -> Array:
        return first_in_order(points, count, random.of("regions")).rows

    boxes = Boxes.cut(points, (eps, 2 * eps), sample)
    pieces = boxes.map(partial(_Pieces.of, eps, enough)).kept("Clustering")
    halos = pieces.send(attrgetter("halo"), boxes.count)
    names, clusters = pieces.reduce(_Pieces.links, "Joining", halos).numbered()
    labels = boxes.send_home(pieces, _Pieces.found).map(partial(_labels, names, clusters))
    return int(clusters.max(initial=NOISE)) + 1, labels.kept("Labelling")


class _Guests(NamedTuple):
    """Core rows of another box, and their pieces in this one."""

    positions: Array
    pieces: Array


@dataclass(frozen=True)
class _Pieces:
    """A box's own rows, with the piece of each (-1 for noise); and its halo's, by their owners."""

    positions: Array
    pieces: Array
    is_core: Array
    halo: dict[int, _Guests]

    @classmethod
    def of(cls, eps: float, enough: float, box: Box) -> "_Pieces":
        rows = box.rows
        positions = box.positions
        is_own = box.rings == 0
        is_core = np.zeros(0, bool)
        if len(rows):
            is_core = dense_rows(rows, box.weights, box.rings < 2, eps * eps, enough * (1 - 1e-14))

        pieces = np.full(len(rows), NOISE)
        halo = {}
        if is_core.any():
            tree = Tree.of(rows[is_core])
            names = positions[is_core][components(tree, eps * eps)]
            pieces[is_core] = names
            others = is_own & ~is_core
            _, nearest = nearest_rows(tree, rows[others], 1, eps * eps)
            pieces[others] = np.append(names, NOISE)[nearest[:, 0]]
            for owner, guests in box.by_owner(np.flatnonzero(is_core & ~is_own)):
                halo[owner] = _Guests(positions[guests], pieces[guests])
        return cls(
            positions=positions[is_own], pieces=pieces[is_own], is_core=is_core[is_own], halo=halo
        )

    def links(self, visits: list[_Guests]) -> "_Links":
        """Pair this box's pieces with those of others. `visits` are its rows, as they saw them."""
        own = np.unique(self.pieces[self.is_core])
        pairs = [np.column_stack([own, own])]
        for positions, pieces_there in visits:
            pieces_here = self.pieces[np.searchsorted(self.positions, positions)]
            pairs.append(np.column_stack([pieces_here, pieces_there]))
        return _Links.of(pairs)

    def found(self) -> Found:
        return Found(self.positions, {"piece": self.pieces, "is_core": self.is_core})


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
        count, clusters = connected_parts(len(names), ends.reshape(-1, 2))
        require_few(count, _TOO_MANY)
        return names, clusters


def _labels(names: Array, clusters: Array, found: Mapping[str, Array]) -> Labels:
    by_piece = np.append(NOISE, clusters).astype(np.int32)
    labels = by_piece[np.searchsorted(names, found["piece"], "right")]
    kinds = np.where(labels == NOISE, np.int8(NOISE_ROW), np.int8(BORDER_ROW))
    kinds[found["is_core"]] = CORE_ROW
    return Labels(labels, {"kind": kinds})


def _stored(labelled: Points, k: int, eps: float, random: RandomStream) -> tuple[Cores, int]:
    """The model, and the number of core rows. Small clusters keep all of theirs."""
    columns = labelled.survey.columns
    if not k:
        return Cores(np.empty((0, columns)), np.empty(0, int), np.empty(0)), 0
    sizes = labelled.reduce(partial(_count_cores, k)).counts[1:]
    quota = max(1, quota_for(sizes, min(_STORED_ROWS, _STORED_VALUES // columns)))
    kept = labelled.reduce(partial(_draw_cores, k, quota, random))
    kept = kept.at(np.argsort(kept.positions))
    reaches = eps * (sizes / quota).clip(1) ** (1 / columns)
    model = Cores(kept.columns["rows"].astype(np.float64), kept.labels, reaches)
    return model, int(sizes.sum())


def _is_core(block: Block) -> Array:
    return block.known_labels.details["kind"] == CORE_ROW


def _count_cores(k: int, block: Block) -> Spread:
    labels = block.known_labels.values[_is_core(block)]
    return Spread.of(labels, np.zeros(len(labels)), None, k)


def _draw_cores(k: int, quota: int, random: RandomStream, block: Block) -> Strata:
    keys = np.where(_is_core(block), priorities(block, random, None), np.inf)
    return Strata.of_block(block, keys, block.known_labels.values, k, quota)
