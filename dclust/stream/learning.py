"""One step of a stream: learn from a file, and write its labels."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dclust.engine.dask_points import DaskPoints
from dclust.errors import AccessError, InputChangedError, InputError
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.centroids import Centroids
from dclust.methods.centroid.online import OnlineMethod
from dclust.metrics.spread import Spread, radii
from dclust.options.table import ColumnChoice, Reading, Recipe
from dclust.results.pipeline import Pipeline
from dclust.spelling import spelled
from dclust.stats.column_ranges import ColumnRanges
from dclust.storage.location import Location
from dclust.stream.memory import StreamMemory
from dclust.tables.features import Feature, starts
from dclust.tables.inference.assigning import assign_roles
from dclust.tables.inference.roles import Roles
from dclust.tables.opening import open_table
from dclust.tables.pieces import feature_pieces
from dclust.tables.preparation.chain import Preparation
from dclust.tables.sources.files import Files
from dclust.tables.sources.listing import InputFile
from dclust.tables.table import Table

ROWS_TO_SCALE = 20


class TooFewRowsError(Exception):
    """The scaling is fixed for good, so it waits for enough rows."""


@dataclass(frozen=True)
class Learner:
    """Takes a stream from one memory to the next, with settings that never change."""

    method: OnlineMethod
    choice: ColumnChoice
    recipe: Recipe
    seed: int

    def learn(
        self, last: StreamMemory | None, table: Table, later: Iterable[InputFile], pending: Location
    ) -> tuple[StreamMemory, tuple[str, ...]]:
        """What is known after `table`, and the names of its label files in `pending`."""
        if last:
            preparation = last.model.preparation
            roles = self._roles(table, preparation.features, last.model.id_column)
            ids = roles.ids.continuing(last.id_type, last.rows)
            # The labels of every file call the id as those of the first did.
            roles = replace(roles, ids=replace(ids, column=last.model.id_column))
        else:
            roles, preparation = self._prepare(table, later)
        pipeline = Pipeline(table, roles, preparation)

        earlier = last.online if last else None
        online = self.method.update(earlier, pipeline.points, RandomStream(self.seed))
        clusters = Centroids(online.centers)
        sizes, cluster_radii = _so_far(last, online.ids, pipeline.spread(clusters))
        model = replace(
            pipeline.model("minibatch", clusters),
            cluster_ids=online.ids,
            weight_column=self.choice.weight,
            radii=cluster_radii,
        )

        parts = range(len(pipeline.pieces))
        names = tuple(f"part-{online.batches:08d}-{part:04d}.parquet" for part in parts)
        pending.make_folder()
        labelled = pipeline.label(model, [pending / name for name in names], sampled=False)
        dropped = table.rows - pipeline.points.survey.rows
        memory = StreamMemory(
            model=model,
            online=online,
            id_type=roles.ids.type,
            rows=roles.ids.first_row + table.rows,
            dropped=dropped + (last.dropped if last else 0),
            sizes=sizes,
            sse=labelled.tally.sse + (last.sse if last else 0),
            passes=pipeline.passes,
        )
        return memory, names

    def _roles(self, table: Table, features: Sequence[Feature], id_column: str | None) -> Roles:
        return Roles.of_model(table, features, id_column, self.choice.weight, Reading())

    def _prepare(self, table: Table, later: Iterable[InputFile]) -> tuple[Roles, Preparation]:
        """The roles and the preparation for the whole stream, from its first file."""
        roles = assign_roles(table, self.choice, self.recipe, Reading())
        if self.recipe.scale != "none":
            table = self._with_enough_rows(table, roles, iter(later))
        # Limits from the first file would hide any later drift beyond them.
        recipe = self.recipe.without_automatic_clipping()
        first, ranges = Pipeline.learning(table, roles, recipe, keep_constants=True)
        self._tell_of_columns(first.roles, ranges)
        for treatment in first.preparation.treatments():
            logging.getLogger("dclust").info("%s: %s.", treatment.what, treatment.subject)
        return first.roles, first.preparation

    def _with_enough_rows(self, table: Table, roles: Roles, later: Iterator[InputFile]) -> Table:
        """A first file too small to scale by borrows rows from the files after it."""
        while table.rows < ROWS_TO_SCALE:
            file = next(later, None)
            if file is None:
                raise TooFewRowsError
            try:
                file.require_readable()
                more = open_table(Files([replace(file, named=False)]), Reading())
                own = self._roles(more, roles.features, roles.ids.column)
                # Loaded only to find out whether its values can be used.
                DaskPoints(feature_pieces(more, own, self.recipe.missing), missing_allowed=True)
                table = Table.of([*table.views, *more.views])
            except AccessError:
                raise  # or the scaling would depend on which files could be read just now
            except (InputError, InputChangedError):
                continue  # it is set aside in its turn
        return table

    def _tell_of_columns(self, roles: Roles, ranges: ColumnRanges) -> None:
        is_constant = ranges.least == ranges.most
        notes = {name: f"is left out ({why})" for name, why in roles.left_out.items()}
        for feature, first in zip(roles.features, starts(roles.features), strict=True):
            if is_constant[first] and self.recipe.scale != "none":
                notes[feature.name] = "is constant in the first file, so it stays unscaled"
        for name, note in notes.items():
            logging.getLogger("dclust").info(
                "For the whole stream, column %r %s.", name, spelled(note)
            )


def _so_far(
    last: StreamMemory | None, ids: Sequence[int], batch: Spread
) -> tuple[tuple[int, ...], Array]:
    """Each cluster's rows and radius, over all the labels that it has been given."""
    counts = batch.counts[1:]
    mass = batch.mass()
    sse = np.divide(batch.sums() * counts, mass, np.zeros(len(ids)), where=mass > 0)
    if last:
        known = zip(last.sizes, last.model.radii, strict=True)
        earlier = dict(zip(last.model.cluster_ids, known, strict=True))
        old_counts, old_radii = np.array([earlier.get(cluster, (0, 0)) for cluster in ids]).T
        counts = counts + old_counts
        sse = sse + old_counts * old_radii**2
    return tuple(map(int, counts)), radii(sse, counts)
