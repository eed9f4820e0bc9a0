"""The connected parts of a graph."""

import numpy as np

from dclust.kernels.buffers import Array


def connected_parts(nodes: int, pairs: Array) -> tuple[int, Array]:
    """How many there are, and each node's, numbered in the order of their first nodes."""
    if (pairs[:, 0] == pairs[:, 1]).all():  # which spares a small job the import
        return nodes, np.arange(nodes, dtype=np.int32)
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), bool), pairs.T), shape=(nodes, nodes))
    count, parts = connected_components(graph, directed=False)
    return count, parts
