"""Checks of a method's settings, and of whether the data can meet them."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import LARGEST_VALUE, MOST_CLUSTERS

PARALLEL = "k-means||"


def whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} is {int(value):,}, past the limit of {most:,}.")


def number(name: str, value: object, *, zero_allowed: bool = False, most: float = 1e300) -> None:
    size = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if not (0 < size < math.inf or (zero_allowed and size == 0)):
        wanted = "0 or more" if zero_allowed else "above 0"
        raise InputError(f"{name} must be a finite number, {wanted}; got {value!r}.")
    if size > most:
        raise InputError(f"{name} is {size:g}, past the limit of {most:g}.")


def cluster_count(value: object) -> None:
    if value is not None:
        whole("n_clusters (k)", value, 1, MOST_CLUSTERS)


def init_name(init: object) -> None:
    if isinstance(init, str) and init != PARALLEL:
        raise InputError(f"init must be {PARALLEL!r} or an array of centres; got {init!r}.")


def given_centers(init: Any, k: int | None, columns: int) -> Array:
    try:
        centers = np.array(init, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"init must be {PARALLEL!r} or an array of centres.") from None
    wanted = (k or len(np.atleast_1d(centers)), columns)
    if centers.shape != wanted or not centers.size:
        raise InputError(f"init has shape {centers.shape}; clusters by features is {wanted}.")
    if not (np.abs(centers) <= LARGEST_VALUE).all():
        raise InputError(f"init contains NaN, infinity or a value past {LARGEST_VALUE:g}.")
    return centers


def enough_rows(rows: int, k: int) -> None:
    if k > rows:
        raise InputError(
            f"Cannot make {k:,} clusters of {rows:,} rows (n_samples={rows}). Ask for fewer."
        )
