"""Centres packed for the float32 screen, with the bound on its error."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.tiles import PANEL_WIDTH
from dclust.kernels.vectors import float_bits, float_of_bits

_FLOAT32_REACH = 1e38
_LEAST_GROUPS = 3
"""Two save less than it takes to renew them one by one."""
_MOST_GROUPS = 64
"""A row's groups are the bits of one word."""


class Grouping(NamedTuple):
    """Place p holds centre `order[p]`, and each run of `span` places is a group."""

    order: Array
    span: int

    @classmethod
    def in_order(cls, k: int) -> "Grouping":
        """For a single scan, where groups only narrow down the settling of near-ties."""
        return cls(np.arange(k, dtype=np.uint32), 128)

    @classmethod
    def by_nearness(cls, centers: Array) -> "Grouping":
        """Groups of nearby centres, each with a bound of its own (Yinyang; Ding et al. 2015).

        A bound costs 4 bytes a row and a test every pass, so it must stand for two
        thousand multiply-adds, and all of a row's bounds for a quarter of its size at most.
        The grouping changes speed and never a result, so it may use BLAS.
        """
        k, columns = centers.shape
        groups = min(k // max(16, 2048 // columns), columns // 4, _MOST_GROUPS)
        if groups < _LEAST_GROUPS:
            groups = 1
        span = PANEL_WIDTH * math.ceil(k / groups / PANEL_WIDTH)
        return cls(_bisected(centers, np.arange(k, dtype=np.uint32), span), span)


def _bisected(centers: Array, members: Array, span: int) -> Array:
    """`members`, halved again and again across their principal axis."""
    groups = math.ceil(len(members) / span)
    if groups == 1:
        return members
    spread = centers[members] - centers[members].mean(axis=0)
    spread /= np.abs(spread).max() or 1.0
    along = spread[:, spread.var(axis=0).argmax()]
    for _ in range(6):
        along = np.einsum("ij,j", spread, np.einsum("i,ij", along, spread))
    ranked = members[np.argsort(along)]
    cut = span * (groups // 2)
    return np.concatenate([_bisected(centers, part, span) for part in np.split(ranked, [cut])])


class Frame(NamedTuple):
    """The units in which rows and centres are float32: less `origin`, and times `scale`.

    With x and c in these units, a score s differs from the true squared distance D by
    at most slack * (|x|² + D). Rounding the inputs and summing d terms costs
    (d + 16) * 2^-24 * (|x| + |c|)², and |c| <= |x| + sqrt(D) makes the square at most
    5 * (|x|² + D). So one far centre does not blunt the bound for the others.
    """

    origin: Array
    scale: float
    slack: float

    @classmethod
    def around(cls, centers: Array, dtype: DTypeLike) -> "Frame":
        """For float64 centres, and rows of `dtype`."""
        k, columns = centers.shape
        # Precision is best near the origin, so it goes among the bulk of the centres.
        few = np.sort(centers[:: -(-k // 31)], axis=0)
        origin = few[len(few) // 2]
        narrow = np.dtype(dtype) == np.float32
        if narrow:
            origin = origin.clip(-_FLOAT32_REACH, _FLOAT32_REACH)
            origin = origin.astype(np.float32).astype(np.float64)

        # The farthest centre lands between 2^24 and 2^40: no score overflows, and small ones keep
        # their digits. The steps are coarse because bounds do not outlive a change of scale.
        reach = _reach(centers, origin) or float(np.abs(origin).max())
        scale = 2.0 ** min(96, 32 - 16 * round(math.frexp(reach)[1] / 16))
        usable = not narrow or reach < _FLOAT32_REACH
        slack = 5 * (columns + 16) * 2.0**-24
        return cls(origin, scale, slack if usable and slack <= 0.25 else math.inf)


class Panel(NamedTuple):
    """Centres in the units of a `Frame`, in float32."""

    centers: Array
    order: Array
    places: Array
    span: int
    origin: Array
    scale: float
    slack: np.float32
    centred: Array
    factors: Array
    biases: Array

    @property
    def groups(self) -> int:
        return -(-len(self.centers) // self.span)


@kernel
def _reach(centers: Array, origin: Array) -> float:
    reach = 0  # as bits, which keep their order and can be compared many at a time
    for center in range(len(centers)):
        for column in range(len(origin)):
            reach = max(reach, float_bits(abs(centers[center, column] - origin[column])))
    return float_of_bits(reach)


@kernel
def _fill(
    centers: Array, order: Array, origin: Array, scale: float, centred: Array, factors: Array,
    biases: Array,
) -> None:  # fmt: skip
    for place in range(len(order)):
        center = order[place]
        norm = 0.0
        for column in range(len(origin)):
            value = np.float32((centers[center, column] - origin[column]) * scale)
            centred[center, column] = value
            factors[place // PANEL_WIDTH, column, place % PANEL_WIDTH] = -2 * value
            norm += np.float64(value) * value
        biases[place] = norm


def pack(centers: Array, dtype: DTypeLike, grouping: Grouping | None = None) -> Panel:
    """Prepare `centers` for rows of `dtype`."""
    centers = frozen(centers, np.float64)
    k, columns = centers.shape
    order, span = grouping or Grouping.in_order(k)
    origin, scale, slack = Frame.around(centers, dtype)

    blocks = -(-k // PANEL_WIDTH)
    centred = np.empty((k, columns), np.float32)
    factors = np.zeros((blocks, columns, PANEL_WIDTH), np.float32)
    biases = np.full(blocks * PANEL_WIDTH, np.inf, np.float32)
    _fill(centers, order, origin, scale, centred, factors, biases)
    places = np.empty(k, np.uint32)
    places[order] = np.arange(k)
    return Panel(
        centers=centers,
        order=order,
        places=places,
        span=span,
        origin=origin.astype(dtype),
        scale=scale,
        slack=np.float32(slack),
        centred=centred,
        factors=factors,
        biases=biases,
    )
