"""What each column is for: id, weight, feature or nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from dclust.errors import InputError
from dclust.limits import MOST_COLUMNS
from dclust.options.table import Reading
from dclust.spelling import Spelling, option
from dclust.tables.feature_kinds import NumberFeature, ParsedFeature
from dclust.tables.features import Feature, widths
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import Judge
from dclust.tables.labels import Ids
from dclust.tables.table import Table

LEFT_OUT = "left out"


@dataclass(frozen=True)
class Role:
    """What a column is for, and why."""

    role: str
    reason: str


@dataclass(frozen=True)
class Roles:
    """A table's features, ids and weight.

    `left_out` says why a column has no role.
    """

    features: tuple[Feature, ...]
    ids: Ids
    weight: Feature | None
    left_out: Mapping[str, str]
    id_reason: str = ""
    named: frozenset[str] = frozenset()
    """Features that the user asked for by name."""
    as_is: frozenset[str] = frozenset()
    held: frozenset[str] = frozenset()
    """Features that are as an earlier fit had them."""
    keys: Sequence[str] = ()
    """Columns that were left out as keys, one of which may yet be the id."""

    def __post_init__(self) -> None:
        if not self.features:
            why = "; ".join(f"{name!r}: {why}" for name, why in list(self.left_out.items())[:5])
            cause = f" ({why})." if why else f". If it is CSV, check {option('delimiter')}."
            raise InputError(
                f"No numeric column, and no text with few levels, is left to cluster on{cause} "
                f"To use one all the same, name it in {option('columns')}."
            )
        width = sum(widths(self.features))
        sparse = [feature.name for feature in self.features if feature.is_sparse]
        if sparse and len(self.features) > 1:
            raise InputError(
                f"Column {sparse[0]!r} has sparse vectors, so it must be the only feature. "
                "Put the others into the vector, or leave them out."
            )
        if width > MOST_COLUMNS and not sparse:
            raise InputError(f"{width:,} feature values are past the limit of {MOST_COLUMNS:,}.")

    @classmethod
    def of_model(
        cls,
        table: Table,
        features: Sequence[Feature],
        id_column: str | None,
        weight: str | None,
        options: Reading,
    ) -> "Roles":
        """A stored model's columns in another table, which may be written another way."""
        schema = table.schema
        wanted = [*features, NumberFeature(weight, nulls=features[0].nulls)] if weight else features
        wanted = [replace(feature, name=schema[feature.name].name) for feature in wanted]
        unsure = [feature.name for feature in wanted if isinstance(feature, ParsedFeature)]
        id_column = id_column and schema[id_column].name
        with_own_nulls = replace(options, nulls=(*options.nulls, *features[0].nulls))
        evidence = gather(table, unsure, with_own_nulls, ids=[id_column] if id_column else [])
        judge = Judge.of(table, evidence.values(), options)
        adapted = [
            judge.adapted(feature, schema[feature.name], evidence.get(feature.name, Evidence()))
            for feature in wanted
        ]
        return cls(
            features=tuple(adapted[: len(features)]),
            ids=Ids.of(schema, id_column, evidence.get(id_column or "")),
            weight=adapted[-1] if weight else None,
            left_out={},
        )

    @property
    def id_is_given(self) -> bool:
        return self.id_reason == given_by("id")

    def explained(self, spelling: Spelling) -> dict[str, Role]:
        roles = {feature.name: Role("feature", feature.explanation) for feature in self.features}
        if self.ids.column:
            roles[self.ids.column] = Role("id", self.id_reason)
        if self.weight:
            roles[self.weight.name] = Role("weight", given_by("weight"))
        roles |= {name: Role(LEFT_OUT, why) for name, why in self.left_out.items()}
        return {name: Role(each.role, spelling.of(each.reason)) for name, each in roles.items()}


def given_by(name: str) -> str:
    return f"given by {option(name)}"
