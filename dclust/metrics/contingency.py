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
    """Scores against a truth, named and defined as in scikit-learn.

    `purity` is the share in each cluster's main class.
    """

    homogeneity: float
    completeness: float
    v_measure: float
    rand: float
    adjusted_rand: float
    adjusted_mutual_info: float
    purity: float


@dataclass(frozen=True)
class Contingency(Totals):
    """The weight of each (class, cluster) in `cells`, which is an int if every row's is whole."""

    cells: Counter[Any]
    rows: int

    def __post_init__(self) -> None:
        if len(self.cells) > MOST_CELLS:
            raise InputError(f"There are over {MOST_CELLS:,} pairs of a class and a cluster.")

    @classmethod
    def of(cls, truth: Any, clusters: Any, weights: Array | None = None) -> "Contingency":
        class_codes, classes = coded(truth)
        label_codes, labels = coded(clusters)
        pairs, cell = np.unique(class_codes * len(labels) + label_codes, return_inverse=True)
        totals = np.bincount(cell, weights).tolist()
        rows = len(cell)
        if weights is not None:
            survey = Survey.of(np.empty((rows, 0)), weights)
            if survey.whole_weights:
                totals = [int(total) for total in totals]
            rows = survey.weighted_rows
        keys = ((classes[p // len(labels)], labels[p % len(labels)]) for p in pairs.tolist())
        return cls(Counter(dict(zip(keys, totals, strict=True))), rows)

    def agreement(self) -> Agreement:
        cells: dict[Any, Any] = {key: weight for key, weight in self.cells.items() if weight > 0}
        if not cells:
            raise InputError("No row has both a true class and a weight.")
        if not all(isinstance(weight, int) for weight in cells.values()):
            # Scores that count pairs need a number of rows, so weights are scaled to mean 1.
            scale = self.rows / math.fsum(cells.values())
            cells = {key: Fraction(weight * scale) for key, weight in cells.items()}
        classes: Counter[Any] = Counter()
        clusters: Counter[Any] = Counter()
        largest: Counter[Any] = Counter()
        for (truth, cluster), weight in cells.items():
            classes[truth] += weight
            clusters[cluster] += weight
            largest[cluster] = max(largest[cluster], weight)
        cell_sizes = list(cells.values())
        class_sizes = list(classes.values())
        cluster_sizes = list(clusters.values())

        of_classes = _entropy(class_sizes)
        of_clusters = _entropy(cluster_sizes)
        mutual = max(0.0, of_classes + of_clusters - _entropy(cell_sizes))
        homogeneity = min(1.0, mutual / of_classes) if of_classes else 1.0
        completeness = min(1.0, mutual / of_clusters) if of_clusters else 1.0
        if len(cells) == len(classes) == len(clusters):
            adjusted = 1.0
        else:
            expected = expected_information(
                np.array(class_sizes, float), np.array(cluster_sizes, float)
            )
            adjusted = (mutual - expected) / ((of_classes + of_clusters) / 2 - expected)
        rand, adjusted_rand = _rand(cell_sizes, class_sizes, cluster_sizes)
        return Agreement(
            homogeneity=homogeneity,
            completeness=completeness,
            v_measure=2 * homogeneity * completeness / (homogeneity + completeness or 1),
            rand=rand,
            adjusted_rand=adjusted_rand,
            adjusted_mutual_info=adjusted,
            purity=float(largest.total() / classes.total()),
        )


def adjusted_rand_of(table: Array) -> float:
    """From the rows in each pair of clusters."""
    return _rand(table[table > 0].tolist(), table.sum(1).tolist(), table.sum(0).tolist())[1]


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


def _ordered_pairs(sizes: list[Any]) -> Any:
    """The pairs within each group. Python's integers, since those of 10^10 rows pass 64 bits."""
    return sum(n * (n - 1) for n in sizes)


def _rand(cells: list[Any], classes: list[Any], clusters: list[Any]) -> tuple[float, float]:
    """The Rand index, and the adjusted one."""
    both = _ordered_pairs(cells)
    in_class = _ordered_pairs(classes)
    in_cluster = _ordered_pairs(clusters)
    pairs = _ordered_pairs([sum(cells)])
    if both == in_class == in_cluster:
        return 1.0, 1.0
    by_chance = Fraction(in_class * in_cluster) / pairs
    rand = Fraction(pairs + 2 * both - in_class - in_cluster) / pairs
    adjusted = (both - by_chance) / (Fraction(in_class + in_cluster) / 2 - by_chance)
    return float(rand), float(adjusted)
