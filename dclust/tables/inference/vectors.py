"""Which column of Spark ML vectors is a fit's feature, and of which kind."""

import math
from collections.abc import Container, Sequence

from dclust.errors import InputError
from dclust.limits import MOST_COLUMNS, MOST_SPARSE_COLUMNS
from dclust.spelling import option
from dclust.tables.features import Feature
from dclust.tables.inference.evidence import Evidence
from dclust.tables.inference.reasons import BESIDE_A_VECTOR, EMPTY
from dclust.tables.schema import Schema
from dclust.tables.spark_vectors import SparseFeature, VectorFeature, is_vector
from dclust.tables.table import Table

_SPARKS_DEFAULT = "features"
"""The column that Spark's own methods take."""


def displaced(schema: Schema, candidates: Sequence[str], named: Container[str]) -> dict[str, str]:
    """Why some candidates are no features, where the user has named none.

    A pipeline has assembled its vector from the columns that count, so that is the one feature.
    """
    vectors = [name for name in candidates if schema[name].has(is_vector)]
    if any(name in named for name in candidates):
        return {name: "a vector, not named" for name in vectors if name not in named}
    if _SPARKS_DEFAULT in vectors:
        vectors = [_SPARKS_DEFAULT]
    if len(vectors) > 1:
        return dict.fromkeys(vectors, f"one of several vectors; name one in {option('columns')}")
    return {name: BESIDE_A_VECTOR for name in candidates if vectors and name not in vectors}


def vector_feature(table: Table, name: str, found: Evidence) -> Feature | str:
    """It stays sparse if any row is."""
    table.schema[name].require("Spark ML vectors", is_vector)
    sizes = sorted(found.lengths)
    if len(sizes) > 1:
        raise InputError(f"Column {name!r} has vectors of {sizes[0]:,} and of {sizes[1]:,} values.")
    if not any(size > 0 for size in sizes):
        return EMPTY
    if sizes[0] > MOST_SPARSE_COLUMNS:
        raise InputError(f"Column {name!r} has vectors of over {MOST_SPARSE_COLUMNS:,} values.")
    if not found.sparse_vectors and sizes[0] <= MOST_COLUMNS:
        return VectorFeature(name, length=sizes[0])
    usual = max(1, math.ceil(found.vector_values / table.rows))
    return SparseFeature(name, length=sizes[0], usual=usual)
