"""Learn a table's preparation, in passes over its rows as they are in the files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputError, NoRowsError
from dclust.kernels.buffers import Array
from dclust.limits import MOST_PCA_COLUMNS, SMALLEST_RANGE
from dclust.options.table import Recipe
from dclust.spelling import option
from dclust.stats.column_ranges import ColumnRanges
from dclust.stats.moments import Moments
from dclust.stats.principal_axes import principal_axes
from dclust.stats.quantiles import View, quantiles
from dclust.tables.features import Feature, starts, widths
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import FeaturePiece, feature_pieces
from dclust.tables.preparation.chain import Preparation
from dclust.tables.table import Table


@dataclass(frozen=True)
class Learned:
    """`roles` has lost the features that say nothing. `points` is set if rows need no change."""

    roles: Roles
    preparation: Preparation
    ranges: ColumnRanges
    gaps: bool
    passes: int
    points: DaskPoints | None

    def prepared(self, table: Table) -> tuple[list[FeaturePiece], DaskPoints]:
        pieces = feature_pieces(table, self.roles, self.preparation.missing, self.preparation)
        return pieces, self.points or DaskPoints(pieces)


def learn(
    table: Table,
    roles: Roles,
    recipe: Recipe,
    *,
    keep_constants: bool = False,
    floored: Sequence[str] = (),
) -> Learned:
    """The features in `floored` count as 0 wherever they are below it."""

    def load(missing: str) -> DaskPoints:
        return DaskPoints(feature_pieces(table, roles, missing), missing_allowed=True)

    logged = [table.schema[name].name for name in recipe.log]
    raw = load("median")
    ranges, passes = ColumnRanges.of(raw, table.file_starts), 0
    useless = _useless(roles, ranges, table.rows, keep_constants)
    kept = _by_column(roles.features, [feature.name not in useless for feature in roles.features])
    roles, gaps = roles.without(useless), bool(ranges.missing[kept].any())
    if useless or (gaps and recipe.missing != "median"):
        passes = raw.passes
        del raw  # so that only one copy of the rows is ever held
        try:
            raw = load(recipe.missing)
        except NoRowsError:
            raise InputError(
                f"Every row has a missing value, so {option('missing', 'drop')} leaves none."
            ) from None
        ranges = ColumnRanges.of(raw)

    preparation = _reshaping(raw, roles.features, recipe, logged)
    preparation = _flooring(preparation, floored) if floored else preparation
    preparation = _scaling(raw, preparation, ranges, gaps)
    if recipe.pca:
        preparation = _projection(raw, preparation, ranges, recipe.pca)
    if gaps or preparation.changes_values:
        return Learned(roles, preparation, ranges, gaps, passes + raw.passes, None)
    return Learned(roles, preparation, ranges, gaps, passes, raw)


def _useless(roles: Roles, ranges: ColumnRanges, rows: int, keep_constants: bool) -> dict[str, str]:
    reasons = {}
    for feature, first in zip(roles.features, starts(roles.features), strict=True):
        here = slice(first, first + feature.width)
        if (ranges.missing[here] == rows).any():
            if roles.named:
                raise InputError(f"Column {feature.name!r} is empty, so it cannot be a feature.")
            reasons[feature.name] = "empty"
        elif roles.named:
            continue
        elif (ranges.least[here] == ranges.most[here]).all() and not keep_constants and rows > 1:
            reasons[feature.name] = "constant"
        elif ranges.counts_rows[here].all():
            reasons[feature.name] = "a row counter"
    return reasons


def _by_column(features: tuple[Feature, ...], flags: list[bool]) -> Array:
    return np.repeat(flags, widths(features))


def _one_hot(features: tuple[Feature, ...]) -> Array:
    return _by_column(features, [feature.kind == "category" for feature in features])


def _reshaping(
    raw: DaskPoints, features: tuple[Feature, ...], recipe: Recipe, logged: list[str]
) -> Preparation:
    for name in set(logged) - {f.name for f in features if f.kind in ("number", "list")}:
        raise InputError(f"{option('log')} names {name!r}, which is not a numeric feature.")
    preparation, one_hot = Preparation(features, recipe.scale, recipe.missing), _one_hot(features)
    progress.report("Preparing", 0)
    # Medians are kept for every column, since a later table may have gaps where this has none.
    if recipe.clip or recipe.missing == "median":
        levels = [0.5, recipe.clip, 1 - recipe.clip] if recipe.clip else [0.5]
        medians, *ends = quantiles(raw, levels)
        preparation = replace(preparation, medians=np.where(one_hot, 0, medians))
        if ends:
            # A column that would clip to a constant, as a rare flag does, is spared.
            spared, widest = one_hot | (ends[0] == ends[1]), np.finfo(float).max
            lows, highs = np.where(spared, -widest, ends[0]), np.where(spared, widest, ends[1])
            preparation = replace(preparation, lows=lows, highs=highs)
    if logged:
        flags = _by_column(features, [feature.name in logged for feature in features])
        preparation = replace(preparation, logged=flags.astype(np.float64))
    return preparation


def _flooring(preparation: Preparation, floored: Sequence[str]) -> Preparation:
    widest = np.full(preparation.width, np.finfo(float).max)
    lows = -widest if preparation.lows is None else preparation.lows
    highs = widest if preparation.highs is None else preparation.highs
    chosen = _by_column(preparation.features, [f.name in floored for f in preparation.features])
    lows, highs = (np.where(chosen, ends.clip(0), ends) for ends in (lows, highs))
    return replace(preparation, lows=lows, highs=highs)


def _scaling(
    raw: DaskPoints, preparation: Preparation, ranges: ColumnRanges, gaps: bool
) -> Preparation:
    view = partial(preparation.reshaped, gaps=gaps)
    if preparation.scale == "none":
        return preparation
    if preparation.scale == "minmax":
        offsets, most = view(np.array([ranges.least, ranges.most]))
        spreads = most - offsets
    else:
        moments = raw.reduce(partial(_moments, view))
        offsets, spreads = moments.means(), moments.deviations()
        if preparation.scale == "robust":
            low, offsets, high = quantiles(raw, [0.25, 0.5, 0.75], view)
            spreads = np.where(high > low, high - low, spreads)
        _require_measurable(preparation.features, ranges, spreads)
    one_hot = _one_hot(preparation.features)  # scaled, a rare level would outweigh all else
    divisors = np.where(one_hot | (spreads == 0), 1, spreads)
    return replace(preparation, offsets=np.where(one_hot, 0, offsets), divisors=divisors)


def _require_measurable(
    features: tuple[Feature, ...], ranges: ColumnRanges, spreads: Array
) -> None:
    """The squares of tiny values come out as 0, so their column would pass for a constant."""
    spans = ranges.most - ranges.least
    lost = (spreads == 0) & (spans > 0) & (spans < SMALLEST_RANGE)
    if lost.any():
        name = np.repeat([feature.name for feature in features], widths(features))[lost][0]
        raise InputError(
            f"Column {str(name)!r} spans only {spans[lost][0]:g}, under the limit of "
            f"{SMALLEST_RANGE:g}. Multiply it by a large factor, "
            f"or give {option('scale', 'minmax')}."
        )


def _projection(
    raw: DaskPoints, preparation: Preparation, ranges: ColumnRanges, pca: float
) -> Preparation:
    width = preparation.width
    if width > MOST_PCA_COLUMNS:
        raise InputError(
            f"{option('pca')} takes up to {MOST_PCA_COLUMNS:,} columns; there are {width:,}."
        )
    if pca > width:
        raise InputError(f"{option('pca', int(pca))} asks for more axes than the {width} columns.")
    means = raw.reduce(partial(_moments, preparation.reshaped)).means()
    divisors = np.ones(width) if preparation.divisors is None else preparation.divisors
    preparation = replace(preparation, offsets=means, divisors=divisors)
    reach = np.abs(preparation.scaled(np.array([ranges.least, ranges.most, ranges.most * np.nan])))
    axes, shares = principal_axes(raw, preparation.scaled, float(np.nanmax(reach)))
    count = int(pca) if pca >= 1 else int(np.searchsorted(np.cumsum(shares), pca)) + 1
    return replace(preparation, axes=np.ascontiguousarray(axes[:, :count]))


def _moments(view: View, block: Block) -> Moments:
    return Moments.of(view(block.rows), block.weights)
