"""Checks of a method's settings, and of whether the data can meet them."""

import math
from collections.abc import Iterable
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


def one_of(name: str, value: object, known: Iterable[object]) -> None:
    if not any(isinstance(value, type(each)) and value == each for each in known):
        raise InputError(f"{name} must be one of {', '.join(map(str, known))}; got {value!r}.")


def init_name(init: object, others: Iterable[str] = ()) -> None:
    if isinstance(init, str):
        one_of("init, unless it is an array of centres,", init, (PARALLEL, *others))


def array(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """A 0 in `shape` allows any length."""
    try:
        found = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of numbers.") from None
    wanted = (shape[0] or len(np.atleast_1d(found)), *shape[1:])
    if found.shape != wanted or not found.size:
        raise InputError(f"{name} has shape {found.shape}, and should have {wanted}.")
    if not (np.abs(found) <= LARGEST_VALUE).all():
        raise InputError(f"{name} contains NaN, infinity or a value past {LARGEST_VALUE:g}.")
    return found


def given_centers(init: Any, k: int | None, columns: int) -> Array:
    return array("init", init, (k or 0, columns))


def enough_rows(rows: int, k: int) -> None:
    if k > rows:
        raise InputError(
            f"Cannot make {k:,} clusters of {rows:,} rows (n_samples={rows}). Ask for fewer."
        )
