"""Merge rows in memory, the closest pair first. A merge is SciPy's: two numbers and a height."""

import math

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.distances import Targets
from dclust.methods.findings import Dendrogram, Leaf, Merge

LINKAGES = ("ward", "single", "complete", "average", "centroid")
MOST_ROWS = 10_000
"""Their distances take 800 MB."""
_ON_SQUARES = ("ward", "centroid")
"""The linkages that update squared distances."""
_MOST_DRAWN = 40


def linked(rows: Array, weights: Array | None, linkage: str) -> Array:
    """The merges, in the order made. Weights count as repeated rows, which SciPy cannot do."""
    if weights is None and len(rows) > 1:
        from scipy.cluster import hierarchy
        from scipy.spatial.distance import pdist

        return np.asarray(hierarchy.linkage(pdist(rows), linkage)[:, :3])
    mass = np.ones(len(rows)) if weights is None else weights.astype(np.float64)
    # Ward's update multiplies a squared distance by two weights, which could overflow.
    # A power of four scales them without rounding, even under the root.
    unit = 4.0 ** (math.frexp(mass.max())[1] // 2)
    mass /= unit
    merges = _merge_all(_distances(rows, mass, linkage), mass, linkage)
    if linkage in _ON_SQUARES:
        merges[:, 2] = np.sqrt(merges[:, 2])
    if linkage == "ward":
        merges[:, 2] *= math.sqrt(unit)
    return merges


def _distances(rows: Array, mass: Array, linkage: str) -> Array:
    """Between all rows, as the linkage updates them. A row is infinitely far from itself."""
    apart = Targets(rows).squared_distances(rows)
    for row, line in enumerate(apart):
        if linkage == "ward":
            line *= 2 * (mass[row] * mass) / (mass[row] + mass)
        if linkage not in _ON_SQUARES:
            line[:] = np.sqrt(line)
        line[row] = np.inf
    return apart


def _merge_all(apart: Array, mass: Array, linkage: str) -> Array:
    """Merge the closest pair until one cluster is left. It overwrites `apart` and `mass`."""
    rows = len(mass)
    numbers = np.arange(rows)
    partners = np.array([line.argmin() for line in apart])
    least = apart[numbers, partners]
    merges = np.empty((rows - 1, 3))
    for step in range(len(merges)):
        # `least` is a lower bound, and is made good only for a row that comes up (Müllner 2011).
        a = least.argmin()
        while apart[a, partners[a]] != least[a]:
            partners[a] = apart[a].argmin()
            least[a] = apart[a, partners[a]]
            a = least.argmin()
        b = partners[a]
        merges[step] = *sorted(numbers[[a, b]]), least[a]

        # The pair goes on as a, and b is put out of reach.
        new = _updated(linkage, apart[a], apart[b], least[a], mass[a], mass[b], mass)
        new[[a, b]] = np.inf
        apart[a] = apart[:, a] = new
        apart[b] = apart[:, b] = np.inf
        least[b] = np.inf
        mass[a] += mass[b]
        numbers[a] = rows + step

        partners[new < least] = a
        least = np.minimum(least, new)
        partners[a] = new.argmin()
        least[a] = new.min()
    return merges


def _updated(
    linkage: str, to_a: Array, to_b: Array, between: float, a: float, b: float, mass: Array
) -> Array:
    """Lance and Williams' distances to the merged pair, whose weights are `a` and `b`."""
    if linkage == "single":
        return np.minimum(to_a, to_b)
    if linkage == "complete":
        return np.maximum(to_a, to_b)
    if linkage == "ward":
        return ((a + mass) * to_a + (b + mass) * to_b - mass * between) / (a + b + mass)
    mean = (a * to_a + b * to_b) / (a + b)
    if linkage == "average":
        return mean
    return (mean - a * b * between / (a + b) ** 2).clip(0)


def up_to(merges: Array, height: float) -> Array:
    """The merges that, like all under them, are no higher. Centroid heights may fall again."""
    rows = len(merges) + 1
    made = np.ones(2 * rows - 1, bool)
    for step, (a, b, own) in enumerate(merges):
        made[rows + step] = own <= height and made[int(a)] and made[int(b)]
    return made[rows:]


def cut(merges: Array, made: Array) -> Array:
    """Each row's cluster once the `made` merges are, numbered in order of first rows."""
    rows = len(merges) + 1
    tops = np.arange(2 * rows - 1)
    for step in np.flatnonzero(made)[::-1]:
        tops[merges[step, :2].astype(int)] = tops[rows + step]
    _, firsts, labels = np.unique(tops[:rows], return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[labels]


def dendrogram(merges: Array, mass: Array, labels: Array, unit: str) -> Dendrogram:
    """The last merges, renumbered, and their leaves: a weight, and a cluster if it is in one."""
    rows = len(mass)
    hidden = max(0, rows - _MOST_DRAWN)
    hidden_pairs = merges[:hidden, :2].astype(int)
    weights = mass.tolist()
    clusters = labels.tolist()
    for a, b in hidden_pairs:
        weights.append(weights[a] + weights[b])
        clusters.append(clusters[a] if clusters[a] == clusters[b] else None)
    leaves = sorted(set(range(rows + hidden)) - set(hidden_pairs.flat))
    drawn = [*leaves, *range(rows + hidden, 2 * rows - 1)]
    number = {node: n for n, node in enumerate(drawn)}
    return Dendrogram(
        unit=unit,
        leaves=[Leaf(weights[node], clusters[node]) for node in leaves],
        merges=[
            Merge(number[int(a)], number[int(b)], float(height)) for a, b, height in merges[hidden:]
        ],
    )
