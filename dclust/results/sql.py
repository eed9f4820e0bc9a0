"""A model as one SELECT: the preparation, the distance to each centre, and the least of them.

It uses no join, window or correlated subquery, so ids may repeat and every engine runs it as one
scan.
"""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

from dclust.errors import InputError
from dclust.methods.means import own_model
from dclust.methods.models import NOISE, HasSql, LabelSql
from dclust.options.commands import SqlExport
from dclust.options.keywords import takes
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.results.rule_query import RuleQuery
from dclust.spelling import option
from dclust.sql.dialects import SqlDialect, dialect_named
from dclust.tables.features import optional_columns
from dclust.tables.names import output_name

_MOST_COLUMNS = 1_500
_MOST_TERMS = 100_000
"""dclust's own limits, for any engine."""


@takes(SqlExport)
def export_sql(options: SqlExport) -> str:
    """Do what `dclust export --sql` does. With no id column, the features are returned instead."""
    return query_for(options)


def query_for(options: SqlExport) -> str:
    model = load(options.model)
    sql = dialect_named(options.dialect)
    if options.keep_case:
        sql = replace(sql, folds_to_upper=False)
    table = _table_name(options.table, sql)
    id_column = options.id or model.id_column
    returned = [id_column] if id_column else model.features
    _require_distinct([*returned, *model.features], sql)
    if options.rules:
        query = _by_rules(model, returned, table, sql)
    else:
        query = _by_distances(model, returned, table, sql, has_id=bool(id_column))

    if len(query) > sql.most_characters:
        raise InputError(
            f"The query would have {len(query):,} characters, and {sql.name} takes up to "
            f"{sql.most_characters:,}. Fit fewer clusters or features, or use dclust predict."
        )
    return query


def _by_distances(
    model: TableModel, returned: Sequence[str], table: str, sql: SqlDialect, *, has_id: bool
) -> str:
    read = [value for feature in model.preparation.features for value in feature.read_in_sql(sql)]
    rule = _rule_of(model)

    # Each step sees the columns that are carried along, and x0, x1, ... of the step before.
    carried = [*_names("c", len(returned)), "gap"]
    steps = [*model.preparation.sql(partial(_names, "x")), rule.terms]
    _require_narrow_enough(len(carried) + max(map(len, steps)), sql, has_id=has_id)

    needed = compress(read, ~optional_columns(model.preparation.features))
    any_missing = " OR ".join(f"{value} IS NULL" for value in needed)
    first = [*_aliased("c", map(sql.quoted, returned)), f"({any_missing}) AS gap"]
    query = _select([*first, *_aliased("x", read)], table)
    for index, step in enumerate(steps):
        query = _select([*carried, *_aliased("x", step)], f"({query}{sql.barrier}) AS step{index}")
    label = f"{_label(model, rule)} AS label"
    query = _select([*carried, label], f"({query}{sql.barrier}) AS distances")
    return _select(_results(model, returned, "label", sql), f"({query}) AS labelled")


def _by_rules(model: TableModel, returned: Sequence[str], table: str, sql: SqlDialect) -> str:
    carried = _names("c", len(returned))
    rules = RuleQuery(model, sql, taken=[*carried, "label"])
    cleaned = _select([*_aliased("c", map(sql.quoted, returned)), *rules.cleaned], table)
    source = f"({cleaned}) AS cleaned"
    label = rules.label
    if model.names:  # which need it a second time
        source = f"({_select([*carried, f'{label} AS label'], source)}) AS labelled"
        label = "label"
    agreement = f"-- These rules agree with the model on {rules.book.agreement:.1%} of its rows."
    return f"{agreement}\n{_select(_results(model, returned, label, sql), source)}"


def _require_distinct(names: Iterable[str], sql: SqlDialect) -> None:
    spellings: dict[str, str] = {}
    for name in names:
        if (other := spellings.setdefault(sql.quoted(name), name)) != name:
            raise InputError(
                f"In upper case, the columns {other!r} and {name!r} would be the same. "
                f"Give {option('keep_case', True)}."
            )


def _rule_of(model: TableModel) -> LabelSql:
    own = own_model(model.clusters)
    rule = None
    if isinstance(own, HasSql):
        _require_small_enough(model)
        rule = own.sql(_names("x", model.clusters.centers.shape[1]))
    if rule is None:
        raise InputError(
            f"Only a model that gives rows to the nearest centre by Euclidean distance can be SQL, "
            f"and this {model.method} model does not. Use dclust predict. "
            f"Or give {option('rules', True)}, for rules that come close to it."
        )
    return rule


def _require_small_enough(model: TableModel) -> None:
    k, axes = model.clusters.centers.shape
    width = model.preparation.width
    terms = k * axes + (width * axes if model.preparation.mixes_columns else 0)
    if max(k, width) > _MOST_COLUMNS or terms > _MOST_TERMS:
        raise InputError(
            f"SQL takes up to {_MOST_COLUMNS:,} clusters or features, and {_MOST_TERMS:,} for "
            f"their product; this model has {k:,} and {width:,}. Use dclust predict."
        )


def _require_narrow_enough(columns: int, sql: SqlDialect, *, has_id: bool) -> None:
    if columns <= sql.most_columns:
        return
    remedy = "Use dclust predict"
    if not has_id:
        remedy = f"Give {option('id')}, so that the features are not returned"
    raise InputError(
        f"The query would have {columns:,} columns, and {sql.name} takes up to "
        f"{sql.most_columns:,}. {remedy}."
    )


def _table_name(given: str, sql: SqlDialect) -> str:
    parts = []
    if "\n" not in given and "\r" not in given:
        parts = next(csv.reader([given], delimiter="."), [])
    if not parts or not all(parts):
        raise InputError(
            f"{option('table')} must be a name, such as shop.customers; got {given!r}."
        )
    return ".".join(map(sql.quoted, parts))


def _label(model: TableModel, rule: LabelSql) -> str:
    terms = _names("x", len(rule.terms))
    exceptions = []
    if model.preparation.missing == "drop":
        exceptions.append(f"WHEN gap THEN {NOISE}")
    elif model.preparation.missing == "error":
        exceptions.append("WHEN gap THEN NULL")
    if rule.is_noise:
        exceptions.append(f"WHEN {rule.is_noise(terms)} THEN {NOISE}")
    label = rule.label(terms, model.cluster_ids)
    return f"CASE {' '.join(exceptions)} ELSE {label} END" if exceptions else label


def _results(model: TableModel, returned: Sequence[str], label: str, sql: SqlDialect) -> list[str]:
    columns = []
    for index, name in enumerate(returned):
        own_name = output_name(name, ("cluster", "segment"))
        columns.append(f"c{index} AS {sql.quoted(own_name)}")
    columns.append(f"{label} AS {sql.quoted('cluster')}")
    if model.names:
        pairs = zip(model.cluster_ids, map(sql.literal, model.names), strict=True)
        cases = " ".join(f"WHEN {cluster} THEN {name}" for cluster, name in pairs)
        columns.append(f"CASE {label} {cases} END AS {sql.quoted('segment')}")
    return columns


def _names(prefix: str, count: int) -> list[str]:
    return [f"{prefix}{index}" for index in range(count)]


def _aliased(prefix: str, values: Iterable[str]) -> list[str]:
    return [f"{value} AS {prefix}{index}" for index, value in enumerate(values)]


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  {}\nFROM {}".format(",\n  ".join(columns), source)
