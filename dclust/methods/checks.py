"""Checks of a method's settings, and of whether the data can meet them."""

import math
import warnings
from numbers import Integral, Real

from dclust.errors import FewerClustersWarning, InputError
from dclust.limits import MOST_CLUSTERS


def whole(name: str, value: object, least: int, most: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, {least} or more; got {value!r}.")
    if int(value) > most:
        raise InputError(f"{name} is {int(value):,}, past the limit of {most:,}.")


def number(name: str, value: object, *, zero_allowed: bool = False) -> None:
    if isinstance(value, Real) and not isinstance(value, bool):
        size = float(value)
        if 0 < size < math.inf or (zero_allowed and size == 0):
            return
    wanted = "0 or more" if zero_allowed else "above 0"
    raise InputError(f"{name} must be a finite number, {wanted}; got {value!r}.")


def cluster_count(value: object) -> None:
    whole("n_clusters (k)", value, 1, MOST_CLUSTERS)


def enough_rows(rows: int, k: int) -> None:
    if k > rows:
        raise InputError(
            f"Cannot make {k:,} clusters of {rows:,} rows (n_samples={rows}). Ask for fewer."
        )


def warn_if_fewer(found: int, asked: int) -> None:
    if found < asked:
        warnings.warn(
            f"Found {found:,} of the {asked:,} clusters asked for: "
            "the data has no more distinct rows with any weight.",
            FewerClustersWarning,
            stacklevel=2,
        )
