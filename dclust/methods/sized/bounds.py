"""Bounds on the sizes of clusters: as the user gives them, and in rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Self

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.limits import MOST_SIZED_CLUSTERS
from dclust.methods.choosing_k.ranges import FIRST_TOP, Choice, KRange
from dclust.spelling import option


@dataclass(frozen=True)
class SizeBounds:
    """Each cluster has from `least` to `most` of the `rows`."""

    least: int
    most: int
    rows: int

    @classmethod
    def of(cls, min_size: float | None, max_size: float | None, rows: int) -> Self:
        least = math.ceil(_in_rows(min_size or 0, rows))
        most = rows if max_size is None else math.floor(_in_rows(max_size, rows))
        if least > rows:
            raise InputError(f"{option('min_size')} is {least:,} rows, but there are {rows:,}.")
        if most < 1:
            raise InputError(f"{option('max_size')} is under one of the {rows:,} rows.")
        if least > most:
            raise InputError(
                f"{option('min_size')} is {least:,} rows, which is above the {most:,} of "
                f"{option('max_size')}. A share is rounded inwards, so for even sizes give the "
                "first alone."
            )
        return cls(max(1, least), min(most, rows), rows)

    def chosen_k(self, wanted: KRange, choose: Callable[[KRange], Choice]) -> Choice:
        """The choice among the `wanted` k; but among only those that are possible, if it is not."""
        fewest, most = -(-self.rows // self.most), self.rows // self.least
        lowest = max(fewest, wanted.least)
        if fewest > most:
            raise InputError(
                f"No number of clusters of {self.least:,} to {self.most:,} rows each adds up to "
                f"{self.rows:,}. Set the bounds farther apart."
            )
        if lowest > most:
            raise self._too_many(lowest)
        if lowest > wanted.most and not wanted.widens:
            raise self._too_few(wanted.most)
        if lowest == most or lowest >= wanted.most:
            reason = f"The sizes allow no {'other' if lowest == most else 'fewer'}."
            return Choice.untried(lowest, reason, self.rows, clustered=True)
        choice = choose(wanted)
        if fewest <= choice.k <= most:
            return choice
        highest = min(most, wanted.most if not wanted.widens else lowest + FIRST_TOP)
        choice = choose(KRange(lowest, highest, widens=False))
        reason = f"The sizes allow {fewest:,} to {most:,}. {choice.reason}"
        return replace(choice, k=min(max(choice.k, lowest), highest), reason=reason)

    def require_possible(self, k: int) -> None:
        if k > MOST_SIZED_CLUSTERS:
            raise InputError(
                f"Sizes can be bounded for up to {MOST_SIZED_CLUSTERS:,} clusters, not {k:,}."
            )
        if k * self.least > self.rows:
            raise self._too_many(k)
        if k * self.most < self.rows:
            raise self._too_few(k)

    def _too_many(self, k: int) -> InputError:
        return InputError(
            f"{k:,} clusters of at least {self.least:,} rows need {k * self.least:,}, but there "
            f"are {self.rows:,}. Ask for fewer clusters, or for a {option('min_size')} of at most "
            f"{self.rows // k:,}."
        )

    def _too_few(self, k: int) -> InputError:
        return InputError(
            f"{k:,} clusters of at most {self.most:,} rows hold {k * self.most:,}, but there are "
            f"{self.rows:,}. Ask for more clusters, or for a {option('max_size')} of at least "
            f"{-(-self.rows // k):,}."
        )

    def are_met_by(self, sizes: Array) -> bool:
        return bool(self.least <= sizes.min() and sizes.max() <= self.most)

    def for_sample(self, rows: int) -> "SizeBounds":
        """Rounded outwards, so that they stay possible for a sample with a row for each cluster."""
        least = max(1, self.least * rows // self.rows)
        return SizeBounds(least, -(-self.most * rows // self.rows), rows)


def _in_rows(size: float, rows: int) -> Fraction:
    """A share is taken as it is written: 0.1 of 30 rows is 3, and not a little over."""
    exact = Fraction(str(size))
    return exact * rows if size < 1 else exact
