"""One step of a stream: learn from a file, and write its labels."""

import logging
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputChangedError, InputError
from dclust.kernels.chance import Chance
from dclust.methods import checks
from dclust.methods.fitted import Centroids
from dclust.methods.online import OnlineMethod
from dclust.results.folder import LabelWriter
from dclust.results.model import Model
from dclust.segments.stream_state import Learned
from dclust.storage.location import Location
from dclust.tables.features import feature_pieces, table_moments
from dclust.tables.labels import Ids
from dclust.tables.listing import InputFile
from dclust.tables.preparation import Preparation, check_scale
from dclust.tables.roles import ColumnChoice, Roles
from dclust.tables.table import Table

ROWS_TO_SCALE = 20


class TooFewRowsError(Exception):
    """The scaling is fixed for good, so it waits for enough rows."""


@dataclass(frozen=True)
class Learner:
    method: OnlineMethod
    choice: ColumnChoice
    scale: str
    seed: int

    def __post_init__(self) -> None:
        checks.whole("seed", self.seed, 0)
        check_scale(self.scale)

    def learn(
        self, last: Learned | None, table: Table, later: Iterable[InputFile], pending: Location
    ) -> tuple[Learned, tuple[str, ...]]:
        """What is known after `table`, and the names of its label files in `pending`."""
        if last:
            preparation = last.model.preparation
            ids = Ids(last.model.id_column, last.id_type, last.rows).checked(table.schema)
        else:
            roles = Roles.assign(table.schema, self.choice)
            preparation, ids = self._prepare(table, roles, later), Ids.of(table.schema, roles.id)
        pieces = feature_pieces(table, preparation, self.choice.weight)
        points = DaskPoints(pieces)
        online = self.method.update(last.online if last else None, points, Chance(self.seed))

        fitted = Centroids(online.centers)
        model = Model("minibatch", preparation, fitted, online.ids, ids.column, self.choice.weight)
        names = tuple(f"part-{online.batches:08d}-{n:04d}.parquet" for n in range(len(pieces)))
        pending.make_folder()
        writers = [
            LabelWriter(model, p, ids, pending / n) for p, n in zip(pieces, names, strict=True)
        ]
        tally = points.each([writer.from_block for writer in writers], "Writing labels")

        earlier = dict(zip(last.model.cluster_ids, last.sizes, strict=True)) if last else {}
        sizes = tuple(
            earlier.get(i, 0) + int(n) for i, n in zip(online.ids, tally.sizes, strict=True)
        )
        rows, sse = ids.first_row + table.rows, tally.sse + (last.sse if last else 0)
        return Learned(model, online, ids.type, rows, sizes, sse, points.passes), names

    def _prepare(self, table: Table, roles: Roles, later: Iterable[InputFile]) -> Preparation:
        """A first file too small to scale by borrows rows from the files after it."""
        if self.scale == "none":
            preparation, flat = Preparation.unscaled(roles.features), []
        else:
            moments, rows = table_moments(table, roles.features, roles.weight), table.rows
            files = iter(later)
            while rows < ROWS_TO_SCALE:
                if not (file := next(files, None)):
                    raise TooFewRowsError
                with suppress(InputError, InputChangedError):  # it is set aside in its turn
                    more = Table.open([file])
                    moments = moments.merge(table_moments(more, roles.features, roles.weight))
                    rows += more.rows
            preparation = Preparation.standard(roles.features, moments)
            flat = [n for n, d in zip(roles.features, moments.deviations(), strict=True) if not d]
        notes = {n: f"is left out ({why})" for n, why in roles.left_out.items()}
        notes |= dict.fromkeys(flat, "is constant in the first file, so it stays unscaled")
        for name, note in notes.items():
            logging.getLogger("dclust").info("For the whole stream, column %r %s.", name, note)
        return preparation
