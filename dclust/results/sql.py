"""A model as one SELECT: the preparation, the distance to each centre, and the least of them.

It uses no join, window or correlated subquery, so ids may repeat and every engine runs it as one
scan. sqlglot quotes the names and texts.
"""

import csv
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from sqlglot import exp

from dclust.errors import InputError
from dclust.methods.centroid.trimmed import Trimmed
from dclust.methods.distances import EUCLIDEAN
from dclust.methods.fitted import NOISE, Centroids
from dclust.methods.hierarchical.bisecting import Bisections
from dclust.options.commands import ExportOptions
from dclust.options.keywords import takes
from dclust.results.model import TableModel
from dclust.results.model_file import load
from dclust.spelling import option
from dclust.tables.features import Feature

_PADDING = " \t\r\n\u00a0\u2002\u2003\u2007\u2009\u202f\u3000"
_MOST_COLUMNS, _MOST_TERMS = 1_500, 100_000
"""dclust's own limits, for any engine."""


@dataclass(frozen=True)
class _Dialect:
    """`element` takes a list and a place counted from 0, and `days` a date or a time."""

    name: str
    double: str
    text: str
    days: str
    element: str
    unless_nan: str = "NULLIF({0}, CAST('NaN' AS {1}))"
    trim: str = "TRIM"
    barrier: str = ""
    """Keeps the planner from copying a step's expressions into each of their uses."""
    most_columns: float = math.inf
    """The engine's own limit on one SELECT list."""
    most_characters: float = math.inf
    """The engine's own limit on a query."""

    def quoted(self, name: str) -> str:
        if self.name == "bigquery":  # where a backslash escapes, and a doubled quote does not
            return "`{}`".format(
                name.replace("\\", "\\\\").replace("`", "\\`").replace("\n", "\\n")
            )
        return exp.to_identifier(name, quoted=True).sql(self.name)

    def literal(self, text: str) -> str:
        return exp.Literal.string(text).sql(self.name)


_SINCE_1970 = "(CAST({} AS DATE) - DATE '1970-01-01')"
DIALECTS = {
    dialect.name: dialect
    for dialect in (
        _Dialect("duckdb", "DOUBLE", "TEXT", _SINCE_1970, "{}[{} + 1]"),
        _Dialect(
            "postgres", "DOUBLE PRECISION", "TEXT", _SINCE_1970, "{}[{} + 1]", trim="BTRIM",
            barrier=" OFFSET 0", most_columns=1_664,
        ),
        _Dialect(
            "spark", "DOUBLE", "STRING", "UNIX_DATE(CAST({} AS DATE))", "{}[{}]", trim="BTRIM"
        ),
        _Dialect(
            "bigquery", "FLOAT64", "STRING", "UNIX_DATE(CAST({} AS DATE))", "{}[OFFSET({})]",
            "IF(IS_NAN({0}), NULL, {0})", most_columns=10_000, most_characters=1_024_000,
        ),
        _Dialect(
            "snowflake", "DOUBLE", "TEXT", "DATEDIFF(DAY, DATE '1970-01-01', CAST({} AS DATE))",
            "{}[{}]",
        ),
    )
}  # fmt: skip


@takes(ExportOptions)
def export_sql(options: ExportOptions) -> str:
    """Do what `dclust export` does. With no id column, the query returns the features instead."""
    model, dialect, table, id = options.model, options.dialect, options.table, options.id
    stored, sql = load(model), DIALECTS.get(dialect.lower().replace("postgresql", "postgres"))
    if sql is None:
        raise InputError(f"There is no dialect {dialect!r}. Choose from {', '.join(DIALECTS)}.")
    _require_exportable(stored)
    parts = [] if {"\n", "\r"} & set(table) else next(csv.reader([table], delimiter="."), [])
    if not parts or not all(parts):
        raise InputError(
            f"{option('table')} must be a name, such as shop.customers; got {table!r}."
        )
    returned = [key] if (key := id or stored.id_column) else stored.features
    carried = [f"c{n}" for n in range(len(returned))] + ["gap"]
    read = list(_numbers(stored.preparation.features, sql))
    gap = " OR ".join(f"{value} IS NULL" for value in read)
    first = [f"{sql.quoted(name)} AS c{n}" for n, name in enumerate(returned)]
    first += [f"({gap}) AS gap", *(f"{value} AS x{n}" for n, value in enumerate(read))]
    query = _select(first, ".".join(map(sql.quoted, parts)))
    steps = list(_steps(stored))
    if (widest := len(carried) + max(map(len, steps))) > sql.most_columns:
        remedy = "Use dclust predict"
        if not key:
            remedy = f"Give {option('id')}, so that the features are not returned"
        raise InputError(
            f"The query would have {widest:,} columns, and {sql.name} takes up to "
            f"{sql.most_columns:,}. {remedy}."
        )
    for number, step in enumerate(steps):
        columns = [*carried, *(f"{value} AS x{n}" for n, value in enumerate(step))]
        query = _select(columns, f"({query}{sql.barrier}) AS step{number}")
    query = _select(
        [*carried, f"{_cluster(stored)} AS label"], f"({query}{sql.barrier}) AS distances"
    )
    own = {"cluster", "segment"}
    names = [f"input_{name}" if name.lower() in own else name for name in returned]
    last = [f"c{n} AS {sql.quoted(name)}" for n, name in enumerate(names)]
    last.append(f"label AS {sql.quoted('cluster')}")
    if stored.names:
        pairs = zip(stored.cluster_ids, map(sql.literal, stored.names), strict=True)
        cases = " ".join(f"WHEN {cluster} THEN {name}" for cluster, name in pairs)
        last.append(f"CASE label {cases} END AS {sql.quoted('segment')}")
    query = _select(last, f"({query}) AS labelled")
    if len(query) > sql.most_characters:
        raise InputError(
            f"The query would have {len(query):,} characters, and {sql.name} takes up to "
            f"{sql.most_characters:,}. Fit fewer clusters or features, or use dclust predict."
        )
    return query


def _require_exportable(model: TableModel) -> None:
    fitted = model.fitted
    by_nearest_center = (isinstance(fitted, Centroids) and fitted.metric == EUCLIDEAN) or (
        isinstance(fitted, Bisections) and fitted.refined
    )
    if not by_nearest_center:
        raise InputError(
            f"Only a model that gives rows to the nearest centre by Euclidean distance can be SQL, "
            f"and this {model.method} model does not. Use dclust predict."
        )
    (k, axes), width = model.fitted.centers.shape, model.preparation.width
    terms = k * axes + (0 if model.preparation.axes is None else width * axes)
    if max(k, width) > _MOST_COLUMNS or terms > _MOST_TERMS:
        raise InputError(
            f"SQL takes up to {_MOST_COLUMNS:,} clusters or features, and {_MOST_TERMS:,} for "
            f"their product; this model has {k:,} and {width:,}. Use dclust predict."
        )


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  {}\nFROM {}".format(",\n  ".join(columns), source)


def _numbers(features: Sequence[Feature], sql: _Dialect) -> Iterator[str]:
    """Each column of the features' numbers, which is null where a value is missing."""
    for feature in features:
        column = sql.quoted(feature.name)
        if feature.kind == "category":
            cell = f"{sql.trim}(CAST({column} AS {sql.text}), {sql.literal(_PADDING)})"
            nulls = ", ".join(sql.literal(null.strip().lower()) for null in ("", *feature.nulls))
            for level in map(sql.literal, feature.levels):
                cases = f"WHEN {cell} = {level} THEN 1 WHEN LOWER({cell}) NOT IN ({nulls}) THEN 0"
                yield f"CAST(CASE {cases} END AS {sql.double})"
        elif feature.kind == "date":
            yield f"CAST({sql.days.format(column)} AS {sql.double})"
        else:
            for place in range(feature.width):
                value = sql.element.format(column, place) if feature.kind == "list" else column
                value = f"CAST({value} AS INTEGER)" if feature.flag else value
                yield sql.unless_nan.format(f"CAST({value} AS {sql.double})", sql.double)


def _steps(model: TableModel) -> Iterator[list[str]]:
    """Each list is in terms of x0, x1, ... of the one before. The last has the distances."""
    p, values = model.preparation, []
    for n in range(p.width):
        x = f"x{n}" if p.medians is None else f"COALESCE(x{n}, {_number(p.medians[n])})"
        if p.lows is not None and p.highs is not None:
            x = f"GREATEST({x}, {_number(p.lows[n])})" if p.lows[n] > -1e300 else x
            x = f"LEAST({x}, {_number(p.highs[n])})" if p.highs[n] < 1e300 else x
        if p.logged is not None and p.logged[n]:
            x = f"SIGN({x}) * LN(1 + ABS({x}))"
        if p.offsets is not None and p.divisors is not None:
            x = f"({x} - {_number(p.offsets[n])}) / {_number(p.divisors[n])}"
        values.append(x)
    yield values
    if p.axes is not None:
        yield [_sum([f"x{n} * {_number(v)}" for n, v in enumerate(axis)]) for axis in p.axes.T]
    yield [
        _sum([f"POWER(x{n} - {_number(value)}, 2)" for n, value in enumerate(center)])
        for center in model.fitted.centers
    ]


def _cluster(model: TableModel) -> str:
    distances = [f"x{n}" for n in range(len(model.cluster_ids))]
    least = f"LEAST({', '.join(distances)})" if len(distances) > 1 else distances[0]
    cases = " ".join(f"WHEN x{n} THEN {cluster}" for n, cluster in enumerate(model.cluster_ids))
    first = {"median": "", "drop": f"WHEN gap THEN {NOISE} ", "error": "WHEN gap THEN NULL "}
    special = first[model.preparation.missing]
    if isinstance(model.fitted, Trimmed):
        # The row that set the cut-off lies on it, and must not be lost to rounding.
        special += f"WHEN {least} > {_number(model.fitted.cutoff * (1 + 1e-12))} THEN {NOISE} "
    nearest = f"CASE {least} {cases} END"
    return f"CASE {special}ELSE {nearest} END" if special else nearest


def _sum(terms: Sequence[str]) -> str:
    """Nested, since parsers limit the depth that a long chain of + has."""
    if len(terms) <= 16:
        return " + ".join(terms)
    return f"({_sum(terms[: len(terms) // 2])}) + ({_sum(terms[len(terms) // 2 :])})"


def _number(value: float) -> str:
    """With an exponent, which makes it a double and not a decimal."""
    text = np.format_float_scientific(value, trim="-", exp_digits=1).replace("+", "")
    return f"({text})" if text.startswith("-") else text
