"""What a fit returns."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Generic, TypeVar

from dclust.engine.groups import Groups
from dclust.errors import FewerClustersWarning
from dclust.methods.findings import Estimate, Finding
from dclust.methods.models import Model

_Model = TypeVar("_Model", bound=Model, covariant=True)


@dataclass(frozen=True)
class Iteration:
    """One line of a fit's history.

    `sse` is the cost after the move, or None where the stop rule had no use for it.
    `shift` is the longest move of a centre, and `restarted` counts empty clusters.
    """

    iteration: int
    sse: float | None
    shift: float | None
    restarted: int


@dataclass(frozen=True)
class FitResult(Generic[_Model]):
    """A model, and how it came about."""

    model: _Model
    _: KW_ONLY
    iterations: int = 1
    history: Sequence[Iteration] = ()
    findings: Sequence[Finding] = ()
    asked: int = 0
    """The clusters that were wanted, if fewer should be warned of."""
    labels: Groups | None = None
    """Each block's `Labels`, if the fit knows them better or sooner than the model would."""
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """For the estimator alone, being too large for a summary."""

    def found(self, key: str) -> Any:
        """The value of one of the findings, or None."""
        for finding in self.findings:
            if finding.key == key:
                return finding.to_json()
        return None

    def warn_if_short(self) -> None:
        if self.model.k < self.asked:
            warnings.warn(
                f"Found {self.model.k:,} of the {self.asked:,} clusters asked for: "
                "the data has no more distinct rows with any weight.",
                FewerClustersWarning,
                stacklevel=3,
            )


def last_cost(history: Sequence[Iteration]) -> Estimate:
    """The finding `cost`, for a method that minimises something other than the SSE."""
    return Estimate("cost", history[-1].sse or 0.0)
