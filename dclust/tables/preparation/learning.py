"""Learn a table's preparation, in passes over its rows as they are in the files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from dclust.engine import progress
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputError, NoRowsError
from dclust.kernels.buffers import Array
from dclust.options.spec import Form, declared
from dclust.options.table import Recipe
from dclust.spelling import option
from dclust.stats.column_ranges import ColumnRanges
from dclust.stats.quantiles import quantiles
from dclust.tables.features import by_column, starts
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.chain import STEPS, Preparation
from dclust.tables.preparation.step import Applying, Lesson, Step
from dclust.tables.table import Table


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
) -> Learned:
    """The features in `floored` count as 0 wherever they are below it."""
    recipe = _in_the_tables_names(recipe, table)
    raw = _load(table, roles, "median")
    ranges = ColumnRanges.of(raw, table.file_starts)
    useless = _useless(roles, ranges, table.rows, keep_constants)
    kept = by_column(roles.features, lambda feature: feature.name not in useless)
    has_missing = bool(ranges.missing[kept].any())
    roles = roles.without(useless)
    for kind in STEPS:
        kind.check(recipe, roles.features)

    passes = 0
    if useless or (has_missing and recipe.missing != "median"):
        passes = raw.passes
        del raw  # so that only one copy of the rows is ever held
        raw = _load(table, roles, recipe.missing)
        ranges = ColumnRanges.of(raw)

    progress.report("Preparing", 0)
    lesson = Lesson(
        points=raw,
        features=roles.features,
        recipe=recipe,
        ranges=ranges,
        quantiles=_shared_quantiles(raw, recipe),
        floored=floored,
        earlier=Applying((), has_missing),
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


def _in_the_tables_names(recipe: Recipe, table: Table) -> Recipe:
    names: dict[str, Any] = {
        each.name: [table.schema[name].name for name in getattr(recipe, each.name)]
        for each in declared(Recipe)
        if each.option.form is Form.COLUMNS
    }
    return replace(recipe, **names)


def _load(table: Table, roles: Roles, missing: str) -> DaskPoints:
    try:
        return DaskPoints(feature_pieces(table, roles, missing), missing_allowed=True)
    except NoRowsError:
        raise InputError(
            f"Every row has a missing value, so {option('missing', 'drop')} leaves none."
        ) from None


def _useless(roles: Roles, ranges: ColumnRanges, rows: int, keep_constants: bool) -> dict[str, str]:
    """The features that say nothing, and why."""
    reasons = {}
    for feature, first in zip(roles.features, starts(roles.features), strict=True):
        here = slice(first, first + feature.width)
        is_constant = (ranges.least[here] == ranges.most[here]).all() and rows > 1
        if (ranges.missing[here] == rows).any():
            if roles.named:
                raise InputError(f"Column {feature.name!r} is empty, so it cannot be a feature.")
            reasons[feature.name] = "empty"
        elif roles.named:
            continue
        elif is_constant and not keep_constants:
            reasons[feature.name] = "constant"
        elif ranges.counts_rows[here].all():
            reasons[feature.name] = "a row counter"
    return reasons


def _shared_quantiles(raw: DaskPoints, recipe: Recipe) -> dict[float, Array]:
    levels = list(dict.fromkeys(level for kind in STEPS for level in kind.quantile_levels(recipe)))
    return dict(zip(levels, quantiles(raw, levels), strict=True)) if levels else {}


def _steps(lesson: Lesson) -> tuple[Step, ...]:
    steps: tuple[Step, ...] = ()
    for kind in STEPS:
        step = kind.learn(replace(lesson, earlier=replace(lesson.earlier, steps=steps)))
        if step:
            steps = (*steps, step)
    return steps
