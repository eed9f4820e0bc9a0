"""Recommend a k from the scores of k-means on a sample."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.choosing_k.division import division
from dclust.methods.choosing_k.levels import Levels, count_distinct
from dclust.methods.choosing_k.peaks import Peaks, Verdict
from dclust.methods.choosing_k.ranges import (
    FIRST_TOP,
    HANDY,
    ROWS_PER_CLUSTER,
    Choice,
    KRange,
    try_range,
)
from dclust.methods.choosing_k.sweep import FullFit, Sweep, Trial
from dclust.methods.seeding.coreset import sample_of

_SAMPLE_ROWS = 10_000
_WHOLE_ROWS = 30_000
"""A table of no more rows is not sampled, so its trials are the very models that it gets."""
_SAMPLE_VALUES = 2**21
_ROWS_OF_NUMBERS = 3000
_FEW_DISTINCT = 6
_NEAR = 2
"""This many ks on each side of the choice are fitted in full."""
_MOST_REFITS = 3


def choose_k(
    points: Points, wanted: KRange, random: RandomStream, fit: FullFit | None = None
) -> Choice:
    """Without `fit`, all trials are quick fits."""
    survey = points.survey
    size = _WHOLE_ROWS if survey.rows <= _WHOLE_ROWS else _SAMPLE_ROWS
    size = max(20 * wanted.most, min(size, _SAMPLE_VALUES // survey.columns))
    sample = sample_of(points, size, HANDY[-1], random.of("sample"))
    distinct = count_distinct(sample.rows[sample.masses > 0])
    if distinct <= _FEW_DISTINCT and wanted.widens:
        reason = "It is the number of distinct rows."
        return Choice.untried(distinct, reason, len(sample.rows), clustered=True)
    enough_for = max(distinct, wanted.least)
    if wanted.widens:  # a few heavy rows are as good as few rows
        shares = sample.masses / sample.masses.sum()
        enough_for = max(2 * ROWS_PER_CLUSTER, round(1 / (shares**2).sum()))
        wanted = replace(wanted, most=min(wanted.most, distinct))
    else:
        checks.enough_rows(survey.rows, wanted.least)

    rows = float(sample.masses.sum()) if survey.whole_weights else survey.weighted_rows
    chooser = _Chooser(Sweep(sample, rows, fit, random), wanted, enough_for, random)
    return chooser.choice()


class _Chooser:
    """Runs a sweep over the range, as far as a table of `enough_for` rows allows, and reads it."""

    def __init__(self, sweep: Sweep, wanted: KRange, enough_for: int, random: RandomStream) -> None:
        self._sweep = sweep
        self._wanted = wanted
        self._enough_for = enough_for
        self._random = random
        self._levels = Levels.of(sweep.sample)
        self._of_numbers = self._clusters_of_numbers()

    def choice(self) -> Choice:
        sweep = self._sweep
        wanted = self._wanted
        self._try(sweep, self._levels)
        if max(sweep.trials) < wanted.least:
            reason = "There are too few distinct rows."
            return Choice.untried(wanted.least, reason, max(sweep.trials))

        choice = self._reading()
        for _ in range(_MOST_REFITS):
            if not sweep.refit(range(choice.k - _NEAR, choice.k + _NEAR + 1)):
                break
            choice = self._reading()
        return choice

    def _try(self, sweep: Sweep, levels: Levels | None = None) -> None:
        least = self._wanted.least
        needed = len(self._of_numbers) + _NEAR if levels and self._of_numbers is not None else 0

        def may_go_on(k: int) -> bool:
            return not (levels and levels.are_mere_cells(2 * k))

        def improving(trials: Sequence[Trial]) -> bool:
            k = trials[-1].k
            return k < needed or (may_go_on(k) and Peaks(sweep, least).may_improve)

        def settled(trials: Sequence[Trial]) -> bool:
            return trials[-1].k >= needed if needed else Peaks(sweep, least).is_settled

        try_range(self._wanted, self._enough_for, sweep.trial, improving, settled)

    def _clusters_of_numbers(self) -> Array | None:
        """In a table with levels, the centres of any clear clusters in its other columns."""
        numbers = self._levels.numbers if self._levels else None
        if numbers is None:
            return None
        random = self._random.of("numbers")
        few = sample_of(numbers, _ROWS_OF_NUMBERS, HANDY[-1], random.of("few"))
        sweep = Sweep(few, self._sweep.rows, None, random)
        self._try(sweep)
        if max(sweep.trials) <= self._wanted.least:
            return None
        verdict = Peaks(sweep, self._wanted.least).outstanding(self._wanted.widens)
        return sweep.centers[verdict.k] if verdict else None

    def _reading(self) -> Choice:
        sweep = self._sweep
        peaks = Peaks(sweep, self._wanted.least)
        verdict = self._outstanding(peaks)
        clustered = verdict is not None
        if verdict is None:
            verdict = division(sweep, peaks, self._random)
        return Choice(
            k=verdict.k,
            reason=verdict.reason,
            clustered=clustered,
            best=peaks.best,
            trials=[asdict(sweep.trials[trial.k]) for trial in peaks.inside],
            sample_rows=len(sweep.sample.rows),
        )

    def _outstanding(self, peaks: Peaks) -> Verdict | None:
        if len(peaks.inside) == 1:
            return Verdict(peaks.inside[0].k, "No other k was tried.")
        if self._levels:
            return self._among_levels(self._levels, peaks)
        verdict = peaks.outstanding(self._wanted.widens)
        if verdict and _is_at_an_end(verdict.k, self._wanted):
            hint = "It is at an end of the range, so a wider one may do better."
            return Verdict(verdict.k, f"{verdict.reason} {hint}")
        return verdict

    def _among_levels(self, levels: Levels, peaks: Peaks) -> Verdict | None:
        elbow = peaks.by_elbow()
        if elbow and elbow.k == 2 and not peaks.is_fair(2):  # any one strong column gives that
            elbow = None
        if elbow and not levels.are_mere_cells(elbow.k):
            return elbow
        if self._of_numbers is None:
            return None
        k = len(self._of_numbers)
        centers = self._sweep.centers.get(k)
        if centers is not None and levels.agree(self._of_numbers, centers):
            return Verdict(k, "The columns of numbers show that many separate clusters.")
        # A category outweighs some of those clusters, and parts each of them once more.
        best = peaks.outstanding(self._wanted.widens)
        return best if best and k < best.k <= min(3 * k, FIRST_TOP) else None


def _is_at_an_end(k: int, wanted: KRange) -> bool:
    return not wanted.widens and (k == wanted.most or k == wanted.least > 2)
