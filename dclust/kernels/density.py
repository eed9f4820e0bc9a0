"""Questions of a k-d tree: which rows are core, which are connected, and what a ball holds.

None lists a row's neighbours, and all skip whole boxes, so a dense spot takes linear time.
"""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel, subroutine
from dclust.kernels.distances import squared_distance
from dclust.kernels.kdtree import STACK, Tree, to_box


@subroutine
def _within(tree: Tree, node: int, rows: Array, row: int, limit: float) -> bool:
    """Whether the node's whole box is within reach of the row."""
    total = 0.0
    for column in range(tree.rows.shape[1]):
        x = rows[row, column]
        apart = max(x - tree.lows[node, column], tree.highs[node, column] - x)
        total += apart * apart
    return total <= limit


@kernel
def _mark_dense(
    tree: Tree, weights: Array, limit: float, enough: float, mass: Array, stack: Array, dense: Array
) -> None:
    inner, rows = len(tree.starts) // 2, tree.rows
    for node in range(len(mass) - 1, -1, -1):
        mass[node] = mass[2 * node + 1] + mass[2 * node + 2] if node < inner else 0.0
        for row in range(tree.starts[node], 0 if node < inner else tree.stops[node]):
            mass[node] += weights[row]
    for leaf in range(inner, len(mass)):
        for row in range(tree.starts[leaf], tree.stops[leaf]):
            # From its own leaf outwards, since most core rows are settled close by.
            total, covered, stack[0], height = 0.0, leaf, leaf, 1
            while dense[row] and total < enough and (height > 0 or covered > 0):
                if height == 0:
                    stack[0], height = covered + 1 if covered % 2 else covered - 1, 1
                    covered = (covered - 1) // 2
                height -= 1
                node = stack[height]
                if to_box(tree, node, rows, row) > limit:
                    continue
                if _within(tree, node, rows, row, limit):
                    total += mass[node]
                elif node < inner:
                    stack[height], stack[height + 1] = 2 * node + 1, 2 * node + 2
                    height += 2
                else:
                    for other in range(tree.starts[node], tree.stops[node]):
                        total += weights[other] * (
                            squared_distance(rows, row, rows, other) <= limit
                        )
            dense[row] &= total >= enough


def dense_rows(rows: Array, weights: Array, asked: Array, limit: float, enough: float) -> Array:
    """Which of the `asked` rows have `enough` weight within a squared distance of `limit`."""
    tree, found = Tree.of(rows), np.empty(len(rows), bool)
    dense, work = asked[tree.order], (np.empty(len(tree.starts)), np.empty(STACK, np.int64))
    _mark_dense(tree, frozen(weights[tree.order], np.float64), limit, float(enough), *work, dense)
    found[tree.order] = dense
    return found


@subroutine
def _root(parents: Array, row: int) -> int:
    while parents[row] != row:
        parents[row] = parents[parents[row]]
        row = parents[row]
    return row


@subroutine
def _between_boxes(tree: Tree, a: int, b: int) -> float:
    total = 0.0
    for column in range(tree.rows.shape[1]):
        lows, highs = tree.lows, tree.highs
        apart = max(lows[a, column] - highs[b, column], lows[b, column] - highs[a, column], 0.0)
        total += apart * apart
    return total


@subroutine
def _link_leaves(tree: Tree, a: int, b: int, limit: float, parents: Array, whole: Array) -> None:
    for row in range(tree.starts[a], tree.stops[a]):
        if to_box(tree, b, tree.rows, row) > limit:
            continue
        for other in range(row + 1 if a == b else tree.starts[b], tree.stops[b]):
            if squared_distance(tree.rows, row, tree.rows, other) <= limit:
                first, second = _root(parents, row), _root(parents, other)
                parents[max(first, second)] = min(first, second)
                if whole[b]:
                    break


@kernel
def _connect(tree: Tree, limit: float, parents: Array, whole: Array, stack: Array) -> None:
    """Joins each node's two halves, from the leaves up. A `whole` node is one component."""
    inner, starts = len(tree.starts) // 2, tree.starts
    for node in range(len(whole) - 1, -1, -1):
        left, right = (2 * node + 1, 2 * node + 2) if node < inner else (node, node)
        stack[0, 0], stack[0, 1], height = left, right, 1
        while height:
            height -= 1
            a, b = stack[height, 0], stack[height, 1]
            if whole[a] and whole[b] and _root(parents, starts[a]) == _root(parents, starts[b]):
                continue
            if _between_boxes(tree, a, b) > limit:
                continue
            if min(a, b) >= inner:
                _link_leaves(tree, a, b, limit, parents, whole)
                continue
            larger, other = min(a, b), max(a, b)
            for child in range(2 * larger + 1, 2 * larger + 3):
                stack[height, 0], stack[height, 1] = child, other
                height += 1
        joined, root = node >= inner or (whole[left] and whole[right]), _root(parents, starts[node])
        for row in range(starts[right], starts[right] + 1 if node < inner else tree.stops[node]):
            joined &= _root(parents, row) == root
        whole[node] = joined
    for row in range(len(parents)):
        parents[row] = _root(parents, row)


def components(tree: Tree, limit: float) -> Array:
    """For each row of the input, the first that it reaches in steps of up to `limit`, squared."""
    roots, found = np.arange(len(tree.rows)), np.empty(len(tree.rows), np.int64)
    _connect(tree, limit, roots, np.zeros(len(tree.starts), bool), np.empty((STACK, 2), np.int64))
    firsts = np.full(len(roots), len(roots))
    np.minimum.at(firsts, roots, tree.order)
    found[tree.order] = firsts[roots]
    return found


@kernel
def _add_balls(
    tree: Tree, terms: Array, totals: Array, centers: Array, limit: float, stack: Array, out: Array
) -> None:
    for center in range(len(centers)):
        stack[0], height = 0, 1
        while height:
            height -= 1
            node = stack[height]
            if to_box(tree, node, centers, center) > limit:
                continue
            if _within(tree, node, centers, center, limit):
                for term in range(terms.shape[1]):
                    out[center, term] += totals[node, term]
            elif node < len(totals) // 2:
                stack[height], stack[height + 1] = 2 * node + 1, 2 * node + 2
                height += 2
            else:
                for row in range(tree.starts[node], tree.stops[node]):
                    inside = squared_distance(centers, center, tree.rows, row) <= limit
                    for term in range(terms.shape[1]):
                        out[center, term] += inside * terms[row, term]


class Balls:
    """Sums of `terms`, a line for each row, over the rows near a point."""

    def __init__(self, rows: Array, terms: Array) -> None:
        self._tree = tree = Tree.of(rows)
        self._terms = terms[tree.order]
        levels = [np.add.reduceat(self._terms, tree.starts[len(tree.starts) // 2 :])]
        while len(levels[0]) > 1:
            levels.insert(0, levels[0][::2] + levels[0][1::2])
        self._totals = np.vstack(levels)

    def sums(self, centers: Array, limit: float) -> Array:
        """Within a squared distance of `limit`."""
        out, stack = np.zeros((len(centers), self._terms.shape[1])), np.empty(STACK, np.int64)
        _add_balls(self._tree, self._terms, self._totals, frozen(centers), limit, stack, out)
        return out
