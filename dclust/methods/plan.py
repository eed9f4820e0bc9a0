"""A method as the user asked for it: by name, with settings, and with a k that may be open."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from operator import attrgetter
from typing import Any, Generic

from dclust.bounds import bounds_of, native
from dclust.errors import InputError
from dclust.kernels.random_stream import RandomStream
from dclust.methods.base import Method
from dclust.methods.choosing_k.ranges import Choice, KRange, parse_k
from dclust.methods.findings import Estimate
from dclust.methods.means import AnyPoints, with_centers
from dclust.methods.models import CenteredModel, Model
from dclust.methods.registry import METHODS, method_named
from dclust.methods.result import FitResult
from dclust.spelling import option
from dclust.stats.column_ranges import require_wide_enough

_TRAITS = {
    "outliers": attrgetter("takes_outliers"),
    "min_size": attrgetter("takes_sizes"),
    "max_size": attrgetter("takes_sizes"),
}


@dataclass(frozen=True)
class Outcome(Generic[AnyPoints]):
    """A plan carried out."""

    method: Method
    """With the k that was chosen."""
    seed: int
    choice: Choice | None
    result: FitResult[Model]
    model: CenteredModel
    points: AnyPoints
    """With any labels that the fit left on them."""


@dataclass(frozen=True)
class Plan:
    """`wanted` is the range in which k is still to be chosen, if it is."""

    name: str
    method: Method
    wanted: KRange | None

    @classmethod
    def of(
        cls,
        name: str,
        k: int | str | range | None,
        settings: Mapping[str, Any],
        **options: float | None,
    ) -> "Plan":
        """`options` are the settings that have an option of their own, such as `outliers`."""
        kind = method_named(name)
        settings = {setting: native(value) for setting, value in settings.items()}
        given = {setting: value for setting, value in options.items() if value is not None}
        _require_known(name, kind, settings, given)
        settings |= given

        asked = parse_k(k)
        if asked is None:
            method = kind(**settings)
            is_settled = method.k is not None or method.finds_k or method.has_given_centers
            return cls(name, method, None if is_settled else KRange())
        if kind.k_setting is None:
            raise InputError(
                f"{name} finds the number of clusters itself; leave out {option('k')}."
            )
        if settings.get(kind.k_setting) not in (None, asked):
            raise InputError(
                f"{option('k')} and the {kind.k_setting} in {option('settings')} disagree. "
                "Give one of them."
            )
        if isinstance(asked, KRange):
            method = kind(**settings)
            if method.has_given_centers:
                raise InputError(
                    f"The centres given fix the number of clusters; leave out {option('k')}."
                )
            replace(method, **{kind.k_setting: asked.least})  # settings that no k suits fail now
            return cls(name, method, asked)
        for bound in bounds_of(kind, kind.k_setting):
            bound.check(option("k"), asked)
        return cls(name, kind(**settings | {kind.k_setting: asked}), None)

    def require_takes_sparse(self) -> None:
        self.method.require_takes_sparse()
        if self.wanted:
            raise InputError(
                f"The number of clusters is not chosen for sparse rows. Give {option('k')}; or, to "
                f"cluster the other columns, name the vector in {option('exclude')}."
            )

    def run(self, points: AnyPoints, seed: int) -> Outcome[AnyPoints]:
        """A chosen k gives the very model that asking for it gives."""
        require_wide_enough(points)
        method = self.method
        choice = None
        if self.wanted and method.k_setting:
            choice = method.choose_k(points, self.wanted, RandomStream(seed))
            method = replace(method, **{method.k_setting: choice.k})
        result = method.fit(points, RandomStream(seed))
        result.warn_if_short()
        if not result.model.k:
            raise self._only_noise(result)
        model, points = with_centers(result, points)
        return Outcome(method, seed, choice, result, model, points)

    def _only_noise(self, result: FitResult[Model]) -> InputError:
        used = [each for each in result.findings if isinstance(each, Estimate) and each.shown]
        figures = ", ".join(f"{each.key}={each.value:.4g}" for each in used)
        settings = f", with {figures}" if used else ""
        return InputError(f"{self.name} found only noise{settings}. {self.method.against_noise}")


def _require_known(
    name: str, kind: type[Method], settings: Collection[str], options: Collection[str]
) -> None:
    known = [each.name for each in fields(kind)]
    for setting, takes in _TRAITS.items():
        # ISODATA has a `min_size` of its own, which means something else.
        is_meant = setting in options or (setting in settings and setting not in known)
        if is_meant and not takes(kind):
            able = [option("method", each) for each in METHODS if takes(method_named(each))]
            raise InputError(f"{option(setting)} is for {' or '.join(able)}, not {name}.")
    for setting in settings:
        if setting not in known:
            raise InputError(f"{name} has no setting {setting!r}. It has {', '.join(known)}.")
