"""What each column is for: id, weight, feature or nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from dclust.errors import InputError
from dclust.limits import MOST_COLUMNS
from dclust.tables.schema import Schema, plain

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_KEY = re.compile(
    "(account|client|contact|cust|customer|device|employee|household|invoice|item|member|order"
    "|patient|person|product|record|row|session|shop|store|subscriber|transaction|user|visitor)"
    "(id|key|no|nr)"
)
"""Databases that fold case leave no boundary between the words."""
_COUNTER = re.compile(r"Unnamed: \d+|__null_dask_index__|__index_level_\d+__|^$")


@dataclass(frozen=True)
class ColumnChoice:
    """What the user said of the columns."""

    id: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weight: str | None = None

    @classmethod
    def of(
        cls,
        id: str | None,
        columns: Sequence[str] | None,
        exclude: Sequence[str],
        weight: str | None,
    ) -> "ColumnChoice":
        """A bare string is one name."""

        def names(given: Sequence[str] | None) -> tuple[str, ...]:
            return () if given is None else (given,) if isinstance(given, str) else tuple(given)

        return cls(id, names(columns), names(exclude), weight)


@dataclass(frozen=True)
class Roles:
    """`left_out` gives the reason for each column that has no role."""

    features: tuple[str, ...]
    id: str | None
    weight: str | None
    left_out: dict[str, str]

    @classmethod
    def assign(cls, schema: Schema, choice: ColumnChoice) -> "Roles":
        _check(schema, choice)
        named = {*choice.columns, *choice.exclude, choice.weight}
        candidates = [name for name in schema.columns if _is_id_name(name) and name not in named]
        id_column = choice.id or (candidates[0] if len(candidates) == 1 else None)

        others = [name for name in schema.columns if name not in (id_column, choice.weight)]
        reasons = {name: _why_not(schema, name, choice) for name in others}
        features = tuple(name for name in choice.columns or others if not reasons[name])
        left_out = {name: reason for name, reason in reasons.items() if reason}
        if not features:
            why = "; ".join(f"{name!r}: {reason}" for name, reason in list(left_out.items())[:5])
            raise InputError(f"No numeric column is left to cluster on. {why}".strip())
        if len(features) > MOST_COLUMNS:
            raise InputError(f"{len(features):,} features are past the limit of {MOST_COLUMNS:,}.")
        return cls(features, id_column, choice.weight, left_out)


def _check(schema: Schema, choice: ColumnChoice) -> None:
    given: dict[str, str] = {}
    options = (
        ("--id", [choice.id]), ("--weight", [choice.weight]), ("--columns", choice.columns)
    )  # fmt: skip
    for option, names in options:
        for name in (name for name in names if name is not None):
            if schema[name].name in given:
                raise InputError(f"Column {name!r} is named twice: {given[name]} and {option}.")
            given[name] = option
    for name in choice.exclude:
        schema[name]


def _is_id_name(name: str) -> bool:
    """`CustomerID`, `cust_id` and `USERID` are; `Kidhome` and `PAID` are not."""
    words = [word.lower() for word in _WORDS.findall(name)]
    return "id" in words or bool(_KEY.fullmatch("".join(words)))


def _why_not(schema: Schema, name: str, choice: ColumnChoice) -> str | None:
    if name in choice.exclude:
        return "excluded"
    if choice.columns:
        return None if name in choice.columns else "not in --columns"
    if name in schema.indexes or _COUNTER.fullmatch(name):
        return "a row index"
    if _is_id_name(name):
        return "named like an id"
    if not schema[name].has_numbers:
        return f"not numbers ({plain(next(iter(schema[name].types)))})"
    return None
