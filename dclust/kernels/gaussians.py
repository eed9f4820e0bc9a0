"""The two steps of EM, on a few rows laid out as columns. A diagonal matrix is a single row."""

import numpy as np

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import soft_kernel

_TILE = 128


@soft_kernel
def _mahalanobis(rows: Array, means: Array, factors: Array, work: Array, out: Array) -> None:
    columns, diagonal = rows.shape[1], factors.shape[1] < rows.shape[1]
    tile, apart, along = work[0], work[1], work[2, 0]
    for start in range(0, len(rows), _TILE):
        size = min(_TILE, len(rows) - start)
        for i in range(size):
            for column in range(columns):
                tile[column, i] = rows[start + i, column]
        for component in range(len(means)):
            total, factor = out[component, start:], factors[component]
            for j in range(columns):
                mean, own = means[component, j], factor[0 if diagonal else j, j]
                for i in range(_TILE):
                    apart[j, i] = tile[j, i] - mean
                    along[i] = own * apart[j, i]
                for earlier in range(0 if diagonal else j):
                    share = factor[j, earlier]
                    for i in range(_TILE):
                        along[i] += share * apart[earlier, i]
                for i in range(size):
                    total[i] += along[i] * along[i]


def mahalanobis(rows: Array, means: Array, factors: Array) -> Array:
    """Components by rows: |F (x - mean)|², for lower triangular F."""
    out, work = np.zeros((len(means), len(rows))), np.zeros((3, rows.shape[1], _TILE))
    _mahalanobis(frozen(rows), frozen(means), frozen(factors), work, out)
    return out


@soft_kernel
def _add_scatter(
    rows: Array, shares: Array, means: Array, work: Array, sums: Array, products: Array
) -> None:
    columns, diagonal = rows.shape[1], products.shape[1] < rows.shape[1]
    tile, apart, weighted = work[0], work[1], work[2, 0]
    for start in range(0, len(rows), _TILE):
        size = min(_TILE, len(rows) - start)
        for i in range(size):
            for column in range(columns):
                tile[column, i] = rows[start + i, column]
        for i in range(_TILE):
            weighted[i] = 0.0
        for component in range(len(means)):
            share = shares[component, start:]
            for j in range(columns):
                mean, total = means[component, j], 0.0
                for i in range(_TILE):
                    apart[j, i] = tile[j, i] - mean
                for i in range(size):
                    weighted[i] = share[i] * apart[j, i]
                    total += weighted[i]
                sums[component, j] += total
                for other in range(j if diagonal else 0, j + 1):
                    total = 0.0
                    for i in range(_TILE):
                        total += weighted[i] * apart[other, i]
                    products[component, 0 if diagonal else j, other] += total


def add_scatter(rows: Array, shares: Array, means: Array, sums: Array, products: Array) -> None:
    """Add each component's share of x - mean, and of the lower half of its outer product."""
    work = np.zeros((3, rows.shape[1], _TILE))
    _add_scatter(frozen(rows), frozen(shares), frozen(means), work, sums, products)
