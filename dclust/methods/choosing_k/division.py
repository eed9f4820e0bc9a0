"""Where no k stands out: a handful of segments, none tiny, that come back in resampled rows."""

from collections.abc import Sequence
from dataclasses import replace

from dclust.kernels.random_stream import RandomStream
from dclust.methods.choosing_k.peaks import Peaks, Verdict
from dclust.methods.choosing_k.ranges import HANDY
from dclust.methods.choosing_k.stability import Resamples
from dclust.methods.choosing_k.sweep import Sweep, Trial

_WORTH_ACTING_ON = 0.05
"""The least share of the rows that makes a segment."""
_AS_STABLE = 0.02
"""About the error of a stability. Within it, more segments say more."""


def division(sweep: Sweep, peaks: Peaks, random: RandomStream) -> Verdict:
    """The stabilities that it measures go into the sweep's trials."""
    finding = "No k stands out, so it is a matter of choice."
    if not peaks.beats_noise:
        finding = "The data shows no separate clusters, so k is a matter of choice."
        if peaks.inside[0].k == 1:
            return Verdict(
                1, "The data shows no separate clusters: no k fits it better than noise."
            )

    candidates = _handy(peaks.inside)
    resamples = Resamples(sweep.sample, random.of("resamples"))
    stabilities = {}
    for trial in candidates:
        stability = trial.stability or float(resamples.stability(sweep.centers[trial.k]).mean())
        stabilities[trial.k] = stability
        sweep.trials[trial.k] = replace(trial, stability=stability)

    even = [trial.k for trial in candidates if trial.smallest_share >= _least_share(trial.k)]
    if not even:
        k = max(candidates, key=lambda trial: trial.smallest_share).k
        return Verdict(k, f"{finding} This is the most even division.")
    best = max(stabilities[k] for k in even)
    k = max(k for k in even if stabilities[k] >= best - _AS_STABLE)
    rank = "the most stable" if stabilities[k] == best else "about the most stable"
    return Verdict(k, f"{finding} This is {rank} division with no tiny segment.")


def _handy(trials: Sequence[Trial]) -> Sequence[Trial]:
    """Those of a handy k, or else the nearest to it."""
    handy = [trial for trial in trials if trial.k in HANDY]
    return handy or [trial for trial in trials if trial.k > 1][: len(HANDY)]


def _least_share(k: int) -> float:
    return _WORTH_ACTING_ON * min(1, HANDY[-1] / k)
