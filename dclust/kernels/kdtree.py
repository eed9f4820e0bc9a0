"""A k-d tree, and the nearest rows in it.

SciPy's lists every neighbour, which a dense spot makes quadratic, and settles ties as its layout
has it. Here a bound on a box is summed as a distance is, so rounding never prunes a true neighbour.
"""

from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.distances import squared_distance

_LEAF_ROWS = 16
STACK = 256


class Tree(NamedTuple):
    """Node n has children 2n + 1 and 2n + 2, and holds rows[starts[n]:stops[n]].

    `order` has each row's index in the input, and `firsts` the least of those in each node.
    """

    rows: Array
    order: Array
    starts: Array
    stops: Array
    firsts: Array
    lows: Array
    highs: Array

    @classmethod
    def of(cls, rows: Array) -> "Tree":
        """Of one row or more."""
        nodes = (2 << (max(1, len(rows) - 1) // _LEAF_ROWS).bit_length()) - 1
        boxes = np.empty((2, nodes, rows.shape[1]))
        spans = np.empty((3, nodes), np.int64)
        tree = cls(np.array(rows, np.float64, order="C"), np.arange(len(rows)), *spans, *boxes)
        _build(tree)
        return tree


@subroutine
def _select(tree: Tree, column: int, low: int, high: int, rank: int) -> None:
    """Hoare's selection, which splits runs of equal values evenly."""
    rows, order = tree.rows, tree.order
    while low < high:
        a, b, c = rows[low, column], rows[rank, column], rows[high, column]
        pivot, i, j = max(min(a, b), min(max(a, b), c)), low, high
        while i <= j:
            while rows[i, column] < pivot:
                i += 1
            while rows[j, column] > pivot:
                j -= 1
            if i <= j:
                for other in range(rows.shape[1]):
                    rows[i, other], rows[j, other] = rows[j, other], rows[i, other]
                order[i], order[j] = order[j], order[i]
                i, j = i + 1, j - 1
        low, high = (i if j < rank else low), (j if rank < i else high)


@kernel
def _build(tree: Tree) -> None:
    rows, inner = tree.rows, len(tree.starts) // 2
    tree.starts[0], tree.stops[0] = 0, len(rows)
    for node in range(inner):
        start, stop, widest, width = tree.starts[node], tree.stops[node], 0, -1.0
        for column in range(rows.shape[1]):
            low = high = rows[start, column]
            for row in range(start, stop, 1 + (stop - start) // 32):  # a guess will do
                low, high = min(low, rows[row, column]), max(high, rows[row, column])
            if high - low > width:
                widest, width = column, high - low
        middle = (start + stop) // 2
        _select(tree, widest, start, stop - 1, middle)
        tree.starts[2 * node + 1], tree.stops[2 * node + 1] = start, middle
        tree.starts[2 * node + 2], tree.stops[2 * node + 2] = middle, stop
    for node in range(len(tree.starts) - 1, -1, -1):
        left, start, stop = 2 * node + 1, tree.starts[node], tree.stops[node]
        for column in range(rows.shape[1]):
            low = high = rows[start, column]
            if node < inner:
                low = min(tree.lows[left, column], tree.lows[left + 1, column])
                high = max(tree.highs[left, column], tree.highs[left + 1, column])
            for row in range(start, start if node < inner else stop):
                low, high = min(low, rows[row, column]), max(high, rows[row, column])
            tree.lows[node, column], tree.highs[node, column] = low, high
        first = min(tree.firsts[left], tree.firsts[left + 1]) if node < inner else tree.order[start]
        for row in range(start, start if node < inner else stop):
            first = min(first, tree.order[row])
        tree.firsts[node] = first


@subroutine
def to_box(tree: Tree, node: int, rows: Array, row: int) -> float:
    """The least squared distance from a row to any in the node."""
    total = 0.0
    for column in range(rows.shape[1]):
        x = rows[row, column]
        apart = max(tree.lows[node, column] - x, x - tree.highs[node, column], 0.0)
        total += apart * apart
    return total


@subroutine
def _before(distance: float, index: int, other_distance: float, other_index: int) -> bool:
    return distance < other_distance or (distance == other_distance and index < other_index)


@kernel
def _nearest(tree: Tree, queries: Array, stack: Array, squared: Array, found: Array) -> None:
    inner, last = len(tree.starts) // 2, squared.shape[1] - 1
    for query in range(len(queries)):
        best, who = squared[query], found[query]
        stack[0], height = 0, 1
        while height:
            height -= 1
            node = stack[height]
            if not _before(
                to_box(tree, node, queries, query), tree.firsts[node], best[last], who[last]
            ):
                continue
            if node < inner:
                left = 2 * node + 1
                to_left, to_right = (
                    to_box(tree, left, queries, query),
                    to_box(tree, left + 1, queries, query),
                )
                left_first = _before(to_left, tree.firsts[left], to_right, tree.firsts[left + 1])
                stack[height], stack[height + 1] = left + left_first, left + 1 - left_first
                height += 2
                continue
            for row in range(tree.starts[node], tree.stops[node]):
                distance, index, slot = (
                    squared_distance(queries, query, tree.rows, row),
                    tree.order[row],
                    last,
                )
                if _before(distance, index, best[last], who[last]):
                    while slot > 0 and _before(distance, index, best[slot - 1], who[slot - 1]):
                        best[slot], who[slot] = best[slot - 1], who[slot - 1]
                        slot -= 1
                    best[slot], who[slot] = distance, index


def nearest_rows(
    tree: Tree, queries: Array, count: int, limit: float = np.inf
) -> tuple[Array, Array]:
    """Queries by `count`: squared distances up to `limit`, and indices, the lowest in a tie.

    Where there are too few such rows, the index is the number of rows.
    """
    squared, found = (
        np.full((len(queries), count), limit),
        np.full((len(queries), count), len(tree.rows)),
    )
    _nearest(tree, frozen(queries, np.float64), np.empty(STACK, np.int64), squared, found)
    return squared, found
