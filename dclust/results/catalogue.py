"""The methods by name, and the kinds of model that they fit."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from dclust.engine.points import Points
from dclust.errors import InputError
from dclust.kernels.chance import Chance
from dclust.methods.canopy import Canopies, CanopyMethod
from dclust.methods.canopy_kmeans import CanopyKMeansMethod
from dclust.methods.choosing_k import Choice, KRange, parse_k
from dclust.methods.fitted import Centroids, Fit, Fitted
from dclust.methods.kmeans import KMeansMethod
from dclust.methods.minibatch import MiniBatchMethod
from dclust.methods.trimmed import Trimmed

METHODS: dict[str, Any] = {
    "kmeans": KMeansMethod,
    "minibatch": MiniBatchMethod,
    "canopy": CanopyMethod,
    "canopy-kmeans": CanopyKMeansMethod,
}

MODELS: dict[str, type[Fitted]] = {
    "centroids": Centroids,
    "canopies": Canopies,
    "trimmed": Trimmed,
}
"""By the name in the model file."""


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
        known, k = [field.name for field in fields(METHODS[name])], parse_k(k)
        for setting in settings:
            if setting == "outliers" not in known:
                raise InputError(f"--outliers is for --method kmeans, not {name}.")
            if setting not in known:
                raise InputError(f"{name} has no setting {setting!r}. It has {', '.join(known)}.")
        if k is not None and "n_clusters" not in known:
            raise InputError(f"{name} finds the number of clusters itself; leave out -k.")
        if k is not None and settings.get("n_clusters", k) != k:
            raise InputError("-k and --set n_clusters disagree. Give one of them.")
        if k is not None and not isinstance(k, KRange):
            return cls(name, METHODS[name](**{**settings, "n_clusters": k}), None)
        method = METHODS[name](**settings)
        given_centers = not isinstance(settings.get("init", ""), str)
        if k and given_centers:
            raise InputError("The centres in init fix the number of clusters; leave out -k.")
        settled = given_centers or settings.get("n_clusters") or getattr(method, "finds_k", False)
        return cls(name, method, k or (KRange() if "n_clusters" in known and not settled else None))

    def with_k(self, k: int) -> "Plan":
        if "n_clusters" not in {field.name for field in fields(self.method)}:
            return self
        return Plan(self.name, replace(self.method, n_clusters=k), None)

    def run(self, points: Points, seed: int) -> tuple["Plan", Fit, Choice | None]:
        """The plan as carried out. A chosen k gives the very model that asking for it gives."""
        choice = None
        if self.wanted:
            choice = self.method.choose_k(points, self.wanted, Chance(seed).of("k"))
        plan = self.with_k(choice.k) if choice else self
        found = plan.method.fit(points, Chance(seed))
        found.warn_if_short()
        if not len(found.model.centers):
            raise InputError(f"{self.name} found only noise, with {dict(found.findings)}.")
        return plan, found, choice
