"""Each row's cheapest centre, where a centre costs its squared distance plus its price."""

from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array, aligned, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.random_stream import scrambled
from dclust.kernels.vectors import float_bits

_TILE = 128
_ROUNDING = 1e-10


class Cheapest(NamedTuple):
    """`rivals` are the least that another centre would cost each row, at the rival prices."""

    labels: Array
    squared: Array
    rivals: Array


@subroutine
def _tile_distances(tile: Array, center: Array, squared: Array) -> None:
    """Rows side by side, so that each sum is in column order, as `squared_distance` has it."""
    for at in range(_TILE):
        squared[at] = 0.0
    for column in range(0, len(center) - 1, 2):
        first, second = center[column], center[column + 1]
        for at in range(_TILE):
            one, other = tile[column, at] - first, tile[column + 1, at] - second
            squared[at] = (squared[at] + one * one) + other * other
    if len(center) % 2:
        column = len(center) - 1
        last = center[column]
        for at in range(_TILE):
            apart = tile[column, at] - last
            squared[at] += apart * apart


@kernel
def _scan(
    rows: Array,
    centers: Array,
    prices: Array,
    rival_prices: Array,
    tile: Array,
    work: Array,
    out: Cheapest,
) -> None:
    squared, own, label = work[0], work[1], work[2]
    best, best_as_rival, rival = work[3], work[4], work[5]
    for start in range(0, len(rows), _TILE):
        part = rows[start : start + _TILE]
        for at in range(len(part)):
            for column in range(rows.shape[1]):
                tile[column, at] = part[at, column]
        for at in range(_TILE):
            best[at] = best_as_rival[at] = rival[at] = np.inf
        for center in range(len(centers)):
            _tile_distances(tile, centers[center], squared)
            price, rival_price = prices[center], rival_prices[center]
            for at in range(_TILE):
                cost, as_rival = squared[at] + price, squared[at] + rival_price
                is_best = cost < best[at]
                rival[at] = min(rival[at], best_as_rival[at] if is_best else as_rival)
                best[at] = cost if is_best else best[at]
                best_as_rival[at] = as_rival if is_best else best_as_rival[at]
                own[at] = squared[at] if is_best else own[at]
                label[at] = center if is_best else label[at]
        labels, costs, rivals = out.labels[start:], out.squared[start:], out.rivals[start:]
        for at in range(len(part)):
            labels[at] = np.int32(label[at])
            costs[at] = own[at]
            rivals[at] = rival[at]


def cheapest(
    rows: Array, centers: Array, prices: Array, rival_prices: Array | None = None
) -> Cheapest:
    """Ties go to the lowest index."""
    out = Cheapest(np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows)))
    tile = aligned((rows.shape[1], _TILE), np.float64)
    work = aligned((6, _TILE), np.float64)
    tile.fill(0)
    work.fill(0)
    given = centers, prices, prices if rival_prices is None else rival_prices
    centers, prices, rival_prices = (frozen(each, np.float64) for each in given)
    _scan(frozen(rows), centers, prices, rival_prices, tile, work, out)
    return out


@kernel
def _lower_bounds(rivals: Array, lowest_price: float, shift: float, change: float) -> None:
    for row in range(len(rivals)):
        cost = rivals[row]
        distance = np.sqrt(max(0.0, cost - lowest_price))
        rivals[row] = cost - 2 * shift * distance + change - _ROUNDING * abs(cost)


def lower_bounds(rivals: Array, old_prices: Array, prices: Array, shift: float) -> None:
    """Keep `rivals` as lower bounds, in place, when no centre moves farther than `shift`.

    A centre at the distance d is then at d - shift or more, and so at most 2 d shift cheaper.
    """
    scale = float(np.abs([old_prices, prices]).max())
    change = float((prices - old_prices).min()) - _ROUNDING * scale
    _lower_bounds(rivals, float(old_prices.min()), shift, change)


@kernel
def _find_contested(labels: Array, squared: Array, rivals: Array, prices: Array, out: Array) -> int:
    count = 0
    for row in range(len(labels)):
        out[np.uint64(count)] = row
        count += not rivals[row] > squared[row] + prices[np.uint32(labels[row])]
    return count


def contested(found: tuple[Array, Array, Array], prices: Array) -> Array:
    """The rows of a `Cheapest` whose rival is no dearer than their own centre at these prices."""
    out = np.empty(len(found[0]) + 1, np.int64)
    return out[: _find_contested(*found, frozen(prices), out)].copy()


@kernel
def _hash_rows(rows: Array, chosen: Array, out: Array) -> None:
    for at in range(len(chosen)):
        mixed = np.uint64(0x9E3779B97F4A7C15)
        for column in range(rows.shape[1]):
            value = np.float64(rows[chosen[at], column]) + 0.0
            mixed = scrambled(mixed ^ np.uint64(float_bits(value))) + np.uint64(column + 1)
        out[at] = mixed


def row_hashes(rows: Array, chosen: Array) -> Array:
    """64 bits for each of the `chosen` rows, which equal rows share."""
    out = np.empty(len(chosen), np.uint64)
    _hash_rows(frozen(rows), frozen(chosen, np.int64), out)
    return out
