"""Scores against a truth, all from one table of the weight in each class and cluster."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from dclust.engine.summaries import Totals
from dclust.engine.survey import Survey
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import MOST_CELLS, MOST_CLUSTERS
from dclust.metrics.chance_information import expected_information


@dataclass(frozen=True)
class Agreement:
    """Named and defined as in scikit-learn. `purity` is the share in each cluster's main class."""

    homogeneity: float
    completeness: float
    v_measure: float
    rand: float
    adjusted_rand: float
    adjusted_mutual_info: float
    purity: float


@dataclass(frozen=True)
class Contingency(Totals):
    """`cells` maps (class, cluster) to a weight, which is an int if every row's is whole."""

    cells: Counter[Any]
    rows: int

    def __post_init__(self) -> None:
        if len(self.cells) > MOST_CELLS:
            raise InputError(f"There are over {MOST_CELLS:,} pairs of a class and a cluster.")

    @classmethod
    def of(cls, truth: Any, clusters: Any, weights: Array | None = None) -> "Contingency":
        (first, classes), (second, labels) = coded(truth), coded(clusters)
        pairs, cell = np.unique(first * len(labels) + second, return_inverse=True)
        totals, rows = np.bincount(cell, weights).tolist(), len(cell)
        if weights is not None:
            survey = Survey.of(np.empty((rows, 0)), weights)
            totals = list(map(int, totals)) if survey.whole_weights else totals
            rows = survey.weighted_rows
        keys = ((classes[p // len(labels)], labels[p % len(labels)]) for p in pairs.tolist())
        return cls(Counter(dict(zip(keys, totals, strict=True))), rows)

    def agreement(self) -> Agreement:
        cells: dict[Any, Any] = +self.cells
        if not cells:
            raise InputError("No row has both a true class and a weight.")
        if not all(isinstance(weight, int) for weight in cells.values()):
            # Scores that count pairs need a number of rows, so weights are scaled to mean 1.
            scale = self.rows / math.fsum(cells.values())
            cells = {key: Fraction(weight * scale) for key, weight in cells.items()}
        classes, clusters, largest = Counter[Any](), Counter[Any](), Counter[Any]()
        for (truth, cluster), weight in cells.items():
            classes[truth] += weight
            clusters[cluster] += weight
            largest[cluster] = max(largest[cluster], weight)
        sides = [list(side.values()) for side in (cells, classes, clusters)]
        joint, of_classes, of_clusters = map(_entropy, sides)
        mutual = max(0.0, of_classes + of_clusters - joint)
        homogeneity, completeness = (
            min(1.0, mutual / h) if h else 1.0 for h in (of_classes, of_clusters)
        )
        if len(cells) == len(classes) == len(clusters):
            adjusted = 1.0
        else:
            expected = expected_information(*(np.array(side, float) for side in sides[1:]))
            adjusted = (mutual - expected) / ((of_classes + of_clusters) / 2 - expected)
        return Agreement(
            homogeneity,
            completeness,
            2 * homogeneity * completeness / (homogeneity + completeness or 1),
            *_rand(*sides),
            adjusted,
            float(largest.total() / classes.total()),
        )


def coded(labels: Any) -> tuple[Array, list[Any]]:
    """Labels of any kind as numbers from 0, and the label of each number."""
    codes, values = pd.factorize(np.asarray(labels))
    if (codes < 0).any():
        raise InputError("A label is missing (None or NaN). Drop such rows, or give them a label.")
    if len(values) > MOST_CLUSTERS:
        raise InputError(f"There are over {MOST_CLUSTERS:,} different labels. Are they ids?")
    return codes, values.tolist()


def _entropy(weights: list[Any]) -> float:
    total = float(sum(weights))
    shares = (weight / total for weight in weights)
    return -math.fsum(share * math.log(share) for share in shares if share)


def _rand(cells: list[Any], classes: list[Any], clusters: list[Any]) -> tuple[float, float]:
    """In Python's integers, since the pairs of 10^10 rows overflow 64 bits."""
    both, in_class, in_cluster, pairs = (
        sum(n * (n - 1) for n in side) for side in (cells, classes, clusters, [sum(cells)])
    )
    if both == in_class == in_cluster:
        return 1.0, 1.0
    by_chance = Fraction(in_class * in_cluster) / pairs
    return (
        float(Fraction(pairs + 2 * both - in_class - in_cluster) / pairs),
        float((both - by_chance) / (Fraction(in_class + in_cluster) / 2 - by_chance)),
    )
