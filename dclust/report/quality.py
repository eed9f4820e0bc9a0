"""The section on how good the segments are, and how the fit went."""

import math
from typing import Any

import numpy as np

from dclust.metrics.silhouettes import LEAST_QUOTA, Silhouette, from_sample
from dclust.report.charts import curve
from dclust.report.page import Cell, Grid, Section, Text, Tiles
from dclust.report.profile import Profile
from dclust.report.segments import Segments
from dclust.results.summaries import FittedSummary, Fitting
from dclust.stats.strata import quota_for, ranks_within
from dclust.wording import counted, figure

_MOST_SCORED = 3000
_MOST_PRODUCTS = 4e8
"""Of rows by rows by columns, in the silhouette."""
_MOST_DRAWN = 500


def sampled_silhouette(profile: Profile) -> Silhouette | None:
    """From the profile's sample, so that it takes no pass."""
    k = len(profile.sizes)
    counts = (profile.sample.labels < k) & (profile.sample.columns["weights"] > 0)
    sample = profile.sample.at(np.flatnonzero(counts))
    stands_for = profile.stands_for[counts]
    drawn = np.bincount(sample.labels, minlength=k)
    width = max(1, sample.columns["rows"].size // max(1, len(sample.labels)))
    quota = quota_for(drawn, min(_MOST_SCORED, int((_MOST_PRODUCTS / width) ** 0.5)))
    if np.count_nonzero(drawn) < 2 or quota < min(LEAST_QUOTA, drawn.max()):
        return None

    weights = sample.columns["weights"]
    few = sample.at(np.flatnonzero(ranks_within(sample.labels) < quota))
    return from_sample(
        few.columns["rows"],
        few.labels,
        few.columns["weights"],
        sizes=np.rint(np.bincount(sample.labels, stands_for, k)),
        mass=np.bincount(sample.labels, stands_for * weights, k),
        repeats=bool((weights == np.rint(weights)).all()),
        folds=8,
    )


def quality_section(segments: Segments, silhouette: Silhouette | None) -> Section:
    summary = segments.summary
    profile = segments.profile
    blocks: list[Any] = []
    if silhouette:
        blocks.append(Text(_in_words(silhouette)))
    costs = (
        f"The sum of squared distances to the centres (SSE) is {figure(summary.clusters.sse)}. "
        "A radius is the usual distance of a segment's rows from its centre. Both are in prepared "
        "units."
    )
    blocks.append(Text(costs))

    scores = silhouette.by_cluster if silhouette else np.full(summary.clusters.k, np.nan)
    lines = [
        [segments.title(cluster), figure(profile.model.radii[cluster]), _bar(scores[cluster])]
        for cluster in segments.with_cards
    ]
    blocks.append(Grid(["Segment", "Radius", "Silhouette"], lines))
    if isinstance(summary, FittedSummary) and summary.fitting.history:
        blocks += _history(summary.fitting)
    return Section("Quality", blocks)


def _in_words(silhouette: Silhouette) -> str:
    error = f" ± {silhouette.standard_error:.3f}" if silhouette.standard_error else ""
    return (
        f"The silhouette is {silhouette.score:.3f}{error}, from {silhouette.rows:,} rows. "
        "Above 0.5 the segments lie well apart; below 0.25 they run into one another. It "
        "favours round segments."
    )


def _bar(score: float) -> str | Cell:
    return "–" if np.isnan(score) else Cell(f"{score:.2f}", bar=max(0, score))


def _history(fitting: Fitting) -> list[Any]:
    series = {
        "Cost after each iteration": [line.sse for line in fitting.history],
        "Longest move of a centre": [line.shift for line in fitting.history],
    }
    charts = []
    for title, values in series.items():
        pairs = zip(fitting.history, values, strict=True)
        known = [(line.iteration, value) for line, value in pairs if value is not None]
        if len(known) > 1:
            xs, ys = zip(*known[:: math.ceil(len(known) / _MOST_DRAWN)], strict=True)
            charts.append(curve(title, "Iteration", xs, ys))
    at_limit = fitting.iterations == fitting.settings.get("max_iter")
    ending = "stopped at its limit of" if at_limit else "ended after"
    return [Text(f"The fit {ending} {counted(fitting.iterations, 'iteration')}."), Tiles(charts)]
