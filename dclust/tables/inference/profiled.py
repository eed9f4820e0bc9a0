"""Which columns are added up by cluster, so that the segments can be judged by them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.limits import MOST_COUNTED_LEVELS
from dclust.options.table import Profiling, Reading
from dclust.spelling import option
from dclust.tables.arrays import is_date, is_number, is_text
from dclust.tables.categories import CategoryFeature
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature
from dclust.tables.inference import reasons
from dclust.tables.inference.evidence import Evidence, gather
from dclust.tables.inference.judging import Judge
from dclust.tables.inference.levels import are_few, of_codes, of_text
from dclust.tables.inference.naming import is_id_name, is_index_name, is_outcome_name
from dclust.tables.inference.roles import Roles
from dclust.tables.inference.suspects import Suspicion, first_cells, seldom_repeating, suspicions
from dclust.tables.schema import Column
from dclust.tables.table import Table

UNREADABLE = (InputError, pa.ArrowInvalid, UnicodeError)
"""What a damaged column raises. If nobody asked for its profile, that must not stop a fit."""

_MOST_UNASKED = 100
_MOST_CLUSTERS = 1000
_LEAST_WORDS = 3
"""A column with fewer, on average, has names or codes."""


@dataclass(frozen=True, kw_only=True)
class Profiled:
    """The columns to add up, as `features`. The `leading` ones are outcomes, or were `asked` for.

    A `caption` is a column of text that says what each row's vector is about.
    """

    features: tuple[Feature, ...] = ()
    leading: tuple[str, ...] = ()
    asked: tuple[str, ...] = ()
    value: str | None = None
    caption: str | None = None

    def for_clusters(self, k: int) -> "Profiled":
        """With very many clusters, only the columns that were asked for."""
        if k <= _MOST_CLUSTERS:
            return self
        features = tuple(each for each in self.features if each.name in self.asked)
        return replace(self, features=features)

    def under(self, clustered: Sequence[Feature]) -> "Profiled":
        """A value that is clustered too is read as the fit reads it, with its placeholders."""
        known = {each.name: each for each in clustered if isinstance(each, NumberFeature)}
        return replace(self, features=tuple(known.get(each.name, each) for each in self.features))


def profiled_columns(
    table: Table,
    roles: Roles,
    wanted: Profiling,
    reading: Reading,
    categorical: Sequence[str] = (),
    *,
    takes_others: bool = False,
) -> Profiled:
    """Those that are `wanted`, and the outcomes; and if it `takes_others`, what else is left."""
    schema = table.schema
    named = [schema[name].name for name in wanted.profile]
    value = schema[wanted.value].name if wanted.value else None
    codes = {schema[name].name for name in categorical}
    asked = _asked(table, [*named, value] if value else named, codes, reading)
    if value and not isinstance(asked[value], NumberFeature):
        raise InputError(f"{option('value')} must name a column of numbers, and {value!r} is not.")

    spare = [name for name in _spare(table, roles, takes_others) if name not in asked]
    outcomes, others = _readable_unasked(table, spare[:_MOST_UNASKED], reading)
    leading = {name: asked[name] for name in named if name != value} | outcomes
    return Profiled(
        features=tuple((leading | asked | others).values()),
        leading=tuple(leading),
        asked=tuple(asked),
        value=value,
        caption=_caption(table, roles, reading),
    )


def _asked(
    table: Table, names: Sequence[str], codes: Collection[str], reading: Reading
) -> dict[str, Feature]:
    counted = [name for name in names if name in codes or table.schema[name].is_categorical]
    evidence = gather(table, [name for name in names if name not in counted], reading, counted)
    judge = _judge(table, evidence.values(), reading)
    features = {}
    verdict: Feature | str
    for name in names:
        if name in counted:
            verdict = _as_codes(name, evidence[name], reading)
        else:
            verdict = _asked_verdict(judge, table.schema[name], evidence[name])
        if isinstance(verdict, str):
            raise InputError(f"Column {name!r} is {verdict}, so it cannot be profiled.")
        features[name] = verdict
    return features


def _asked_verdict(judge: Judge, column: Column, evidence: Evidence) -> Feature | str:
    """Text is a category as it would be unasked, with rare levels pooled, if it can be."""
    if not all(is_number(kind) or is_text(kind) or is_date(kind) for kind in column.types):
        return "neither numbers, dates nor text"
    verdict = judge.feature(column, evidence, named=False)
    if isinstance(verdict, Feature) and not verdict.is_one_hot:
        return verdict
    is_measure = any(2 * fits >= evidence.filled for fits in evidence.fits.values())
    if column.has(is_text) and (evidence.zero_padded or not is_measure):
        pooled = of_text(column.name, evidence.levels, tuple(judge.options.nulls))
        if isinstance(pooled, Feature):
            return pooled
        return _as_codes(column.name, evidence, judge.options)
    if isinstance(verdict, Feature):
        return verdict
    return judge.feature(column, evidence, named=True)


def _as_codes(name: str, evidence: Evidence, reading: Reading) -> Feature | str:
    """A profile has room for more levels than a fit has."""
    nulls = tuple(reading.nulls)
    if evidence.levels is None:
        return f"of over {MOST_COUNTED_LEVELS:,} different values"
    if are_few(evidence.levels):
        return of_codes(name, evidence.levels, nulls, pools=True)
    return CategoryFeature(name, nulls=nulls, levels=tuple(sorted(evidence.levels)))


_Found = tuple[dict[str, Feature], dict[str, Feature]]
"""The outcomes, and the other columns."""


def _readable_unasked(table: Table, names: Sequence[str], reading: Reading) -> _Found:
    """Without any that cannot be read, which are found by halving."""
    try:
        return _unasked(table, names, reading)
    except UNREADABLE:
        if len(names) == 1:
            return {}, {}
    half = len(names) // 2
    first, second = (
        _readable_unasked(table, part, reading) for part in (names[:half], names[half:])
    )
    return first[0] | second[0], first[1] | second[1]


def _unasked(table: Table, names: Sequence[str], reading: Reading) -> _Found:
    """Those that are numbers or categories, and no keys, postal codes or the like."""
    schema = table.schema
    suspected = suspicions(table, names, reading)
    harmless = None, Suspicion.CODE, Suspicion.OUTCOME
    names = [name for name in names if suspected.get(name) in harmless]
    prose = seldom_repeating(table, [name for name in names if schema[name].untyped], reading)
    names = [name for name in names if name not in prose]

    codes = [n for n in names if suspected.get(n) is Suspicion.CODE or schema[n].is_categorical]
    # Text that was stored as such is never numbers unasked, so only its levels are needed.
    counted = [name for name in names if name in codes or _is_declared_text(schema[name])]
    evidence = gather(table, [name for name in names if name not in counted], reading, counted)
    judge = _judge(table, evidence.values(), reading)

    outcomes: dict[str, Feature] = {}
    others: dict[str, Feature] = {}
    verdict: Feature | str
    for name in names:
        if name in codes:
            verdict = of_codes(name, evidence[name].levels, tuple(reading.nulls), pools=True)
        else:
            verdict = judge.feature(schema[name], evidence[name], named=False)
        is_outcome = is_outcome_name(name) or suspected.get(name) is Suspicion.OUTCOME
        if is_outcome and verdict == reasons.MANY_LEVELS:
            verdict = _as_codes(name, evidence[name], reading)
        if isinstance(verdict, Feature):
            (outcomes if is_outcome else others)[name] = verdict
    return outcomes, others


def _judge(table: Table, evidence: Collection[Evidence], reading: Reading) -> Judge:
    return replace(Judge.of(table, evidence, reading), takes_text=True)


def _is_declared_text(column: Column) -> bool:
    return not column.untyped and all(map(is_text, column.types))


def _unused(table: Table, roles: Roles) -> list[str]:
    used = {roles.ids.column, *(each.name for each in (*roles.features, roles.weight) if each)}
    return [name for name in table.schema.columns if name not in used]


def _spare(table: Table, roles: Roles, takes_others: bool) -> list[str]:
    """The plain columns that were left out unseen, outcomes first.

    A stored model has no reasons for leaving a column out. Only outcomes are then worth a read.
    """
    found = []
    for name in _unused(table, roles):
        is_plain = all(is_number(kind) or is_text(kind) for kind in table.schema[name].types)
        is_a_key = is_id_name(name) or is_index_name(name) or name in table.schema.indexes
        why = roles.left_out.get(name)
        if why is None:
            is_wanted = is_outcome_name(name)
        else:
            is_wanted = reasons.is_unseen(why) if takes_others else why == reasons.OUTCOME
        if is_plain and is_wanted and not is_a_key:
            found.append(name)
    return sorted(found, key=lambda name: not is_outcome_name(name))


def _caption(table: Table, roles: Roles, reading: Reading) -> str | None:
    """Where only vectors are clustered, the column with the longest texts."""
    if not all(feature.is_vector for feature in roles.features):
        return None
    names = [
        name
        for name in _unused(table, roles)
        if table.schema[name].has(is_text) and roles.left_out.get(name) != reasons.EXCLUDED
    ]
    try:
        heads = first_cells(table, names, reading)
        words = {name: _mean_words(cells) for name, cells in heads.items()}
    except UNREADABLE:
        return None
    wordiest = max(words, key=words.__getitem__, default=None)
    return wordiest if wordiest and words[wordiest] >= _LEAST_WORDS else None


def _mean_words(cells: pa.Array) -> float:
    return pc.mean(pc.count_substring_regex(cells, r"\pL{2,}")).as_py() or 0
