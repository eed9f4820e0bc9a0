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
    """`seconds` are what each row's next choice costs."""

    labels: Array
    squared: Array
    seconds: Array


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
    rows: Array, centers: Array, prices: Array, tile: Array, work: Array, out: Cheapest
) -> None:
    squared, best, second, own, label = work[0], work[1], work[2], work[3], work[4]
    for start in range(0, len(rows), _TILE):
        part = rows[start : start + _TILE]
        for at in range(len(part)):
            for column in range(rows.shape[1]):
                tile[column, at] = part[at, column]
        for at in range(_TILE):
            best[at] = second[at] = np.inf
        for center in range(len(centers)):
            _tile_distances(tile, centers[center], squared)
            price = prices[center]
            for at in range(_TILE):
                cost, least = squared[at] + price, best[at]
                is_best = cost < least
                second[at] = min(second[at], least if is_best else cost)
                best[at] = cost if is_best else least
                own[at] = squared[at] if is_best else own[at]
                label[at] = center if is_best else label[at]
        labels, costs, seconds = out.labels[start:], out.squared[start:], out.seconds[start:]
        for at in range(len(part)):
            labels[at] = np.int32(label[at])
            costs[at] = own[at]
            seconds[at] = second[at]


def cheapest(rows: Array, centers: Array, prices: Array) -> Cheapest:
    """Ties go to the lowest index."""
    out = Cheapest(np.empty(len(rows), np.int32), np.empty(len(rows)), np.empty(len(rows)))
    tile = aligned((rows.shape[1], _TILE), np.float64)
    work = aligned((5, _TILE), np.float64)
    tile.fill(0)
    work.fill(0)
    _scan(frozen(rows), frozen(centers, np.float64), frozen(prices, np.float64), tile, work, out)
    return out


@kernel
def _lower_bounds(seconds: Array, cheapest_price: float, shift: float, change: float) -> None:
    for row in range(len(seconds)):
        second = seconds[row]
        distance = np.sqrt(max(0.0, second - cheapest_price))
        seconds[row] = second - 2 * shift * distance + change - _ROUNDING * abs(second)


@kernel
def _find_doubts(
    labels: Array, squared: Array, seconds: Array, prices: Array, margin: float, due: Array
) -> int:
    count = 0
    for row in range(len(labels)):
        due[np.uint64(count)] = row
        count += not seconds[row] - (squared[row] + prices[np.uint32(labels[row])]) > margin
    return count


def in_doubt(
    labels: Array,
    squared: Array,
    seconds: Array,
    old_prices: Array,
    prices: Array,
    shift: float,
    margin: float,
) -> Array:
    """The rows that may now have another centre within `margin` of their own one's cost.

    No centre has moved farther than `shift`, and `squared` is up to date. `seconds` are lowered in
    place: a centre at the distance d is now at d - shift or more, and so at most 2 d shift cheaper.
    """
    scale = float(np.abs([old_prices, prices]).max())
    change = float((prices - old_prices).min()) - _ROUNDING * scale
    _lower_bounds(seconds, float(old_prices.min()), shift, change)
    due = np.empty(len(labels) + 1, np.int64)
    return due[: _find_doubts(labels, squared, seconds, frozen(prices), float(margin), due)]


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
