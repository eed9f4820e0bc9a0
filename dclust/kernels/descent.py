"""Send rows down a binary tree, at each node to the nearer of two points."""

import numpy as np

from dclust.kernels import sparse_distances
from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.sparse_rows import SparseRows, is_sparse


@kernel
def _descend(rows: Array, children: Array, routers: Array, nodes: Array, squared: Array) -> None:
    for row in range(len(rows)):
        node = nodes[row]
        while children[node]:
            left = children[node]
            to_left = to_right = 0.0
            for column in range(rows.shape[1]):
                x = np.float64(rows[row, column])
                to_left += (x - routers[left, column]) * (x - routers[left, column])
                to_right += (x - routers[left + 1, column]) * (x - routers[left + 1, column])
            node = np.uint32(left + (to_right < to_left))
            squared[row] = min(to_left, to_right)
        nodes[row] = node


def descend(
    rows: Array, children: Array, routers: Array, start: Array | None
) -> tuple[Array, Array]:
    """Each row's leaf, and its squared distance to that leaf's router (0 if it started there).

    A node's children are `children[node]` and the next; a leaf has 0.
    """
    nodes = np.zeros(len(rows), np.uint32) if start is None else start.copy()
    squared = np.zeros(len(rows))
    children = frozen(children, np.uint32)
    if is_sparse(rows, routers):
        sparse_distances.descend(
            SparseRows.of(rows), children, SparseRows.of(routers), nodes, squared
        )
    else:
        _descend(frozen(rows), children, frozen(routers), nodes, squared)
    return nodes, squared
