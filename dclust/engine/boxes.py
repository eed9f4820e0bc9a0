"""Bring rows together by where they lie, and send what is found there back to their blocks.

Space is cut into boxes of about equal load. Each box gets its own rows and a halo of those nearby,
so a question about a row's neighbours can be settled inside its box.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dclust.engine.blocks import Block
from dclust.engine.groups import Groups, by_group
from dclust.engine.points import Points
from dclust.engine.regions import Regions
from dclust.engine.sizing import block_count
from dclust.kernels.buffers import Array

_SLACK = 1 + 1e-9
"""So that rounding leaves no row out of a halo."""
_WORKING_BYTES = 100
"""For each row of a box, besides its values."""
_SAMPLED_PER_BOX = 200
_MOST_SAMPLED = 100_000
_OVERLOAD = 1.4
"""A box and its halo may have this many times an even share of the rows."""


@dataclass(frozen=True)
class Box:
    """The rows of a box and of its halo, in order of `positions`.

    `rings` is 0 for the box's own rows. For the others it is 1 within the first reach of the box,
    in every column; 2 within the second; and so on.
    """

    rows: Array
    weights: Array
    positions: Array
    rings: Array
    regions: Regions

    def by_owner(self, indices: Array) -> Iterator[tuple[int, Array]]:
        """Each box that owns some of the rows at `indices`, and which those are."""
        for owner, near, beyond in self.regions.route(self.rows[indices], 0):
            yield owner, indices[near[beyond < 0]]


class Found(NamedTuple):
    """What a box has found of its own rows: an entry of each column for each position."""

    positions: Array
    columns: Mapping[str, Array]


@dataclass(frozen=True)
class Boxes:
    """`reaches` rise, and the last is the width of the halo."""

    points: Points
    reaches: Sequence[float]
    regions: Regions

    @classmethod
    def cut(cls, points: Points, reaches: Sequence[float], draw: Callable[[int], Array]) -> "Boxes":
        """`draw` gives so many rows at random, on which the cuts are chosen."""
        wanted = block_count(points.survey.rows, 8 * points.survey.columns + _WORKING_BYTES)
        sample = draw(min(_MOST_SAMPLED, _SAMPLED_PER_BOX * wanted))
        regions = Regions.of(sample, _OVERLOAD * len(sample) / wanted, reaches[-1])
        return cls(points, reaches, regions)

    @property
    def count(self) -> int:
        return self.regions.count

    def map(self, function: Callable[[Box], Any]) -> Groups:
        """`function` of each box, which may have no rows."""
        parcels = self.points.per_block(partial(_parcels, self.regions, self.reaches))
        open_box = partial(_open, function, self.regions, self.points.survey.columns)
        return parcels.send(dict, self.count).map(open_box)

    def send_home(self, boxes: Groups, found: Callable[[Any], Found]) -> Groups:
        """For each block of the points, the columns that were `found` of its rows, in row order."""
        starts = self.points.starts
        return boxes.send(partial(_to_blocks, found, starts), len(starts)).map(_in_row_order)


class _Parcel(NamedTuple):
    rows: Array
    weights: Array
    positions: Array
    rings: Array


def _parcels(regions: Regions, reaches: Sequence[float], block: Block) -> dict[int, _Parcel]:
    weights = block.weighted(np.ones(len(block.rows)))
    parcels = {}
    for box, near, beyond in regions.route(block.rows, reaches[-1] * _SLACK):
        rings = (beyond >= 0).astype(np.int8)
        for reach in reaches[:-1]:
            rings += beyond > reach * _SLACK
        parcels[box] = _Parcel(block.rows[near], weights[near], block.start + near, rings)
    return parcels


def _open(
    function: Callable[[Box], Any], regions: Regions, columns: int, parcels: list[_Parcel]
) -> Any:
    if not parcels:
        parcels = [_Parcel(np.empty((0, columns)), np.empty(0), np.empty(0, int), np.empty(0, int))]
    rows, weights, positions, rings = map(np.concatenate, zip(*parcels, strict=True))
    return function(Box(rows, weights, positions, rings, regions))


def _to_blocks(found: Callable[[Any], Found], starts: Array, box: Any) -> dict[int, Found]:
    """The positions that are sent count from the start of their block."""
    positions, columns = found(box)
    parcels = {}
    for block, members in by_group(np.searchsorted(starts, positions, "right") - 1):
        offsets = (positions[members] - starts[block]).astype(np.uint32)
        parcels[block] = Found(offsets, {name: column[members] for name, column in columns.items()})
    return parcels


def _in_row_order(parcels: list[Found]) -> dict[str, Array]:
    offsets = np.concatenate([parcel.positions for parcel in parcels])
    ordered = {}
    for name in parcels[0].columns:
        arrived = np.concatenate([parcel.columns[name] for parcel in parcels])
        ordered[name] = np.empty_like(arrived)
        ordered[name][offsets] = arrived
    return ordered
