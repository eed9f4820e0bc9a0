"""Read the scores of a sweep: does one k stand out, and might a larger one?"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from dclust.methods.choosing_k.ranges import HANDY
from dclust.methods.choosing_k.sweep import Sweep, Trial
from dclust.methods.choosing_k.valleys import fullest_border

_SCORES = ("silhouette", "calinski_harabasz", "gap")
_WORDS = {"calinski_harabasz": "Calinski-Harabasz", "gap": "the gap statistic"}

_STRONG = 0.7
_FAIR = 0.5
_WEAK = 0.25
"""Silhouettes that show strong, fair and hardly any structure (Kaufman and Rousseeuw 1990)."""
_NEARLY = 0.9
_LOOSE_FIT = 0.03
_EARLY = 4

# From one doubling of k to the next: factors of Calinski-Harabasz, and steps of the others.
_INDEX_RISES = 1.02
_INDEX_HOLDS = 0.85
_SILHOUETTE_RISES = 0.008
_GAP_RISES = 0.02
_RISING_TO = 0.7
"""A silhouette that rises, but stays under this part of its best, promises nothing."""
_SHARP = 5
_NOTICEABLE = 3
"""An elbow is as sharp as the SSE falls more on the way to it than on either of the next steps."""
_INSIDE = 0.8
"""A best score beyond this part of the range may be no peak, but a rise that goes on."""
_CHASM = 0.25
_VALLEY = 0.8
_CREST = 1.1
"""Of `fullest_border`."""


class Verdict(NamedTuple):
    k: int
    reason: str


class Peaks:
    """Of the trials so far, which start with k = 1. The k to be chosen is `least` or more."""

    def __init__(self, sweep: Sweep, least: int) -> None:
        trials = list(sweep.trials.values())
        self._sweep = sweep
        self._trials = trials
        self.inside = [trial for trial in trials if trial.k >= least]
        # Splitting off a few outliers gives a silhouette near 1, and no clusters worth the name.
        sound = [t for t in self.inside if t.k - t.tiny >= 2 and t.tiny <= t.k / 3]
        self._sound = sound or self.inside
        self._silhouettes = {trial.k: trial.silhouette or 0 for trial in self.inside}
        self._sharpness = _sharpness(trials)
        self.best = _best(self._sound)
        """The k that each criterion favours."""
        self.best["elbow"] = max(self._sound, key=lambda t: self._sharpness.get(t.k, 0)).k

    @property
    def beats_noise(self) -> bool:
        """Whether the gap ever rises clearly. On noise it is level, and on one Gaussian it falls.

        The paper stops at the first k whose gap does not rise, which on many clusters is often 1.
        """
        scored = [(t.gap, t.gap_error or 0, t.sse) for t in self._trials if t.gap is not None]
        if len(scored) < 2:
            return False
        gaps, errors, costs = np.array(scored).T
        # The references are fitted less closely than the data, by a share of their fall in cost.
        fall = np.log(costs[0] / np.maximum(costs, costs[costs > 0].min()))
        bar = 3 * np.median(errors) + 3 * errors + _LOOSE_FIT * fall
        return bool((gaps - np.minimum.accumulate(gaps) > bar).any())

    @property
    def is_settled(self) -> bool:
        """Whether all criteria have peaked at one sharp elbow, well before the last k tried."""
        k = self.best["elbow"]
        all_agree = all(self.best.get(name) == k for name in _SCORES)
        return all_agree and self._is_inside(k) and self._sharpness.get(k, 0) >= _SHARP

    @property
    def may_improve(self) -> bool:
        """Whether the last doubling of k gives hope for the next."""
        index_before, index = self._best_in_last_doublings("calinski_harabasz")
        silhouette_before, silhouette = self._best_in_last_doublings("silhouette")
        if index > _INDEX_RISES * index_before:
            return True
        best = max(self._silhouettes.values(), default=0)
        if silhouette > silhouette_before + _SILHOUETTE_RISES and silhouette > _RISING_TO * best:
            return True
        # By itself the gap is no guide: it rises for ever on any table that is not uniform.
        gaps = [trial.gap or 0 for trial in self._trials[-(len(self._trials) // 4 + 1) :]]
        return index > _INDEX_HOLDS * index_before and gaps[-1] > gaps[0] + _GAP_RISES

    def outstanding(self, is_open: bool) -> Verdict | None:
        """The k of clear clusters, if any. A range `is_open` if the user gave it no end."""
        if not self.beats_noise or "silhouette" not in self.best:
            return None
        verdict = (
            self._by_two_peaks()
            or self._by_gap()
            or self._by_silhouette(is_open)
            or self.by_elbow()
        )
        if verdict is None:
            return None
        k = verdict.k
        if k == 2:  # halving one long cloud scores well on every criterion
            return verdict if self._fullest_border(k) < _VALLEY else None
        fewer_will_do = self._silhouettes.get(k - 1, 0) >= _NEARLY * self._silhouettes[k]
        cuts_one = fewer_will_do and self._fullest_border(k) > _CREST
        if cuts_one and self._fullest_border(k - 1) < _VALLEY:
            return Verdict(k - 1, f"{k} scores a little better, but cuts one cluster in two.")
        return verdict

    def _best_in_last_doublings(self, name: str) -> tuple[float, float]:
        """A criterion's best score in the last doubling of k but one, and in the last."""
        top = self._trials[-1].k
        scores = {trial.k: getattr(trial, name) or 0 for trial in self._trials}
        before = [score for k, score in scores.items() if top / 4 < k <= top / 2]
        latest = [score for k, score in scores.items() if k > top / 2]
        return max(before, default=0), max(latest)

    def is_fair(self, k: int) -> bool:
        """Whether its silhouette shows fair structure."""
        return self._silhouettes[k] >= _FAIR

    def _fullest_border(self, k: int) -> float:
        return fullest_border(self._sweep.sample, self._sweep.centers[k])

    def _is_inside(self, k: int) -> bool:
        return k <= _INSIDE * self._trials[-1].k

    def _by_two_peaks(self) -> Verdict | None:
        k = self.best.get("calinski_harabasz")
        rival = self.best["silhouette"]
        if not k or k == rival or k != self.best.get("gap") or not self._is_inside(k):
            return None
        if self._fullest_border(k) > _CREST and self._fullest_border(rival) < _VALLEY:
            return None  # both reward the halving of long clusters
        return Verdict(k, "Calinski-Harabasz and the gap statistic both peak there.")

    def _by_gap(self) -> Verdict | None:
        """Where many clusters overlap, the silhouette is low and level, and favours too few."""
        k = self.best.get("gap", 0)
        is_at_the_elbow = abs(k - self.best["elbow"]) <= 1
        rival = self.best["silhouette"]
        is_unopposed = rival != k and self._silhouettes[rival] < _FAIR
        if k > HANDY[-1] and self._is_inside(k) and is_at_the_elbow and is_unopposed:
            return Verdict(k, "The gap statistic peaks there, at the elbow of the SSE.")
        return None

    def _by_silhouette(self, is_open: bool) -> Verdict | None:
        k = self.best["silhouette"]
        scores = self._silhouettes
        agreeing = [word for name, word in _WORDS.items() if self.best.get(name) == k]
        if not self._is_convincing(k, is_open):
            return None
        if not agreeing and scores[k] >= _STRONG and (finer := self._finer_and_apart(k)):
            reason = f"Its silhouette, {scores[finer]:.2f}, is nearly the best ({scores[k]:.2f} at "
            return Verdict(finer, f"{reason}k = {k}), and all its clusters lie well apart.")
        reason = f"It has the best silhouette, {scores[k]:.2f}"
        if max(scores.values()) > scores[k]:
            reason += ", of those that do more than split off a few outliers"
        if agreeing:
            verb = "agrees" if len(agreeing) == 1 else "agree"
            reason += f"; {' and '.join(agreeing)} {verb}"
        return Verdict(k, f"{reason}.")

    def _finer_and_apart(self, k: int) -> int | None:
        """The silhouette hardly gains from parting small clusters, however far apart they are."""
        scores = self._silhouettes
        for trial in reversed(self._sound):
            is_rival = k < trial.k <= 2 * k and scores[trial.k] >= _NEARLY * scores[k]
            if is_rival and self._fullest_border(trial.k) < _CHASM:
                return trial.k
        return None

    def _is_convincing(self, k: int, is_open: bool) -> bool:
        """Of the k with the best silhouette."""
        score = self._silhouettes[k]
        if not self._is_inside(k):
            return score >= _FAIR and (k <= HANDY[-1] or not is_open)
        # On rows without clusters, Calinski-Harabasz peaks at once or never.
        index_peak = self.best.get("calinski_harabasz", 0)
        both_peak_late = k > HANDY[-1] and index_peak > _EARLY and self._is_inside(index_peak)
        if score >= _FAIR or k == self.best.get("gap"):
            return True
        both_peak_here = k > 2 and k == index_peak and self._fullest_border(k) < _VALLEY
        return score >= _WEAK and (both_peak_late or both_peak_here)

    def by_elbow(self) -> Verdict | None:
        k = self.best["elbow"]
        sharpness = self._sharpness.get(k, 0)
        if sharpness >= (_NOTICEABLE if k == self.best.get("gap") else _SHARP):
            return Verdict(k, "The SSE falls steeply up to it, and little after.")
        return None


def _best(trials: Sequence[Trial]) -> dict[str, int]:
    best = {}
    for name in _SCORES:
        scored = [trial for trial in trials if getattr(trial, name) is not None]
        if scored:
            best[name] = max(scored, key=attrgetter(name)).k
    return best


def _sharpness(trials: Sequence[Trial]) -> Mapping[int, float]:
    """For each k that has two more after it."""
    falls = [(a.sse - b.sse) / (b.k - a.k) for a, b in pairwise(trials)]
    found = {}
    for index, trial in enumerate(trials[1:-2]):
        if (after := max(falls[index + 1 : index + 3])) > 0:
            found[trial.k] = falls[index] / after
    return found
