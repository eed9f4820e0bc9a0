"""What an earlier fit made of a table's columns, for a later one to follow."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

from dclust.tables.feature_kinds import ListFeature, NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference.roles import CONSTANT, EMPTY, LEFT_OUT, ROW_COUNTER, Role
from dclust.tables.preparation.chain import Preparation


@dataclass(frozen=True)
class Precedent:
    """A column near some threshold must not change its role or shape from night to night."""

    features: Mapping[str, Feature] = field(default_factory=dict)
    left_out: Mapping[str, str] = field(default_factory=dict)
    pivots: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, preparation: Preparation, columns: Mapping[str, Role]) -> Self:
        """A column that said nothing is looked at again, and so is the length of a list."""
        features = [each for each in preparation.features if not isinstance(each, ListFeature)]
        left_out = {
            name: each.reason
            for name, each in columns.items()
            if each.role == LEFT_OUT and each.reason not in (CONSTANT, EMPTY, ROW_COUNTER)
        }
        return cls(
            features={feature.name: _without_nulls(feature) for feature in features},
            left_out=left_out,
            pivots=preparation.pivots(),
        )


def _without_nulls(feature: Feature) -> Feature:
    """Those are for the later options to say."""
    if isinstance(feature, NumberFeature):
        feature = replace(feature, null_values=())
    return replace(feature, nulls=())
