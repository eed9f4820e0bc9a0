"""Learn a table's preparation, in passes over its rows as they are in the files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputError, NoRowsError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.options.spec import Form, declared
from dclust.options.table import AUTO, Recipe
from dclust.spelling import option
from dclust.stats.column_ranges import ColumnRanges
from dclust.stats.quantiles import quantiles
from dclust.stats.row_sample import first_with_weight
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.features import Feature, by_column, indicator_columns
from dclust.tables.inference.assigning import with_key_as_id
from dclust.tables.inference.review import LEAST_ROWS, Review, constant_columns
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.chain import STEPS, Preparation
from dclust.tables.preparation.step import Applying, Lesson, Step
from dclust.tables.table import Table

_MOST_SAMPLED = 20_000
_LEAST_SAMPLED = 500
_SAMPLED_VALUES = 2**21


@dataclass(frozen=True)
class Learned:
    """`roles` has lost the features that say nothing. `points` is set if rows need no change.

    `passes` are those spent on rows that are no longer held.
    """

    roles: Roles
    preparation: Preparation
    ranges: ColumnRanges
    has_missing: bool
    passes: int
    points: DaskPoints | None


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
    raw = _load(table, roles, "median")
    ranges = ColumnRanges.of(raw, table.file_starts)
    sample = cache(partial(_sample, raw))
    as_read = roles.features
    roles = Review(table, roles, ranges, sample).outcome(
        keep_constants=keep_constants, is_automatic=recipe.scale == AUTO
    )
    roles = with_key_as_id(table, roles)
    for kind in STEPS:
        kind.check(recipe, roles.features)

    passes = 0
    if roles.features != as_read or (ranges.missing.any() and recipe.missing != "median"):
        passes = raw.passes
        del raw, sample  # so that only one copy of the rows is ever held
        raw = _load(table, roles, recipe.missing)
        ranges = ColumnRanges.of(raw)
        sample = cache(partial(_sample, raw))
    has_missing = bool(ranges.missing.any()) or raw.survey.rows < table.rows

    progress.report("Preparing", 0)
    is_constant = constant_columns(table, roles, ranges)
    lesson = Lesson(
        points=raw,
        features=roles.features,
        recipe=recipe,
        ranges=ranges,
        quantiles=_shared_quantiles(raw, recipe, roles.features, ranges),
        floored=floored,
        earlier=Applying((), has_missing),
        is_constant=is_constant,
        sample=sample,
        open_to_shaping=_open_to_shaping(roles, recipe, raw.survey.rows) & ~is_constant,
        pivots=pivots or {},
    )
    preparation = Preparation(roles.features, recipe.scale, recipe.missing, _steps(lesson))
    are_ready = not has_missing and not preparation.changes_values
    return Learned(
        roles=roles,
        preparation=preparation,
        ranges=ranges,
        has_missing=has_missing,
        passes=passes if are_ready else passes + raw.passes,
        points=raw if are_ready else None,
    )


def _sample(raw: DaskPoints) -> Array:
    count = max(_LEAST_SAMPLED, min(_MOST_SAMPLED, _SAMPLED_VALUES // raw.survey.columns))
    return first_with_weight(raw, count, RandomStream(0).of("shapes")).rows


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


def _load(table: Table, roles: Roles, missing: str) -> DaskPoints:
    try:
        return DaskPoints(feature_pieces(table, roles, missing), missing_allowed=True)
    except NoRowsError:
        raise InputError(
            f"Every row has a missing value, so {option('missing', 'drop')} leaves none."
        ) from None


def _shared_quantiles(
    raw: DaskPoints, recipe: Recipe, features: Sequence[Feature], ranges: ColumnRanges
) -> dict[float, Array]:
    """They are 0 for an indicator, and for a column with no value."""
    wanted = (level for kind in STEPS for level in kind.quantile_levels(recipe, features))
    levels = list(dict.fromkeys(wanted))
    columns = np.flatnonzero(~indicator_columns(features) & (ranges.missing < raw.survey.rows))
    found = np.zeros((len(levels), raw.survey.columns))
    if levels and len(columns):
        found[:, columns] = quantiles(raw, levels, columns=columns)
    return dict(zip(levels, found, strict=True))


def _steps(lesson: Lesson) -> tuple[Step, ...]:
    steps: tuple[Step, ...] = ()
    for kind in STEPS:
        step = kind.learn(replace(lesson, earlier=replace(lesson.earlier, steps=steps)))
        if step:
            steps = (*steps, step)
    return steps
