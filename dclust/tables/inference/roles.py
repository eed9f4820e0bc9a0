"""What each column is for: id, weight, feature or nothing."""

import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace

from dclust.errors import InputError
from dclust.limits import MOST_COLUMNS
from dclust.options.table import ColumnChoice, Reading
from dclust.spelling import Spelling, option
from dclust.tables.arrays import is_number, is_number_list
from dclust.tables.feature_kinds import NumberFeature, ParsedFeature
from dclust.tables.features import Feature, widths
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import Judge
from dclust.tables.labels import Ids
from dclust.tables.schema import Schema
from dclust.tables.table import Table

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KEY = re.compile(
    "(account|client|contact|cust|customer|device|employee|household|invoice|item|member|order"
    "|patient|person|product|record|row|session|shop|store|subscriber|transaction|user|visitor)"
    "(id|key|no|nr)"
)
"""Databases that fold case leave no boundary between the words."""
_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|index|level_0|__null_dask_index__|__index_level_\d+__|")


@dataclass(frozen=True)
class Role:
    """What a column is for, and why."""

    role: str
    reason: str


@dataclass(frozen=True)
class Roles:
    """A table's features, ids and weight.

    `named` features were asked for by name; `left_out` says why a column has no role.
    """

    features: tuple[Feature, ...]
    ids: Ids
    weight: Feature | None
    left_out: Mapping[str, str]
    named: bool = False
    id_reason: str = ""

    def __post_init__(self) -> None:
        if not self.features:
            why = "; ".join(f"{name!r}: {why}" for name, why in list(self.left_out.items())[:5])
            cause = f" ({why})." if why else f". If it is CSV, check {option('delimiter')}."
            raise InputError(
                f"No numeric column is left to cluster on{cause} "
                f"To use text or dates, name them in {option('columns')}."
            )
        width = sum(widths(self.features))
        if width > MOST_COLUMNS:
            raise InputError(f"{width:,} feature values are past the limit of {MOST_COLUMNS:,}.")

    @classmethod
    def assign(cls, table: Table, choice: ColumnChoice, options: Reading) -> "Roles":
        """The roles that the user chose, and for the other columns those that suit them."""
        schema = table.schema
        choice = _resolved(schema, choice)
        named = bool(choice.columns)
        spoken_for = {*choice.columns, *choice.exclude, choice.weight}
        id_column = choice.id or _only_id_like(schema, spoken_for)
        others = [name for name in schema.columns if name not in (id_column, choice.weight)]
        left_out = {}
        for name in others:
            if why := _by_name(schema, name, choice):
                left_out[name] = why
        candidates = [name for name in choice.columns or others if name not in left_out]

        def worth_a_look(name: str) -> bool:
            column = schema[name]
            return (
                name in spoken_for
                or column.untyped
                or column.has(is_number)
                or column.has(is_number_list)
            )

        in_use = [*candidates, *filter(None, (id_column, choice.weight))]
        evidence = gather(table, [name for name in in_use if worth_a_look(name)], options)
        judge = Judge.of(table, evidence.values(), options)
        features = []
        for name in candidates:
            verdict = judge.feature(schema[name], evidence.get(name, Evidence()), named)
            if isinstance(verdict, Feature):
                features.append(verdict)
            elif named:
                raise InputError(f"Column {name!r} is {verdict}, so it cannot be a feature.")
            else:
                left_out[name] = verdict
        weight = None
        if choice.weight:
            weight = judge.adapted(
                NumberFeature(choice.weight), schema[choice.weight], evidence[choice.weight]
            )
        return cls(
            features=tuple(features),
            ids=Ids.of(schema, id_column, evidence.get(id_column or "")),
            weight=weight,
            left_out=left_out,
            named=named,
            id_reason=_given_by("id") if choice.id else "the only column named like an id",
        )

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
        if id_column and schema[id_column].untyped:
            unsure.append(id_column)
        with_own_nulls = replace(options, nulls=(*options.nulls, *features[0].nulls))
        evidence = gather(table, list(dict.fromkeys(unsure)), with_own_nulls)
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

    def without(self, reasons: Mapping[str, str]) -> "Roles":
        features = tuple(feature for feature in self.features if feature.name not in reasons)
        return replace(self, features=features, left_out={**self.left_out, **reasons})

    def explained(self, spelling: Spelling) -> dict[str, Role]:
        roles = {feature.name: Role("feature", feature.explanation) for feature in self.features}
        if self.ids.column:
            roles[self.ids.column] = Role("id", self.id_reason)
        if self.weight:
            roles[self.weight.name] = Role("weight", _given_by("weight"))
        roles |= {name: Role("left out", why) for name, why in self.left_out.items()}
        return {name: Role(each.role, spelling.of(each.reason)) for name, each in roles.items()}


def _resolved(schema: Schema, choice: ColumnChoice) -> ColumnChoice:
    """The choice, in the table's own spelling of each name."""
    given: dict[str, str] = {}

    def resolve(role: str, name: str) -> str:
        name = schema[name].name
        if name in given:
            raise InputError(f"Column {name!r} is named twice: {given[name]} and {option(role)}.")
        given[name] = option(role)
        return name

    return ColumnChoice(
        id=choice.id and resolve("id", choice.id),
        columns=[resolve("columns", name) for name in choice.columns],
        exclude=[resolve("exclude", name) for name in dict.fromkeys(choice.exclude)],
        weight=choice.weight and resolve("weight", choice.weight),
    )


def _given_by(name: str) -> str:
    return f"given by {option(name)}"


def _only_id_like(schema: Schema, spoken_for: Container[str | None]) -> str | None:
    id_like = [name for name in schema.columns if _is_id_name(name) and name not in spoken_for]
    return id_like[0] if len(id_like) == 1 else None


def _is_id_name(name: str) -> bool:
    """`CustomerID`, `cust_id` and `USERID` are; `Kidhome` and `PAID` are not."""
    words = [word.lower() for word in _WORDS.findall(name)]
    return "id" in words or bool(_KEY.fullmatch("".join(words)))


def _by_name(schema: Schema, name: str, choice: ColumnChoice) -> str | None:
    """Why a column is no feature, whatever it holds."""
    if name in choice.exclude:
        return "excluded"
    if choice.columns:
        return None if name in choice.columns else f"not in {option('columns')}"
    if name in schema.indexes or _INDEX.fullmatch(name):
        return "a row index"
    if _is_id_name(name):
        return "named like an id"
    return "a partition folder" if schema[name].in_folders else None
