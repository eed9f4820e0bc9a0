"""Recommend a k from the scores of k-means on a sample."""

from collections.abc import Mapping
from dataclasses import asdict
from itertools import pairwise
from operator import attrgetter

import numpy as np

from dclust.engine.points import Points
from dclust.kernels.random_stream import RandomStream
from dclust.methods import checks
from dclust.methods.choosing_k.ranges import FIRST_TOP, ROWS_PER_CLUSTER, Choice, KRange, try_range
from dclust.methods.choosing_k.sweep import Sweep, Trial, smoothed
from dclust.methods.seeding.coreset import sample_of

_SAMPLE_ROWS = 10_000
_WEAK = 0.25
"""A silhouette below this shows little structure (Kaufman and Rousseeuw 1990)."""
_FEW_DISTINCT = 6
_SCORES = ("silhouette", "calinski_harabasz", "gap")


def choose_k(points: Points, wanted: KRange, random: RandomStream) -> Choice:
    survey = points.survey
    size = max(20 * wanted.most, min(_SAMPLE_ROWS, 2**20 // survey.columns))
    sample = sample_of(points, size, wanted.most // 4, random.of("sample"))
    rows = float(sample.masses.sum()) if survey.whole_weights else survey.weighted_rows
    distinct = len(np.unique(sample.rows[sample.masses > 0], axis=0))
    if distinct <= _FEW_DISTINCT and wanted.widens:
        reason = "It is the number of distinct rows."
        return Choice.untried(distinct, reason, len(sample.rows), clustered=True)
    most = distinct
    if wanted.widens:  # a few heavy rows are as good as few rows
        shares = sample.masses / sample.masses.sum()
        most = min(distinct, max(2 * ROWS_PER_CLUSTER, round(1 / (shares**2).sum())))
    else:
        checks.enough_rows(survey.rows, wanted.least)
    sweep = Sweep(smoothed(sample, random.of("steps")), rows, random)
    trials = try_range(wanted, max(most, wanted.least), sweep.trial, _improving)
    if trials[-1].k < wanted.least:
        return Choice.untried(wanted.least, "There are too few distinct rows.", distinct)
    return _choose_among(trials, wanted, len(sample.rows))


def _choose_among(trials: list[Trial], wanted: KRange, sample_rows: int) -> Choice:
    inside = [trial for trial in trials if trial.k >= wanted.least]
    # Splitting off a few outliers gives a silhouette near 1, and no clusters worth the name.
    sound = [t for t in inside if t.k - t.tiny >= 2 and t.tiny <= t.k / 3] or inside
    best = {}
    for name in _SCORES:
        scored = [trial for trial in sound if getattr(trial, name) is not None]
        if scored:
            best[name] = max(scored, key=attrgetter(name)).k
    best["elbow"] = _elbow(trials[0], inside)
    # An elbow moves with the end of its range, which on noise is widened at random.
    early = _elbow(trials[0], inside[:FIRST_TOP]) if wanted.widens else best["elbow"]
    clustered = len(inside) == 1 or _has_clusters(trials)
    if len(inside) == 1:
        k = inside[0].k
        reason = "No other k was tried."
    elif not clustered or "silhouette" not in best:
        k = 1 if wanted.least == 1 else early
        reason = "The data shows no separate clusters: no k fits it better than it would noise."
        if k > 1:
            reason += f" {k}, the elbow of the SSE, only divides one cloud."
    else:
        k, reason = _recommend(inside, sound, best, early if wanted.widens else None)
        reason += _doubts(next(trial for trial in inside if trial.k == k), wanted)
    return Choice(
        k=k,
        reason=reason,
        clustered=clustered,
        best=best,
        trials=[asdict(trial) for trial in inside],
        sample_rows=sample_rows,
    )


def _improving(trials: list[Trial]) -> bool:
    """Whether any criterion did better in the last doubling of k than in the one before."""
    top = trials[-1].k
    for name in _SCORES:
        scores = {trial.k: getattr(trial, name) for trial in trials}
        before = [score for k, score in scores.items() if score and top / 4 < k <= top / 2]
        latest = [score for k, score in scores.items() if score and k > top / 2]
        noise = 0.01 * max(before, default=0) if name == "calinski_harabasz" else 0.005
        if before and latest and max(latest) > max(before) + noise:
            return True
    return False


def _recommend(
    inside: list[Trial], sound: list[Trial], best: Mapping[str, int], fallback: int | None
) -> tuple[int, str]:
    """The k to take, and why, for data that has clusters."""
    k = best["silhouette"]
    peak = best.get("calinski_harabasz")
    near_end = 0.8 * inside[-1].k
    scores = {trial.k: trial.silhouette or 0 for trial in inside}
    if peak and peak != k and peak == best.get("gap") and peak <= near_end:
        return peak, "Calinski-Harabasz and the gap statistic both peak there."
    if fallback and scores[k] < _WEAK and k > near_end and near_end > FIRST_TOP:
        return fallback, "No k stands out, so this is the elbow of the SSE."
    words = {"calinski_harabasz": "Calinski-Harabasz", "gap": "the gap statistic"}
    agreeing = [word for name, word in words.items() if best.get(name) == k]
    if not agreeing:  # with no second witness, a slightly better score is not worth many clusters
        for early, after in pairwise(trial.k for trial in sound):
            if early < k and scores[early] >= max(0.9 * scores[k], scores[after]):
                reason = f"Its silhouette, {scores[early]:.2f}, is the first peak within a tenth"
                return early, f"{reason} of the best ({scores[k]:.2f} at k = {k})."
    reason = f"It has the best silhouette, {scores[k]:.2f}"
    if max(scores.values()) > scores[k]:
        reason += ", of those that do more than split off a few outliers"
    if agreeing:
        verb = "agrees" if len(agreeing) == 1 else "agree"
        reason += f"; {' and '.join(agreeing)} {verb}"
    return k, f"{reason}."


def _doubts(chosen: Trial, wanted: KRange) -> str:
    doubts = ""
    if (chosen.silhouette or 0) < _WEAK:
        doubts += " The clusters overlap much, so treat k as a matter of choice."
    if chosen.k == wanted.most or (chosen.k == wanted.least and wanted.least > 2):
        doubts += " It is at an end of the range, so a wider one may do better."
    return doubts


def _elbow(whole: Trial, trials: list[Trial]) -> int:
    """The k whose SSE lies farthest under the chord from k = 1 to the last."""
    ks, costs = np.array([(trial.k, trial.sse) for trial in trials]).T
    chord = np.interp(ks, [1, max(2, ks[-1])], [whole.sse, costs[-1]])
    return int(ks[(chord - costs).argmax()])


def _has_clusters(trials: list[Trial]) -> bool:
    """Whether the gap ever rises clearly. On noise it is level, and on one Gaussian it falls.

    The paper stops at the first k whose gap does not rise, which on many clusters is often 1.
    """
    scored = [(t.gap, t.gap_error or 0, t.sse) for t in trials if t.gap is not None]
    if len(scored) < 2:
        return False
    gaps, errors, costs = np.array(scored).T
    # The references are fitted less closely than the data, by a share of their fall in cost.
    bar = 3 * np.median(errors) + 3 * errors + 0.03 * np.log(costs[0] / costs)
    return bool((gaps - np.minimum.accumulate(gaps) > bar).any())
