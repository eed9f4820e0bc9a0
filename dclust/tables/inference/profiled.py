"""Which columns are added up by cluster, so that the segments can be judged by them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.options.table import Profiling, Reading
from dclust.spelling import option
from dclust.tables.arrays import is_date, is_number, is_text
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference import reasons
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import Judge
from dclust.tables.inference.levels import of_codes, of_text
from dclust.tables.inference.naming import is_id_name, is_index_name, is_outcome_name
from dclust.tables.inference.roles import Roles
from dclust.tables.inference.suspects import Suspicion, first_cells, seldom_repeating, suspicions
from dclust.tables.table import Table

_MOST_UNASKED = 100
_MOST_CLUSTERS = 1000
_LEAST_WORDS = 3
"""A column with fewer, on average, has names or codes."""


@dataclass(frozen=True, kw_only=True)
class Profiled:
    """The columns to add up, as `features`. The `leading` ones are outcomes, or were asked for.

    A `caption` is a column of text that says what each row's vector is about.
    """

    features: tuple[Feature, ...] = ()
    leading: tuple[str, ...] = ()
    value: str | None = None
    caption: str | None = None
    asked: tuple[str, ...] = ()

    def for_clusters(self, k: int) -> "Profiled":
        """With very many clusters, only the columns that were `asked` for."""
        if k <= _MOST_CLUSTERS:
            return self
        features = tuple(each for each in self.features if each.name in self.asked)
        leading = tuple(name for name in self.leading if name in self.asked)
        return replace(self, features=features, leading=leading)

    def under(self, clustered: Sequence[Feature]) -> "Profiled":
        """A value that is clustered too is read as the fit reads it, with its placeholders."""
        known = {each.name: each for each in clustered if isinstance(each, NumberFeature)}
        return replace(self, features=tuple(known.get(each.name, each) for each in self.features))


def profiled_columns(
    table: Table, roles: Roles, asked: Profiling, reading: Reading, categorical: Sequence[str] = ()
) -> Profiled:
    """Those that were `asked` for, the outcomes, and what else was not clustered.

    A column that nobody asked for is passed over if it cannot be read: it must not stop a fit.
    """
    schema = table.schema
    named = [schema[name].name for name in asked.profile]
    value = schema[asked.value].name if asked.value else None
    codes = {schema[name].name for name in categorical}
    required = list(dict.fromkeys([*named, *filter(None, [value])]))

    spare = [name for name in _spare(table, roles) if name not in required][:_MOST_UNASKED]
    suspected = suspicions(table, spare, reading)
    codes |= {name for name in spare if suspected.get(name) is Suspicion.CODE}
    codes |= {name for name in (*spare, *named) if schema[name].is_categorical}
    outcomes = [
        name for name in spare if is_outcome_name(name) or suspected.get(name) is Suspicion.OUTCOME
    ]
    others = [n for n in spare if n not in outcomes and (n in codes or n not in suspected)]
    prose = seldom_repeating(table, others, reading)
    unasked = [name for name in (*outcomes, *others) if name not in prose]

    # Text that was stored as such is never numbers unasked, so only its levels are needed.
    counted = [name for name in unasked if name in codes or _is_declared_text(table, name)]
    counted += [name for name in required if name in codes]
    judged = [name for name in (*required, *unasked) if name not in counted]
    evidence = gather(table, judged, reading, counted)
    judge = replace(Judge.of(table, evidence.values(), reading), takes_text=True)

    def verdict(name: str) -> Feature | str:
        if name in codes:
            return of_codes(name, evidence[name].levels, tuple(reading.nulls), pools=True)
        if name in required:
            return _when_asked(judge, table, name, evidence[name])
        return judge.feature(schema[name], evidence[name], named=False)

    found = {name: _required(name, verdict(name), is_value=name == value) for name in required}
    for name in unasked:
        with suppress(InputError):
            if isinstance(feature := verdict(name), Feature):
                found[name] = feature
    leading = [name for name in (*named, *outcomes) if name in found and name != value]
    return Profiled(
        features=tuple(found[name] for name in dict.fromkeys([*leading, *found])),
        leading=tuple(dict.fromkeys(leading)),
        value=value,
        asked=tuple(required),
        caption=_caption(table, roles, reading),
    )


def _unused(table: Table, roles: Roles) -> list[str]:
    used = {roles.ids.column, *(each.name for each in (*roles.features, roles.weight) if each)}
    return [name for name in table.schema.columns if name not in used]


def _spare(table: Table, roles: Roles) -> list[str]:
    """The plain columns that were left out unseen, outcomes first.

    A stored model has no reasons for leaving a column out. Only outcomes are then worth a read.
    """
    found = []
    for name in _unused(table, roles):
        column = table.schema[name]
        is_plain = all(is_number(kind) or is_text(kind) for kind in column.types)
        is_a_key = is_id_name(name) or is_index_name(name) or name in table.schema.indexes
        why = roles.left_out.get(name)
        is_wanted = reasons.is_unseen(why) if why else is_outcome_name(name)
        if is_plain and is_wanted and not is_a_key:
            found.append(name)
    return sorted(found, key=lambda name: not is_outcome_name(name))


def _is_declared_text(table: Table, name: str) -> bool:
    column = table.schema[name]
    return not column.untyped and all(map(is_text, column.types))


def _when_asked(judge: Judge, table: Table, name: str, evidence: Evidence) -> Feature | str:
    """Text is a category as it would be unasked, with rare levels pooled, if it can be."""
    column = table.schema[name]
    if not all(is_number(kind) or is_text(kind) or is_date(kind) for kind in column.types):
        return "neither numbers, dates nor text"
    verdict = judge.feature(column, evidence, named=False)
    if isinstance(verdict, Feature) and not verdict.is_one_hot:
        return verdict
    if column.has(is_text) and evidence.fits["."] < evidence.filled:
        pooled = of_text(name, evidence.levels, tuple(judge.options.nulls))
        if isinstance(pooled, Feature):
            return pooled
    return judge.feature(column, evidence, named=True)


def _required(name: str, verdict: Feature | str, *, is_value: bool) -> Feature:
    if is_value and not isinstance(verdict, NumberFeature):
        raise InputError(f"{option('value')} must name a column of numbers, and {name!r} is not.")
    if isinstance(verdict, str):
        raise InputError(f"Column {name!r} is {verdict}, so it cannot be profiled.")
    return verdict


def _caption(table: Table, roles: Roles, reading: Reading) -> str | None:
    """Where only vectors are clustered, the column with the longest texts."""
    if not all(feature.is_vector for feature in roles.features):
        return None
    names = [
        name
        for name in _unused(table, roles)
        if table.schema[name].has(is_text) and roles.left_out.get(name) != reasons.EXCLUDED
    ]
    words = {name: _mean_words(cells) for name, cells in first_cells(table, names, reading).items()}
    wordiest = max(words, key=words.__getitem__, default=None)
    return wordiest if wordiest and words[wordiest] >= _LEAST_WORDS else None


def _mean_words(cells: pa.Array) -> float:
    return pc.mean(pc.count_substring_regex(cells, r"\pL{2,}")).as_py() or 0
