"""Checks of arrays that a user or a file gave, and of whether the data can meet the settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.bounds import Bound, OneOf
from dclust.engine.conversion import as_sparse_rows, is_sparse_matrix
from dclust.engine.survey import Survey
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.sparse_rows import stored_like
from dclust.limits import LARGEST_VALUE, MOST_CLUSTERS

PARALLEL = "k-means||"


@dataclass(frozen=True)
class NameOrCenters(Bound):
    """The bound of `init`: one of `names`, or centres, which are checked once rows are known."""

    names: Sequence[str]

    def check(self, name: str, value: Any) -> None:
        if isinstance(value, str):
            OneOf(self.names).check(f"{name}, unless it is an array of centres,", value)


def array(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """A setting as a float64 array of this shape. A first 0 in `shape` allows any length."""
    try:
        found = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    _require_usable(name, found.shape, found, (shape[0] or len(np.atleast_1d(found)), *shape[1:]))
    return found


def _require_usable(
    name: str, shape: tuple[int, ...], values: Array, wanted: tuple[int, ...]
) -> None:
    if shape != wanted or 0 in shape:
        raise InputError(f"{name} has shape {shape}, and should have {wanted}.")
    if not (np.abs(values) <= LARGEST_VALUE).all():
        raise InputError(f"{name} contains NaN, infinity or a value past {LARGEST_VALUE:g}.")


def given_centers(init: Any, k: int | None, survey: Survey) -> Array:
    """Sparse if the rows are."""
    if not is_sparse_matrix(init):
        return stored_like(array("init", init, (k or 0, survey.columns)), survey.is_sparse)
    centers = as_sparse_rows(init).astype(np.float64)
    _require_usable("init", centers.shape, centers.values, (k or len(centers), survey.columns))
    return stored_like(centers, survey.is_sparse)  # type: ignore[arg-type]


def enough_rows(rows: int, k: int) -> None:
    if k > rows:
        raise InputError(
            f"Cannot make {k:,} clusters of {rows:,} rows (n_samples={rows}). Ask for fewer."
        )


def require_few(clusters: int, remedy: str) -> None:
    if clusters > MOST_CLUSTERS:
        raise InputError(f"There are over {MOST_CLUSTERS:,} clusters. {remedy}")


def are_labelled(sites: Array, labels: Array, columns: int) -> bool:
    """Whether a model from a file has some sites of this width, and a cluster for each."""
    return len(labels) > 0 and labels.min() >= 0 and sites.shape == (len(labels), columns)
