"""Which k to try, and the record of a choice among them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from dclust.bounds import Whole
from dclust.engine import progress
from dclust.errors import InputError
from dclust.limits import MOST_CLUSTERS, MOST_K_TRIED
from dclust.methods import checks
from dclust.spelling import option

HANDY = range(3, 9)
"""As many segments as people can keep in mind and act on."""
FIRST_TOP = 20
AUTO_CAP = 128
ROWS_PER_CLUSTER = 5
"""With fewer, `auto` would score clusters of a row or two."""

CRITERIA = {
    "sse": "SSE: look for the elbow",
    "silhouette": "Silhouette: higher is better",
    "calinski_harabasz": "Calinski-Harabasz: higher is better",
    "gap": "Gap statistic: higher is further from noise",
    "smallest_share": "The smallest segment's share of the rows",
    "stability": "Stability: 1 if resampled rows give the same segments",
    "bic": "BIC: lower is better",
    "jump": "Jump in the height of merges: higher is better",
    "eigengap": "Eigengap: higher is better",
}
"""What a trial of any method may hold, and how to read it."""


@dataclass(frozen=True)
class KRange:
    """The k to choose among. With `widens`, the top starts lower and doubles, up to `most`."""

    least: int = 2
    most: int = AUTO_CAP
    widens: bool = True

    def tops(self, rows: int) -> list[int]:
        """The tops of the range as it widens, for a table of this many rows."""
        if not self.widens:
            checks.enough_rows(rows, self.least)
            return [min(self.most, rows)]
        most = min(self.most, rows, max(2, rows // ROWS_PER_CLUSTER))
        return sorted({min(most, FIRST_TOP << n) for n in range(self.most.bit_length())})

    def after(self, k: int) -> int:
        """The next k to try: every one of a short range, but in a long one, steps grow to 3%."""
        step = 1 if self.most - self.least <= 64 else max(1, k // 32)
        return max(self.least, k + step)


def parse_k(given: Any) -> int | KRange | None:
    """A k or a range of them, from a number, "auto", "A..B" or a `range`."""
    if isinstance(given, range) and given.step == 1:
        given = f"{given.start}..{given.stop - 1}"
    if not isinstance(given, str):
        if given is not None:
            Whole(1, MOST_CLUSTERS).check(option("k"), given)
        return given
    if given.strip().lower() == "auto":
        return KRange()
    match = re.fullmatch(r"\s*(-?\d{1,18})(?:\s*\.\.\s*(\d{1,18}))?\s*", given)
    if not match:
        raise InputError(
            f"{option('k')} must be a number, auto, or a range such as 2..12; got {given!r}."
        )
    if match[2] is None:
        return parse_k(int(match[1]))
    least, most = map(int, match.groups())
    if not 1 <= least <= most <= MOST_K_TRIED:
        raise InputError(
            f"A range of {option('k')} must rise, within 1..{MOST_K_TRIED}; got {given!r}."
        )
    return KRange(least, most, widens=False)


@dataclass(frozen=True)
class Choice:
    """The k that was chosen, and why.

    `trials` has the scores of each k, and `best` the k that each criterion favours.
    """

    k: int
    reason: str
    clustered: bool
    best: Mapping[str, int]
    trials: Sequence[Mapping[str, Any]]
    sample_rows: int

    @classmethod
    def untried(cls, k: int, reason: str, sample_rows: int, clustered: bool = False) -> "Choice":
        """A choice that no trials led to."""
        return cls(
            k=k, reason=reason, clustered=clustered, best={}, trials=[], sample_rows=sample_rows
        )

    @property
    def criteria(self) -> dict[str, str]:
        """The scores that some trial has, and how to read each."""
        return {
            name: reading
            for name, reading in CRITERIA.items()
            if any(trial.get(name) is not None for trial in self.trials)
        }


def try_range(
    wanted: KRange,
    rows: int,
    trial: Callable[[int], Any],
    improving: Callable[[list[Any]], bool],
    settled: Callable[[list[Any]], bool] = lambda _: False,
) -> list[Any]:
    """The trials of k = 1, for comparison, and of the range. They end with the first None.

    A range widens while the trials are `improving`, and a widened one ends once they are `settled`.
    """
    k = 1
    trials = [trial(k)]
    for top in wanted.tops(rows):
        while k < top:
            k = min(top, wanted.after(k))
            progress.report("Choosing k", k, top, f"k = {k}")
            found = trial(k)
            if found is None:
                return trials
            trials.append(found)
            if wanted.widens and k > FIRST_TOP and settled(trials):
                return trials
        if k < wanted.least or not improving(trials):
            break
    return trials
