"""The methods by name, and the kinds of model that they fit."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from dclust.bounds import native
from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.random_stream import RandomStream
from dclust.methods.canopy.canopies import Canopies, CanopyMethod
from dclust.methods.canopy.canopy_kmeans import CanopyKMeansMethod
from dclust.methods.centroid.isodata import IsodataMethod
from dclust.methods.centroid.kmeans import KMeansMethod
from dclust.methods.centroid.kmedians import KMediansMethod
from dclust.methods.centroid.kmedoids import KMedoidsMethod
from dclust.methods.centroid.maxmin import MaxMinMethod
from dclust.methods.centroid.minibatch import MiniBatchMethod
from dclust.methods.centroid.trimmed import Trimmed
from dclust.methods.choosing_k.by_kmeans import Choice, KRange, parse_k
from dclust.methods.density.dbscan import Cores, DbscanMethod
from dclust.methods.density.meanshift import MeanShiftMethod
from dclust.methods.fitted import Centroids, FitResult, Model
from dclust.methods.graph.kernel_kmeans import KernelCentroids, KernelMethod
from dclust.methods.graph.spectral import SpectralMethod
from dclust.methods.grid.dense_cells import DenseCells, GridMethod
from dclust.methods.hierarchical.agglomerative import AgglomerativeMethod
from dclust.methods.hierarchical.bisecting import BisectingMethod, Bisections
from dclust.methods.shapes import Exemplars
from dclust.methods.soft.fuzzy import FuzzyCentroids, FuzzyMethod
from dclust.methods.soft.mixture import Mixture, MixtureMethod
from dclust.spelling import option
from dclust.stats.column_ranges import require_wide_enough

METHODS: dict[str, Any] = {
    "kmeans": KMeansMethod,
    "minibatch": MiniBatchMethod,
    "canopy": CanopyMethod,
    "canopy-kmeans": CanopyKMeansMethod,
    "bisecting": BisectingMethod,
    "kmedians": KMediansMethod,
    "kmedoids": KMedoidsMethod,
    "isodata": IsodataMethod,
    "maxmin": MaxMinMethod,
    "gmm": MixtureMethod,
    "fuzzy": FuzzyMethod,
    "dbscan": DbscanMethod,
    "grid": GridMethod,
    "agglomerative": AgglomerativeMethod,
    "meanshift": MeanShiftMethod,
    "kernel": KernelMethod,
    "spectral": SpectralMethod,
}

MODELS: dict[str, type[Model]] = {
    "centroids": Centroids,
    "canopies": Canopies,
    "trimmed": Trimmed,
    "bisections": Bisections,
    "mixture": Mixture,
    "fuzzy": FuzzyCentroids,
    "cores": Cores,
    "cells": DenseCells,
    "exemplars": Exemplars,
    "kernel": KernelCentroids,
}
"""By the name in the model file."""


def k_setting(name: str) -> str:
    """What a method calls the number of clusters; "" if it takes none."""
    known = {field.name for field in fields(METHODS[name])}
    return next(iter(known & {"n_clusters", "n_components"}), "")


@dataclass(frozen=True)
class Plan:
    """A method with its settings, and the range in which k is still to be chosen, if it is."""

    name: str
    method: Any
    wanted: KRange | None

    @classmethod
    def of(cls, name: str, k: Any, settings: Mapping[str, Any]) -> "Plan":
        if name not in METHODS:
            raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
        settings = {name: native(value) for name, value in settings.items()}
        known, k = [field.name for field in fields(METHODS[name])], parse_k(k)
        for setting in settings:
            if setting == "outliers" not in known:
                raise InputError(
                    f"{option('outliers')} is for {option('method', 'kmeans')}, not {name}."
                )
            if setting not in known:
                raise InputError(f"{name} has no setting {setting!r}. It has {', '.join(known)}.")
        count = k_setting(name)
        if k is not None and not count:
            raise InputError(
                f"{name} finds the number of clusters itself; leave out {option('k')}."
            )
        if k is not None and settings.get(count, k) != k:
            raise InputError(
                f"{option('k')} and the {count} in {option('settings')} disagree. Give one of them."
            )
        if k is not None and not isinstance(k, KRange):
            return cls(name, METHODS[name](**{**settings, count: k}), None)
        method = METHODS[name](**settings)
        given_centers = not isinstance(settings.get("init", ""), str)
        if k and given_centers:
            raise InputError(
                f"The centres in init fix the number of clusters; leave out {option('k')}."
            )
        settled = given_centers or settings.get(count) or getattr(method, "finds_k", False)
        return cls(name, method, k or (KRange() if count and not settled else None))

    def with_k(self, k: int) -> "Plan":
        return Plan(self.name, replace(self.method, **{k_setting(self.name): k}), None)

    def run(self, points: Points, seed: int) -> tuple["Plan", FitResult, Choice | None]:
        """The plan as carried out. A chosen k gives the very model that asking for it gives."""
        require_wide_enough(points)
        choice = None
        if self.wanted:
            choice = self.method.choose_k(points, self.wanted, RandomStream(seed).of("k"))
            if "elbow" in choice.best and self.name != "kmeans":
                choice = replace(choice, reason=f"{choice.reason} The scores are those of k-means.")
        plan = self.with_k(choice.k) if choice else self
        found = plan.method.fit(points, RandomStream(seed))
        found.warn_if_short()
        if not len(found.model.centers):
            used = ", ".join(
                f"{n}={v:.4g}" for n, v in found.findings.items() if isinstance(v, float)
            )
            raise InputError(
                f"{self.name} found only noise, with {used}. Lower min_samples, or widen the reach."
            )
        return plan, found, choice
