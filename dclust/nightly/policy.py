"""Tonight's centres: stepped from last night's, frozen, or fitted anew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dclust.kernels.buffers import Array
from dclust.methods.centroid.assign import cell_means, tally_at
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.plan import Plan
from dclust.nightly.job import ModelTable
from dclust.nightly.summary import Action, Challenger
from dclust.results.model import TableModel
from dclust.results.pipeline import Pipeline
from dclust.results.summaries import Fitting
from dclust.tables.features import Feature
from dclust.tables.preparation.chain import Preparation

METHOD = "kmeans"


@dataclass(frozen=True)
class Centers:
    """`action` is what was done. Unless that is a refit, `fitting` is mostly the challenger's."""

    clusters: Centroids
    action: Action
    fitting: Fitting
    challenger: Challenger | None = None


def refitted(pipeline: Pipeline, settings: ModelTable, k: int | str) -> Centers:
    outcome = pipeline.fit(Plan.of(METHOD, k, {"effort": settings.effort}), settings.seed)
    return Centers(Centroids(outcome.model.centers), "refit", Fitting.of(outcome))


def continued(pipeline: Pipeline, last: TableModel, settings: ModelTable) -> Centers:
    """One Lloyd step from `last`, or none if it is frozen, unless a challenger takes over."""
    points = pipeline.points
    centers = last.clusters.centers
    steps = 0
    if settings.policy == "step":
        centers = _carried(last, pipeline.preparation)
        means, mass, _ = cell_means(points, centers)
        centers = np.where(mass[:, None] > 0, means, centers)  # an empty segment keeps its meaning
        steps = 1

    fresh = refitted(pipeline, settings, min(len(centers), points.survey.rows))
    own_sse = tally_at(points, centers).sse
    best_sse = tally_at(points, fresh.clusters.centers).sse
    excess = own_sse / best_sse - 1 if best_sse else float(own_sse > 0)
    better = excess > settings.challenger_margin
    challenger = Challenger(
        sse=best_sse, excess=excess, better=better, adopted=better and settings.adopt_challenger
    )
    if challenger.adopted:
        return replace(fresh, challenger=challenger)
    fitting = replace(fresh.fitting, iterations=steps, history=())
    return Centers(Centroids(centers), settings.policy, fitting, challenger)


def same_features(model: TableModel, preparation: Preparation) -> bool:
    """But for their order, and for the levels of a text."""
    return _shapes(model.preparation.features) == _shapes(preparation.features)


def _shapes(features: Sequence[Feature]) -> set[tuple[str, str, int | None]]:
    return {(each.name, each.kind, None if each.is_one_hot else each.width) for each in features}


def _carried(last: TableModel, preparation: Preparation) -> Array:
    """Last night's centres under tonight's scaling. A level that is new starts at 0."""
    known = dict(zip(_columns(last.preparation.features), last.centers.T, strict=True))
    absent = np.zeros(len(last.cluster_ids))
    rows = np.column_stack([known.get(name, absent) for name in _columns(preparation.features)])
    return preparation.apply(np.array(rows, order="C"), has_missing=False).rows


def _columns(features: tuple[Feature, ...]) -> list[tuple[str, object]]:
    return [(feature.name, key) for feature in features for key in feature.column_keys]
