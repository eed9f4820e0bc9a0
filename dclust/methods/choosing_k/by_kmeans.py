"""Recommend a k from the scores of k-means on a sample."""

from collections.abc import Sequence
from dataclasses import asdict, replace

import numpy as np

from dclust.engine.local_points import LocalPoints
from dclust.engine.points import Points
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.choosing_k.peaks import Peaks, Verdict
from dclust.methods.choosing_k.ranges import HANDY, ROWS_PER_CLUSTER, Choice, KRange, try_range
from dclust.methods.choosing_k.stability import Resamples
from dclust.methods.choosing_k.sweep import FullFit, Sweep, Trial
from dclust.methods.seeding.coreset import sample_of

_SAMPLE_ROWS = 10_000
_WHOLE_ROWS = 30_000
"""A table of no more rows is not sampled, so its trials are the very models that it gets."""
_SAMPLE_VALUES = 2**21
_FEW_DISTINCT = 6
_NEAR = 2
"""This many ks on each side of the choice are fitted in full."""
_MOST_REFITS = 3
_WORTH_ACTING_ON = 0.05
"""The least share of the rows that makes a segment."""
_AS_STABLE = 0.02
"""About the error of a stability. Within it, more segments say more."""


def choose_k(
    points: Points, wanted: KRange, random: RandomStream, fit: FullFit | None = None
) -> Choice:
    """Without `fit`, all trials are quick fits."""
    survey = points.survey
    size = _WHOLE_ROWS if survey.rows <= _WHOLE_ROWS else _SAMPLE_ROWS
    size = max(20 * wanted.most, min(size, _SAMPLE_VALUES // survey.columns))
    sample = sample_of(points, size, HANDY[-1], random.of("sample"))
    distinct = _distinct_rows(sample)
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
    sweep = Sweep(sample, rows, fit, random)
    trials = try_range(
        wanted,
        enough_for,
        sweep.trial,
        improving=lambda _: Peaks(sweep, wanted.least).may_improve,
        settled=lambda _: Peaks(sweep, wanted.least).is_settled,
    )
    if trials[-1].k < wanted.least:
        return Choice.untried(wanted.least, "There are too few distinct rows.", distinct)

    choice = _choice(sweep, wanted, random)
    for _ in range(_MOST_REFITS):
        if not sweep.refit(range(choice.k - _NEAR, choice.k + _NEAR + 1)):
            break
        choice = _choice(sweep, wanted, random)
    return choice


def _distinct_rows(sample: LocalPoints) -> int:
    rows = np.ascontiguousarray(sample.rows[sample.masses > 0] + 0.0)  # -0.0 becomes 0.0
    return len(np.unique(rows.view(f"V{rows[0].nbytes}")))


def _choice(sweep: Sweep, wanted: KRange, random: RandomStream) -> Choice:
    peaks = Peaks(sweep, wanted.least)
    verdict: Verdict | None
    if len(peaks.inside) == 1:
        verdict = Verdict(peaks.inside[0].k, "No other k was tried.")
    else:
        verdict = peaks.outstanding(wanted.widens)
        if verdict and _is_at_an_end(verdict.k, wanted):
            hint = "It is at an end of the range, so a wider one may do better."
            verdict = Verdict(verdict.k, f"{verdict.reason} {hint}")
    clustered = verdict is not None
    if verdict is None:
        verdict = _without_clusters(sweep, peaks, wanted, random)
    return Choice(
        k=verdict.k,
        reason=verdict.reason,
        clustered=clustered,
        best=peaks.best,
        trials=[asdict(sweep.trials[trial.k]) for trial in peaks.inside],
        sample_rows=len(sweep.sample.rows),
    )


def _is_at_an_end(k: int, wanted: KRange) -> bool:
    return not wanted.widens and (k == wanted.most or k == wanted.least > 2)


def _without_clusters(sweep: Sweep, peaks: Peaks, wanted: KRange, random: RandomStream) -> Verdict:
    """A division that people can act on: a handful of segments, none tiny, that come back."""
    finding = "The data shows no separate clusters"
    if wanted.least == 1 and not peaks.beats_noise:
        return Verdict(1, f"{finding}: no k fits it better than it would noise.")

    candidates = _handy(peaks.inside)
    resamples = Resamples(sweep.sample, random.of("resamples"))
    stabilities = {}
    for trial in candidates:
        stabilities[trial.k] = trial.stability or float(
            resamples.stability(sweep.centers[trial.k]).mean()
        )
        sweep.trials[trial.k] = replace(trial, stability=stabilities[trial.k])

    even = [trial.k for trial in candidates if trial.smallest_share >= _least_share(trial.k)]
    if not even:
        k = max(candidates, key=lambda trial: trial.smallest_share).k
        return Verdict(k, f"{finding}, so k is a matter of choice. This is the most even division.")
    best = max(stabilities[k] for k in even)
    k = max(k for k in even if stabilities[k] >= best - _AS_STABLE)
    return Verdict(
        k,
        f"{finding}, so k is a matter of choice. Of the divisions into {candidates[0].k} to "
        f"{candidates[-1].k} with no tiny segment, none is clearly more stable than this one "
        f"({stabilities[k]:.2f}).",
    )


def _handy(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Those of a handy k, or else the nearest to it."""
    handy = [trial for trial in trials if trial.k in HANDY]
    return handy or [trial for trial in trials if trial.k > 1][: len(HANDY)]


def _least_share(k: int) -> float:
    return _WORTH_ACTING_ON * min(1, HANDY[-1] / k)
