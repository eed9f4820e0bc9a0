"""The scores of arrays and frames, in memory or in Dask. As in scikit-learn, -1 is a label too."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dclust.engine.alignment import is_lazy
from dclust.engine.blocks import Block
from dclust.engine.conversion import as_floats, as_sparse_rows, is_sparse_matrix
from dclust.engine.inputs import (
    as_points,
    float_type,
    is_frame,
    reduce_columns,
    require_numeric,
)
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.metrics.contingency import Agreement, Contingency, coded
from dclust.metrics.dispersion import Labeller, Separation, separation_of
from dclust.metrics.silhouettes import EXACT_ROWS, LEAST_QUOTA, Silhouette, silhouette_of
from dclust.stats.column_ranges import require_wide_enough


def separation(X: Any, labels: Any, *, sample_weight: Any = None) -> Separation:
    """SSE, mean distortion, Calinski-Harabasz and Davies-Bouldin."""
    return separation_of(*_labelled(X, labels, sample_weight))


def silhouette(
    X: Any, labels: Any, *, sample_weight: Any = None, random_state: int = 0
) -> Silhouette:
    """The score with its standard error, and `by_cluster` in the order of the sorted labels."""
    found = silhouette_of(*_labelled(X, labels, sample_weight), RandomStream(random_state))
    if found is None:
        most = EXACT_ROWS // LEAST_QUOTA
        raise InputError(f"The silhouette of these rows needs from 2 to {most:,} clusters.")
    return found


def agreement(labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> Agreement:
    """Every score against a truth."""
    columns = {"labels_true": labels_true, "labels_pred": labels_pred}
    return reduce_columns(Contingency.of, sample_weight, **columns).agreement()


def silhouette_score(
    X: Any, labels: Any, *, sample_weight: Any = None, random_state: int = 0
) -> float:
    return silhouette(X, labels, sample_weight=sample_weight, random_state=random_state).score


def calinski_harabasz_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    return _defined(separation(X, labels, sample_weight=sample_weight).calinski_harabasz)


def davies_bouldin_score(X: Any, labels: Any, *, sample_weight: Any = None) -> float:
    return _defined(separation(X, labels, sample_weight=sample_weight).davies_bouldin)


def _one_of(name: str, labels_true: Any, labels_pred: Any, *, sample_weight: Any = None) -> float:
    return getattr(agreement(labels_true, labels_pred, sample_weight=sample_weight), name)


homogeneity_score = partial(_one_of, "homogeneity")
completeness_score = partial(_one_of, "completeness")
v_measure_score = partial(_one_of, "v_measure")
rand_score = partial(_one_of, "rand")
adjusted_rand_score = partial(_one_of, "adjusted_rand")
adjusted_mutual_info_score = partial(_one_of, "adjusted_mutual_info")
purity_score = partial(_one_of, "purity")


def _defined(score: float | None) -> float:
    if score is None:
        raise InputError("This score needs two clusters or more.")
    return score


@dataclass(frozen=True)
class _Distinct:
    labels: frozenset[Any]

    def merge(self, other: "_Distinct") -> "_Distinct":
        return _Distinct(self.labels | other.labels)


def _labelled(X: Any, labels: Any, weights: Any) -> tuple[Points, Labeller, int]:
    if not is_frame(X) and not hasattr(X, "dtype"):
        X = np.asarray(X)
    if is_sparse_matrix(X):
        X = as_sparse_rows(X)
    if X.ndim != 2:
        raise InputError("X must be rows by columns.")
    require_numeric(X)
    points = as_points(X if is_lazy(X) else as_floats(X, float_type(X)), weights, labels)
    require_wide_enough(points)
    known = sorted(points.reduce(_distinct).labels)
    numbers = {label: number for number, label in enumerate(known)}
    return points, partial(_numbered, numbers), len(known)


def _distinct(block: Block) -> _Distinct:
    _, labels = coded(block.known_labels.values)
    return _Distinct(frozenset(labels))


def _numbered(numbers: dict[Any, int], block: Block) -> Array:
    codes, labels = coded(block.known_labels.values)
    return np.array([numbers[label] for label in labels], np.int32)[codes]
