"""How far each segment can be trusted: its stability under resampling, and a word for that."""

import math
from functools import partial

from dclust.kernels.random_stream import RandomStream
from dclust.limits import MOST_EXPLAINED_CLUSTERS
from dclust.methods.base import Method
from dclust.methods.resampling import LabelledSample
from dclust.report.profile import Profile
from dclust.tables.features import held_width

_WORDS = {"very stable": 0.85, "stable": 0.75, "loose": 0.6, "unstable": 0.0}
"""Each with the least overlap that earns it, after Hennig's rule of thumb."""


def stability_of(profile: Profile, method: Method, seed: int) -> tuple[float | None, ...] | None:
    """For each cluster. None for many clusters, or if a sample cannot stand in for the table."""
    k = len(profile.sizes)
    rows = round(profile.stands_for.sum())
    sample = profile.sample
    if k > MOST_EXPLAINED_CLUSTERS:
        return None
    budget = method.resampling(k, rows, held_width(profile.model.preparation.features))
    if budget is None:
        return None
    labelled = LabelledSample(
        rows=sample.columns["rows"],
        labels=sample.labels,
        k=k,
        stands_for=profile.stands_for,
        weights=sample.columns["weights"],
    )
    refit = partial(method.refitted, k, rows)
    overlaps = labelled.stability(refit, budget, RandomStream(seed).of("stability"))
    return tuple(None if math.isnan(each) else round(each, 4) for each in overlaps.tolist())


def is_stable(overlap: float) -> bool:
    return round(overlap, 2) >= _WORDS["stable"]


def stability_word(overlap: float | None) -> str:
    if overlap is None:
        return "–"
    return next(word for word, least in _WORDS.items() if round(overlap, 2) >= least)
