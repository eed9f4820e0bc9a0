"""Tonight's centres: stepped from last night's, frozen, or fitted anew."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dclust.batch.fitting import describe_fit
from dclust.engine.points import Points
from dclust.kernels.buffers import Array
from dclust.methods.centroid.assign import cell_means, tally_at
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.plan import Plan
from dclust.nightly.job import ModelTable
from dclust.results.model import TableModel
from dclust.tables.features import Feature
from dclust.tables.preparation.chain import Preparation

STEP, FROZEN, REFIT = "step", "frozen", "refit"


@dataclass(frozen=True)
class Centers:
    """`action` is what was done; `summary` describes the fit and the challenger."""

    fitted: Centroids
    action: str
    summary: dict[str, Any]


def refitted(points: Points, settings: ModelTable, k: int | str) -> Centers:
    found = Plan.of("kmeans", k, {"effort": settings.effort}).run(points, settings.seed)
    summary = describe_fit(found) | {"challenger": None}
    return Centers(Centroids(found.model.centers), REFIT, summary)


def continued(
    points: Points, preparation: Preparation, last: TableModel, settings: ModelTable
) -> Centers:
    """One Lloyd step from `last`, or none if it is frozen, unless a challenger takes over."""
    centers, action = last.clusters.centers, settings.policy
    if action == STEP:
        centers = _carried(last, preparation)
        means, mass, _ = cell_means(points, centers)
        centers = np.where(mass[:, None] > 0, means, centers)  # an empty segment keeps its meaning
    fresh = refitted(points, settings, min(len(centers), points.survey.rows))
    own, best = (tally_at(points, each).sse for each in (centers, fresh.fitted.centers))
    excess = own / best - 1 if best else float(own > 0)
    better = excess > settings.challenger_margin
    adopted = better and settings.adopt_challenger
    verdict = {"challenger": {"sse": best, "excess": excess, "better": better, "adopted": adopted}}
    if adopted:
        return Centers(fresh.fitted, REFIT, fresh.summary | verdict)
    steps = {"iterations": int(action == STEP), "history": []}
    return Centers(Centroids(centers), action, fresh.summary | steps | verdict)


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
    return np.array(preparation.apply(rows, has_missing=False))


def _columns(features: tuple[Feature, ...]) -> list[tuple[str, object]]:
    return [(feature.name, key) for feature in features for key in feature.column_keys]
