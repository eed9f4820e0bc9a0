"""Give each column a role: the one that the user chose, or else the one that suits it."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

from dclust.errors import InputError
from dclust.options.table import AUTO, ColumnChoice, Reading, Recipe
from dclust.spelling import option
from dclust.tables import text
from dclust.tables.arrays import is_number, is_number_list, is_text
from dclust.tables.categories import CategoryFeature
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference import reasons
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import Judge
from dclust.tables.inference.levels import are_few, are_true_or_false, of_codes
from dclust.tables.inference.naming import (
    is_id_name,
    is_index_name,
    is_outcome_name,
    is_private_name,
)
from dclust.tables.inference.precedent import Precedent
from dclust.tables.inference.roles import Roles, given_by
from dclust.tables.inference.suspects import Suspicion, first_cells, suspicions
from dclust.tables.inference.vectors import displaced, vector_feature
from dclust.tables.labels import Ids
from dclust.tables.lists import ListFeature
from dclust.tables.repeats import seen_ids
from dclust.tables.schema import Schema
from dclust.tables.spark_vectors import is_vector
from dclust.tables.table import Table

_KEY_REASONS = (reasons.NAMED_KEY, reasons.PADDED_CODES)
_LIKE_AN_ID = "named like an id"
_MOST_KEYS_TRIED = 3


def assign_roles(
    table: Table,
    choice: ColumnChoice,
    recipe: Recipe,
    options: Reading,
    precedent: Precedent | None = None,
    *,
    takes_vectors: bool = False,
    profiled: Sequence[str] = (),
) -> Roles:
    """Spark ML vectors can be features only if the caller `takes_vectors`.

    The columns that are to be `profiled` are kept out.
    """
    precedent = precedent or Precedent()
    kept_out = [table.schema[name].name for name in profiled]
    choice = _resolved(table.schema, _without(table.schema, choice, kept_out))
    roles = _Assigner(table, choice, recipe, options, precedent, takes_vectors).roles()
    return replace(roles, left_out={**roles.left_out, **dict.fromkeys(kept_out, reasons.PROFILED)})


def with_key_as_id(table: Table, roles: Roles) -> Roles:
    """The first key that names every row once becomes the id, unless one seldom repeats."""
    known = roles.ids.column
    keys = [n for n in table.schema.columns if n in roles.keys and not is_private_name(n)]
    if not keys or roles.id_is_given:
        return roles
    if known and seen_ids(table, roles.ids).repeats() < table.rows / 2:
        return roles
    for name in keys[:_MOST_KEYS_TRIED]:
        column = table.schema[name]
        if column.absent_from or (column.has(is_text) and column.has(is_number)):
            continue
        evidence = gather(table, (), Reading(), ids=[name])
        ids = Ids.of(table.schema, name, evidence.get(name))
        seen = seen_ids(table, ids)
        if not seen.lacking and not seen.repeats():
            left_out = {other: why for other, why in roles.left_out.items() if other != name}
            if known:
                left_out[known] = _LIKE_AN_ID
            return replace(roles, ids=ids, left_out=left_out, id_reason="a key that never repeats")
    return roles


def numbers_as_text(table: Table, roles: Roles) -> list[str]:
    """The columns of text that were left out, though their first rows are mostly amounts."""
    texts = reasons.NUMBERS_AS_TEXT, reasons.SELDOM_REPEATING
    names = [name for name, why in roles.left_out.items() if why in texts]
    return [
        name
        for name, cells in first_cells(table, names, Reading()).items()
        if 2 * text.parse(cells, ".").null_count < len(cells)
    ]


class _Assigner:
    def __init__(
        self,
        table: Table,
        choice: ColumnChoice,
        recipe: Recipe,
        options: Reading,
        precedent: Precedent,
        takes_vectors: bool,
    ) -> None:
        schema = table.schema
        self._vectors = {n for n in schema.columns if takes_vectors and schema[n].has(is_vector)}
        self._table = table
        self._choice = choice
        self._options = options
        self._is_auto = recipe.scale == AUTO
        self._precedent = precedent
        self._named = {*choice.columns, *choice.categorical, *choice.as_is}
        self._weighed: set[str] = set()
        """Columns named only for their importance, which keeps them in but changes no type."""
        if not choice.columns:
            self._named |= {schema[name].name for name in recipe.log}
            self._weighed = {schema[name].name for name in recipe.importance or ()} - self._named
            self._named |= self._weighed
        spoken_for = {*self._named, *choice.exclude, choice.weight}
        self._id = choice.id or _only_id_like(schema, spoken_for)
        self._left_out: dict[str, str] = {}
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
                self._left_out[name] = verdict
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
            keys=[name for name, why in self._left_out.items() if why in _KEY_REASONS],
        )

    def _candidates(self) -> list[str]:
        """The columns that their names do not rule out."""
        schema = self._table.schema
        choice = self._choice
        others = [name for name in schema.columns if name not in (self._id, choice.weight)]
        for name in others:
            if why := self._by_name(name):
                self._left_out[name] = why
        candidates = [name for name in choice.columns or others if name not in self._left_out]
        if self._vectors:
            self._left_out |= displaced(schema, candidates, self._named)
            candidates = [name for name in candidates if name not in self._left_out]

        open_ones = [n for n in candidates if n in self._weighed or not self._is_settled(n)]
        for name, suspicion in suspicions(self._table, open_ones, self._options).items():
            if suspicion is Suspicion.CODE and self._is_auto:
                self._codes.add(name)
            elif suspicion is not Suspicion.CODE and name not in self._weighed:
                self._left_out[name] = suspicion.value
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
            return reasons.EXCLUDED
        if self._is_settled(name):
            return None
        if self._choice.columns:
            return reasons.NOT_CHOSEN
        if name in schema.indexes or is_index_name(name):
            return "a row index"
        if is_id_name(name):
            return _LIKE_AN_ID
        if schema[name].in_folders:
            return reasons.PARTITION
        if is_outcome_name(name):
            return reasons.OUTCOME
        return self._precedent.left_out.get(name)

    def _evidence(self, candidates: Sequence[str]) -> dict[str, Evidence]:
        judged = list(filter(None, (self._choice.weight,)))
        counted = []
        for name in candidates:
            column = self._table.schema[name]
            may_be_numbers = column.untyped or column.has(is_number) or column.has(is_number_list)
            if isinstance(self._held(name), CategoryFeature) or name in self._vectors:
                continue
            if name in self._codes:
                column.require("numbers or text", is_number, is_text)
                counted.append(name)
            elif may_be_numbers or self._is_settled(name):
                judged.append(name)
            elif self._choice.text and column.has(is_text):
                counted.append(name)
        ids = [self._id] if self._id else []
        vectors = [name for name in candidates if name in self._vectors]
        return gather(self._table, judged, self._options, counted, ids, vectors)

    def _verdict(self, name: str, judge: Judge, found: Evidence) -> Feature | str:
        if name in self._vectors:
            return vector_feature(self._table, name, found)
        if held := self._held(name):
            return judge.adapted(held, self._table.schema[name], found)
        verdict = self._fresh_verdict(name, judge, found)
        is_category = isinstance(verdict, Feature) and verdict.is_one_hot
        if is_category and self._precedent.features and not self._is_settled(name):
            return reasons.NEW_SINCE_REFIT
        return verdict

    def _held(self, name: str) -> Feature | None:
        """The precedent's feature, unless it is of a kind that each fit measures anew."""
        known = self._precedent.features.get(name)
        if isinstance(known, ListFeature) or not self._table.schema[name].types:
            return None
        has_every_level = name in self._choice.columns and name not in self._codes
        return None if type(known) is CategoryFeature and has_every_level else known

    def _fresh_verdict(self, name: str, judge: Judge, found: Evidence) -> Feature | str:
        column = self._table.schema[name]
        nulls = tuple(self._options.nulls)
        if name not in self._codes:
            verdict = judge.feature(column, found, name in self._named - self._weighed)
            if isinstance(verdict, str) and name in self._weighed:
                return judge.feature(column, found, named=True)
            return verdict
        if are_true_or_false(found.levels):  # each format spells those in its own way
            return NumberFeature(name, nulls=nulls, flag=column.has(is_number))
        if name not in self._named and not are_few(found.levels):
            return "codes with many levels"
        return of_codes(name, found.levels, nulls, pools=name not in self._choice.as_is)


def _without(schema: Schema, choice: ColumnChoice, profiled: Sequence[str]) -> ColumnChoice:
    """The choice, with those columns excluded. They may be categorical, but have no other role."""
    others = {"id": [choice.id], "weight": [choice.weight]}
    for role, names in {**others, "columns": choice.columns, "as_is": choice.as_is}.items():
        for name in filter(None, names):
            if schema[name].name in profiled:
                raise InputError(
                    f"Column {name!r} is named twice: {option(role)} and {option('profile')}."
                )
    excluded = [schema[name].name for name in choice.exclude]
    categorical = [name for name in choice.categorical if schema[name].name not in profiled]
    return replace(choice, exclude=[*excluded, *profiled], categorical=categorical)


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
