"""Learn a table's preparation, in passes over its rows as they are in the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.options.spec import Form, declared
from dclust.options.table import AUTO, Recipe
from dclust.spelling import option
from dclust.stats.quantiles import quantiles
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature, by_column, indicator_columns
from dclust.tables.inference.assigning import with_key_as_id
from dclust.tables.inference.review import LEAST_ROWS, Review, constant_columns
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import FeaturePiece
from dclust.tables.preparation.chain import STEPS, Preparation
from dclust.tables.preparation.raw_rows import RawRows
from dclust.tables.preparation.step import Applying, Lesson, Step
from dclust.tables.spark_vectors import VectorFeature
from dclust.tables.table import Table


@dataclass(frozen=True)
class Learned:
    """`roles` has lost the features that say nothing. `raw` are the rows under those."""

    roles: Roles
    preparation: Preparation
    raw: RawRows
    has_missing: bool

    @property
    def pieces(self) -> list[FeaturePiece]:
        return [replace(piece, preparation=self.preparation) for piece in self.raw.pieces]

    def prepared_points(self) -> DaskPoints:
        """Ask once: they take the place of the raw rows."""
        if not self.has_missing and not self.preparation.changes_values:
            return self.raw.points
        pieces = self.pieces
        remakes = [partial(piece.prepared_from, self.has_missing) for piece in pieces]
        return self.raw.points.remade(pieces, remakes)


def learn(
    table: Table,
    roles: Roles,
    recipe: Recipe,
    *,
    keep_constants: bool = False,
    floored: Sequence[str] = (),
    pivots: Mapping[str, float] | None = None,
) -> Learned:
    """The features in `floored` count as 0 wherever they are below it."""
    recipe = _in_the_tables_names(recipe, table)
    if recipe.scale == AUTO and all(isinstance(each, VectorFeature) for each in roles.features):
        recipe = replace(recipe, scale="none")  # as it would be, were one row sparse
    raw = RawRows.load(table, roles)
    as_read = roles.features
    roles = Review(table, roles, raw.ranges, raw.sample).outcome(
        keep_constants=keep_constants, is_automatic=recipe.scale == AUTO
    )
    roles = with_key_as_id(table, roles)
    for kind in STEPS:
        kind.check(recipe, roles.features)
    if roles.features != as_read or (raw.ranges.missing.any() and recipe.missing != "median"):
        raw = raw.revised(table, roles, recipe.missing)
    rows = raw.points.survey.rows
    has_missing = bool(raw.ranges.missing.any()) or rows < table.rows

    progress.report("Preparing", 0)
    is_constant = constant_columns(table, roles, raw.ranges)
    lesson = Lesson(
        points=raw.points,
        features=roles.features,
        recipe=recipe,
        ranges=raw.ranges,
        quantiles=_shared_quantiles(raw, recipe, roles.features),
        floored=floored,
        earlier=Applying((), has_missing),
        is_constant=is_constant,
        sample=raw.sample,
        open_to_shaping=_open_to_shaping(roles, recipe, rows) & ~is_constant,
        pivots=pivots or {},
    )
    preparation = Preparation(roles.features, recipe.scale, recipe.missing, _steps(lesson))
    return Learned(roles=roles, preparation=preparation, raw=raw, has_missing=has_missing)


def as_they_are(roles: Roles, recipe: Recipe) -> Preparation:
    """That of sparse rows, which has no steps. Most would make them dense."""
    asked = [name for name in ("log", "clip", "pca", "importance") if getattr(recipe, name)]
    if recipe.scale not in (AUTO, "none"):
        asked.append("scale")
    if asked:
        raise InputError(
            f"Column {roles.features[0].name!r} has sparse vectors, which are clustered as they "
            f"are. Leave out {option(asked[0])}."
        )
    return Preparation(roles.features, "none", recipe.missing, steps=())


def _open_to_shaping(roles: Roles, recipe: Recipe, rows: int) -> Array:
    def is_open(feature: Feature) -> bool:
        return isinstance(feature, NumberFeature) and feature.name not in roles.as_is

    is_wanted = recipe.scale == AUTO and rows >= LEAST_ROWS
    return by_column(roles.features, is_open) & ~indicator_columns(roles.features) & is_wanted


def _in_the_tables_names(recipe: Recipe, table: Table) -> Recipe:
    names: dict[str, Any] = {
        each.name: [table.schema[name].name for name in getattr(recipe, each.name)]
        for each in declared(Recipe)
        if each.option.form is Form.COLUMNS
    }
    if recipe.importance:
        given = recipe.importance.items()
        names["importance"] = {table.schema[name].name: factor for name, factor in given}
    return replace(recipe, **names)


def _shared_quantiles(
    raw: RawRows, recipe: Recipe, features: Sequence[Feature]
) -> dict[float, Array]:
    """They are 0 for an indicator, and for a column with no value."""
    wanted = (level for kind in STEPS for level in kind.quantile_levels(recipe, features))
    levels = list(dict.fromkeys(wanted))
    survey = raw.points.survey
    columns = np.flatnonzero(~indicator_columns(features) & (raw.ranges.missing < survey.rows))
    found = np.zeros((len(levels), survey.columns))
    if levels and len(columns):
        found[:, columns] = quantiles(raw.points, levels, columns=columns, sample=raw.sample)
    return dict(zip(levels, found, strict=True))


def _steps(lesson: Lesson) -> tuple[Step, ...]:
    steps: tuple[Step, ...] = ()
    for kind in STEPS:
        step = kind.learn(replace(lesson, earlier=replace(lesson.earlier, steps=steps)))
        if step:
            steps = (*steps, step)
    return steps
