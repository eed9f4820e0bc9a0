"""What an earlier fit made of a table's columns, for a later one to follow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference.reasons import CONSTANT, EMPTY, ROW_COUNTER
from dclust.tables.inference.roles import LEFT_OUT, Role
from dclust.tables.preparation.chain import Preparation
from dclust.tables.text import null_values


@dataclass(frozen=True)
class Precedent:
    """A column near some threshold must not change its role or shape from night to night."""

    features: Mapping[str, Feature] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    pivots: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls, preparation: Preparation, columns: Mapping[str, Role], nulls: Sequence[str]
    ) -> Self:
        """A column that said nothing is looked at again. `nulls` are the later fit's."""
        left_out = {
            name: each.reason
            for name, each in columns.items()
            if each.role == LEFT_OUT and each.reason not in (CONSTANT, EMPTY, ROW_COUNTER)
        }
        return cls(
            features={each.name: _with_only(nulls, each) for each in preparation.features},
            left_out=left_out,
            pivots=preparation.pivots(),
        )


def _with_only(nulls: Sequence[str], feature: Feature) -> Feature:
    """Less the spellings of a missing number that the user no longer gives."""
    if not isinstance(feature, NumberFeature):
        return feature
    values = null_values(nulls)
    return replace(
        feature,
        nulls=tuple(null for null in feature.nulls if null in nulls),
        null_values=tuple(value for value in feature.null_values if value in values),
    )
