"""The one way from a table to its labels: prepare, fit, label. Every command takes it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Self

from dclust.engine.dask_points import DaskPoints
from dclust.errors import NoRowsError
from dclust.kernels.buffers import Array
from dclust.methods.base import Method
from dclust.methods.distances import Cosine, Distance
from dclust.methods.models import CenteredModel, spread_of
from dclust.methods.plan import Outcome, Plan
from dclust.metrics.spread import Spread, radii
from dclust.options.table import AUTO, ColumnChoice, Reading, Recipe
from dclust.results.labelling import Labelled, LabelWriter, label_from_files, label_held
from dclust.results.model import TableModel
from dclust.results.sampling import Sampling
from dclust.results.summaries import Clusters, Labelling, RowAccount
from dclust.stats.column_ranges import ColumnRanges
from dclust.storage.location import Location
from dclust.tables.inference.assigning import with_key_as_id
from dclust.tables.inference.profiled import Profiled
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.chain import Preparation
from dclust.tables.preparation.learning import Learned, as_they_are, learn
from dclust.tables.repeats import compared_share
from dclust.tables.spark_vectors import SparseFeature
from dclust.tables.table import Table


class Pipeline:
    """A table with its roles and its preparation.

    The prepared rows are loaded when `points` is first asked for. Until then, labelling reads
    straight from the files, and holds nothing.
    """

    def __init__(
        self, table: Table, roles: Roles, preparation: Preparation, learned: Learned | None = None
    ) -> None:
        """The preparation is a stored one, or has just been `learned`."""
        self.table = table
        self.roles = roles
        self.preparation = preparation
        if learned:
            self.pieces = learned.pieces
        else:
            self.pieces = feature_pieces(table, roles, preparation.missing, preparation)
        self._learned = learned
        self._points: DaskPoints | None = None
        self._other_passes = 0
        self._measured: tuple[CenteredModel, Spread] | None = None

    @classmethod
    def learning(
        cls,
        table: Table,
        roles: Roles,
        recipe: Recipe,
        *,
        floored: Sequence[str] = (),
        keep_constants: bool = False,
        pivots: Mapping[str, float] | None = None,
    ) -> tuple[Self, ColumnRanges]:
        """With a preparation learned from this table; and the ranges of its raw features."""
        learned = learn(
            table, roles, recipe, floored=floored, keep_constants=keep_constants, pivots=pivots
        )
        return cls(table, learned.roles, learned.preparation, learned), learned.raw.ranges

    @classmethod
    def of_sparse(
        cls, table: Table, roles: Roles, recipe: Recipe, distance: type[Distance]
    ) -> Self:
        """Sparse rows have nothing to learn."""
        (feature,) = roles.features
        if issubclass(distance, Cosine) and isinstance(feature, SparseFeature):
            # A text of only unknown words is common, and must not stop a job.
            roles = replace(roles, features=(replace(feature, needs_direction=True),))
            recipe = replace(recipe, missing="error" if recipe.missing == "error" else "drop")
        return cls(table, with_key_as_id(table, roles), as_they_are(roles, recipe))

    @classmethod
    def applying(
        cls, model: TableModel, table: Table, reading: Reading, id: str | None = None
    ) -> Self:
        """For a stored model. The table need not have its id or its weight."""
        names = table.schema.names
        id_column = id or (model.id_column and names.find(model.id_column))
        weight = model.weight_column and names.find(model.weight_column)
        roles = Roles.of_model(table, model.preparation.features, id_column, weight, reading)
        return cls(table, roles, model.preparation)

    @property
    def points(self) -> DaskPoints:
        if self._points is None:
            learned = self._learned
            self._learned = None  # with its sample, which is large for wide rows
            self._points = learned.prepared_points() if learned else self._read()
        return self._points

    def _read(self) -> DaskPoints:
        try:
            return DaskPoints(self.pieces)
        except NoRowsError:
            if not self.table.rows or self.preparation.missing != "drop":
                raise
            raise NoRowsError(
                "Every row lacks a value or has an empty vector, so none is left."
            ) from None

    @property
    def passes(self) -> int:
        """Reads of all rows so far."""
        return self._other_passes + (self._points.passes if self._points else 0)

    def fit(self, plan: Plan, seed: int) -> Outcome[DaskPoints]:
        outcome = plan.run(self.points, seed)
        self._points = outcome.points
        return outcome

    def spread(self, clusters: CenteredModel) -> Spread:
        """Each cluster's rows, weight and SSE. It takes one pass, however often it is asked for."""
        if self._measured is None or self._measured[0] is not clusters:
            self._measured = clusters, spread_of(self.points, clusters)
        return self._measured[1]

    def model(self, method: str, clusters: CenteredModel) -> TableModel:
        """With ids from 0, and the radii that the clusters have in this table."""
        spread = self.spread(clusters)
        return TableModel(
            method=method,
            preparation=self.preparation,
            clusters=clusters,
            cluster_ids=tuple(range(clusters.k)),
            id_column=self.roles.ids.column,
            weight_column=self.roles.weight.name if self.roles.weight else None,
            radii=radii(spread.sums(), spread.mass()),
        )

    def label(
        self,
        model: TableModel,
        files: Sequence[Location],
        *,
        carried: Sequence[str] = (),
        profiled: Profiled | None = None,
        sampled: bool = True,
        counts_repeats: bool = False,
    ) -> Labelled:
        """Write one of `files` for each piece, with the `carried` columns of the input.

        Unless it is `sampled`, the outcome will not do for a profile.
        """
        spread = None
        if self._measured and self._measured[0] is model.clusters:
            spread = self._measured[1]
        sampling = Sampling.for_profile(model, self.table.rows, spread) if sampled else Sampling()
        ids = self.roles.ids
        profiled = (profiled or Profiled()).under(self.roles.features)
        compared = compared_share(ids, self.table.rows) if counts_repeats else 0
        writers = [
            LabelWriter(model, piece, ids, file, sampling, carried, profiled, compared)
            for piece, file in zip(self.pieces, files, strict=True)
        ]
        if self._points is None:
            self._other_passes += 1
            labelled = label_from_files(writers)
        else:
            labelled = label_held(writers, self._points)
        return replace(labelled, sample=sampling.trimmed(labelled.sample))

    def described(
        self, model: TableModel, labelled: Labelled, names: Sequence[str], repeated_ids: int
    ) -> tuple[Clusters, RowAccount, Labelling]:
        """The parts of a summary that every labelled table has."""
        rows = int(labelled.tally.sizes.sum()) + labelled.noise
        dropped = self.table.rows - rows
        clusters = Clusters.of(model, rows, labelled.tally.sizes, labelled.tally.sse)
        account = RowAccount.of(self.table.counts, labelled=rows, dropped=dropped)
        labelling = Labelling(
            names=list(names),
            noise=labelled.noise,
            missing=_by_feature(model, labelled.missing),
            placeholders=_by_feature(model, labelled.placeholders),
            dropped=dropped,
            repeated_ids=repeated_ids,
        )
        weight = self.roles.weight.name if self.roles.weight else None
        return replace(clusters, id=self.roles.ids.column, weight=weight), account, labelling


def _by_feature(model: TableModel, counts: Array) -> dict[str, int]:
    pairs = zip(model.features, counts.tolist(), strict=True)
    return {name: count for name, count in pairs if count}


def suited_to(method: Method, choice: ColumnChoice, recipe: Recipe) -> tuple[ColumnChoice, Recipe]:
    """The options, less what they do unasked that would defeat the method."""
    distance = method.kind_of_distance
    if not distance.suits_categories:
        choice = replace(choice, text=False)
    if distance.needs_own_values and recipe.scale == AUTO:
        recipe = replace(recipe, scale="none")
    if method.needs_far_rows:
        recipe = recipe.without_automatic_clipping()
    return choice, recipe
