"""Give each column a role: the one that the user chose, or else the one that suits it."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from dclust.errors import InputError
from dclust.options.table import AUTO, ColumnChoice, Reading, Recipe
from dclust.spelling import option
from dclust.tables.arrays import is_number, is_number_list, is_text
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import PADDED_CODES, Judge
from dclust.tables.inference.levels import of_codes
from dclust.tables.inference.naming import is_id_name, is_index_name, is_outcome_name
from dclust.tables.inference.precedent import Precedent
from dclust.tables.inference.roles import Roles, given_by
from dclust.tables.inference.suspects import Suspicion, suspicions
from dclust.tables.labels import Ids
from dclust.tables.repeats import names_every_row
from dclust.tables.schema import Schema
from dclust.tables.table import Table

_KEY_REASONS = (Suspicion.KEY.value, PADDED_CODES)
_MOST_KEYS_TRIED = 3


def assign_roles(
    table: Table,
    choice: ColumnChoice,
    recipe: Recipe,
    options: Reading,
    precedent: Precedent | None = None,
) -> Roles:
    return _Assigner(table, choice, recipe, options, precedent or Precedent()).roles()


def with_key_as_id(table: Table, roles: Roles) -> Roles:
    """If there is no id, the first of the keys that names every row once becomes it."""
    if roles.ids.column:
        return roles
    keys = [name for name in table.schema.columns if name in roles.keys]
    for name in keys[:_MOST_KEYS_TRIED]:
        column = table.schema[name]
        if column.absent_from or (column.has(is_text) and column.has(is_number)):
            continue
        evidence = gather(table, [name] if column.untyped else [], Reading())
        ids = Ids.of(table.schema, name, evidence.get(name))
        if names_every_row(table, ids):
            left_out = {other: why for other, why in roles.left_out.items() if other != name}
            return replace(roles, ids=ids, left_out=left_out, id_reason="a key that never repeats")
    return roles


class _Assigner:
    def __init__(
        self,
        table: Table,
        choice: ColumnChoice,
        recipe: Recipe,
        options: Reading,
        precedent: Precedent,
    ) -> None:
        schema = table.schema
        self._table = table
        self._choice = choice = _resolved(schema, choice)
        self._options = options
        self._is_auto = recipe.scale == AUTO
        self._precedent = precedent
        self._named = {*choice.columns, *choice.categorical, *choice.as_is}
        if not choice.columns:
            self._named |= {schema[name].name for name in recipe.named_columns}
        spoken_for = {*self._named, *choice.exclude, choice.weight}
        self._id = choice.id or _only_id_like(schema, spoken_for)
        self._left_out: dict[str, str] = {}
        self._keys: list[str] = []
        self._codes = set(choice.categorical)
        """Columns that are categories, whatever they hold."""

    def roles(self) -> Roles:
        schema = self._table.schema
        choice = self._choice
        candidates = self._candidates()
        evidence = self._evidence(candidates)
        judge = Judge.of(self._table, evidence.values(), self._options)
        judge = replace(judge, takes_text=choice.text)
        features = []
        for name in candidates:
            verdict = self._verdict(name, judge, evidence.get(name, Evidence()))
            if isinstance(verdict, Feature):
                features.append(verdict)
            elif name in self._named:
                raise InputError(f"Column {name!r} is {verdict}, so it cannot be a feature.")
            else:
                self._leave_out(name, verdict)
        weight = None
        if choice.weight:
            column = schema[choice.weight]
            weight = judge.adapted(NumberFeature(column.name), column, evidence[column.name])
        return Roles(
            features=tuple(features),
            ids=Ids.of(schema, self._id, evidence.get(self._id or "")),
            weight=weight,
            left_out=self._left_out,
            id_reason=given_by("id") if choice.id else "the only column named like an id",
            named=frozenset(self._named),
            as_is=frozenset(choice.as_is),
            held=frozenset(self._precedent.features),
            keys=self._keys,
        )

    def _leave_out(self, name: str, why: str) -> None:
        self._left_out[name] = why
        if why in _KEY_REASONS:
            self._keys.append(name)

    def _candidates(self) -> list[str]:
        """The columns that their names do not rule out."""
        schema = self._table.schema
        choice = self._choice
        others = [name for name in schema.columns if name not in (self._id, choice.weight)]
        for name in others:
            if why := self._by_name(name):
                self._leave_out(name, why)
        candidates = [name for name in choice.columns or others if name not in self._left_out]

        unsettled = [name for name in candidates if not self._is_settled(name)]
        for name, suspicion in suspicions(self._table, unsettled, self._options).items():
            if suspicion is not Suspicion.CODE:
                self._leave_out(name, suspicion.value)
            elif self._is_auto:
                self._codes.add(name)
        for name in candidates:
            is_free = name not in choice.as_is and name not in self._precedent.features
            if schema[name].is_categorical and choice.text and is_free:
                self._codes.add(name)
        return [name for name in candidates if name not in self._left_out]

    def _is_settled(self, name: str) -> bool:
        return name in self._named or name in self._precedent.features

    def _by_name(self, name: str) -> str | None:
        """Why a column is no feature, whatever it holds."""
        schema = self._table.schema
        if name in self._choice.exclude:
            return "excluded"
        if self._is_settled(name):
            return None
        if self._choice.columns:
            return f"not in {option('columns')}"
        if name in schema.indexes or is_index_name(name):
            return "a row index"
        if is_id_name(name):
            return "named like an id"
        if schema[name].in_folders:
            return "a partition folder"
        if is_outcome_name(name):
            return Suspicion.OUTCOME.value
        return self._precedent.left_out.get(name)

    def _evidence(self, candidates: Sequence[str]) -> dict[str, Evidence]:
        judged = list(filter(None, (self._choice.weight,)))
        if self._id and self._table.schema[self._id].untyped:
            judged.append(self._id)
        counted = []
        for name in candidates:
            column = self._table.schema[name]
            may_be_numbers = column.untyped or column.has(is_number) or column.has(is_number_list)
            if name in self._codes:
                column.require("numbers or text", is_number, is_text)
                counted.append(name)
            elif may_be_numbers or self._is_settled(name):
                judged.append(name)
            elif self._choice.text and column.has(is_text):
                counted.append(name)
        return gather(self._table, judged, self._options, counted)

    def _verdict(self, name: str, judge: Judge, found: Evidence) -> Feature | str:
        column = self._table.schema[name]
        known = self._precedent.features.get(name)
        # A text that the user named has every level, so it takes in those that are new.
        has_every_level = known and known.is_one_hot and name in self._choice.columns
        if known and column.types and (not has_every_level or known.kind != "category"):
            return judge.adapted(known, column, found)
        if name not in self._codes:
            return judge.feature(column, found, name in self._named)
        if found.levels is None and name not in self._named:
            return "codes with many levels"
        pools = name not in self._choice.as_is
        return of_codes(name, found.levels, tuple(self._options.nulls), pools)


def _resolved(schema: Schema, choice: ColumnChoice) -> ColumnChoice:
    """The choice, in the table's own spelling of each name."""
    given: dict[str, str] = {}

    def resolve(role: str, name: str) -> str:
        name = schema[name].name
        if name in given:
            raise InputError(
                f"Column {name!r} is named twice: {option(given[name])} and {option(role)}."
            )
        given[name] = role
        return name

    def features(role: str, names: Iterable[str]) -> list[str]:
        found = [schema[name].name for name in names]
        for name in found:
            if given.get(name, "columns") != "columns":
                resolve(role, name)
            if choice.columns and name not in given:
                raise InputError(
                    f"{option(role)} names {name!r}, which is not in {option('columns')}."
                )
        return found

    return ColumnChoice(
        id=choice.id and resolve("id", choice.id),
        columns=[resolve("columns", name) for name in choice.columns],
        exclude=[resolve("exclude", name) for name in dict.fromkeys(choice.exclude)],
        weight=choice.weight and resolve("weight", choice.weight),
        categorical=features("categorical", choice.categorical),
        as_is=features("as_is", choice.as_is),
        text=choice.text,
    )


def _only_id_like(schema: Schema, spoken_for: Container[str | None]) -> str | None:
    id_like = [name for name in schema.columns if is_id_name(name) and name not in spoken_for]
    return id_like[0] if len(id_like) == 1 else None
