"""Slow, obvious twins of the fast routines."""

from fractions import Fraction

import numpy as np


def squared_distances(rows, centers):
    total = np.zeros((len(rows), len(centers)))
    for column in range(rows.shape[1]):
        apart = rows[:, column, None].astype(np.float64) - centers[:, column]
        total += apart * apart
    return total


def labels(rows, centers):
    return squared_distances(rows, centers).argmin(axis=1)


def total(values, weights=None):
    weights = np.ones(len(values)) if weights is None else weights
    return sum(
        Fraction(float(v)) * Fraction(float(w)) for v, w in zip(values, weights, strict=True)
    )


def cost(rows, centers, weights=None):
    return float(total(squared_distances(rows, centers).min(axis=1), weights))


def means(rows, labels, k, weights=None):
    weights = np.ones(len(rows)) if weights is None else weights
    found = np.full((k, rows.shape[1]), np.nan)
    for label in range(k):
        mine = labels == label
        if mass := total(weights[mine]):
            found[label] = [float(total(column, weights[mine]) / mass) for column in rows[mine].T]
    return found


def lloyd(rows, centers, iterations):
    for _ in range(iterations):
        centers = means(rows, labels(rows, centers), len(centers))
    return centers


def canopy_centers(rows_in_order, t2):
    centers = []
    for row in rows_in_order.astype(np.float64):
        if not centers or np.sqrt(squared_distances(row[None], np.array(centers))).min() > t2:
            centers.append(row)
    return np.array(centers)


def rough_distances(rows, centers):
    """To `RoughCenters`: in float32, with 32 running sums that are then added in pairs."""
    placed = np.zeros((len(rows), centers.values.shape[1]), np.float32)
    with np.errstate(over="ignore"):
        placed[:, : rows.shape[1]] = (rows - centers.origin).astype(np.float64) * centers.scale
        squares = (placed[:, None] - centers.values) ** 2
        sums = sum(np.split(squares, squares.shape[2] // 32, axis=2))
        while sums.shape[2] > 1:
            sums = np.add(*np.split(sums, 2, axis=2))
    return sums[:, :, 0]
