"""A table's rows as they are in the files, with their ranges and a sample from the same read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from dclust.engine.blocks import Block, Contents, Memo, Origin
from dclust.engine.dask_points import DaskPoints
from dclust.errors import InputError, NoRowsError
from dclust.kernels.buffers import Array
from dclust.kernels.packed_rows import unpacked
from dclust.kernels.random_stream import RandomStream
from dclust.spelling import option
from dclust.stats.column_ranges import BlockRanges, ColumnRanges, block_ranges
from dclust.stats.row_sample import RowSample, ample_share, first_with_weight, keys_if_weighted
from dclust.tables.features import widths
from dclust.tables.inference.roles import Roles
from dclust.tables.pieces import FeaturePiece, feature_pieces, float_type
from dclust.tables.table import Table

_MOST_SAMPLED = 20_000
_LEAST_SAMPLED = 500
_SAMPLED_VALUES = 2**21
_ORDER = RandomStream(0).of("shapes")


@dataclass(frozen=True)
class RawRows:
    """A missing value is NaN. The `sample` is drawn by position, and so suits any split."""

    pieces: Sequence[FeaturePiece]
    points: DaskPoints
    ranges: ColumnRanges
    sample: Array

    @classmethod
    def load(cls, table: Table, roles: Roles) -> "RawRows":
        """Every row, whatever it lacks."""
        pieces = feature_pieces(table, roles, "median")
        count = _sample_size(roles)
        looking = [_Looking(piece, _Look.over(piece, count, table.rows)) for piece in pieces]
        points = DaskPoints(looking, missing_allowed=True)
        return cls._of(pieces, points, points.sightings, count)

    def revised(self, table: Table, roles: Roles, missing: str) -> "RawRows":
        """Under the features that a review has left, and the option `missing`. These are spent."""
        features = roles.features
        dtype = float_type(table, features)
        pieces = [
            replace(piece, features=features, dtype=dtype, missing=missing) for piece in self.pieces
        ]
        earlier = self.pieces[0].features
        types = [list(table.schema[feature.name].types) for feature in features]
        stored = [kinds[0] for kinds in types]
        remakes = [partial(piece.recoded_from, earlier, stored) for piece in pieces]
        # A placeholder is compared in the type that each file has for it.
        pairs = zip(features, types, strict=True)
        if any(len(kinds) > 1 and feature not in earlier for feature, kinds in pairs):
            remakes = [partial(_read_anew, piece) for piece in pieces]
        try:
            points = self.points.remade(pieces, remakes, missing_allowed=True)
        except NoRowsError:
            raise InputError(
                f"Every row has a missing value, so {option('missing', 'drop')} leaves none."
            ) from None
        count = _sample_size(roles)
        look = _Look([0], count, ample_share(count, points.survey.rows))
        return self._of(pieces, points, points.collect(look), count)

    @classmethod
    def _of(
        cls,
        pieces: Sequence[FeaturePiece],
        points: DaskPoints,
        seen: Sequence["_Seen"],
        count: int,
    ) -> "RawRows":
        ranges = ColumnRanges.joined([each.ranges for each in seen], points.survey.rows)
        sample = RowSample.joined([each.sample for each in seen])
        if len(sample.rows) < min(count, points.survey.weighted_rows):  # many rows weigh 0
            sample = first_with_weight(points, count, _ORDER)
        return cls(pieces, points, ranges, sample.rows)


class _Seen(NamedTuple):
    ranges: BlockRanges
    sample: RowSample


@dataclass(frozen=True)
class _Look:
    """At one block. Of its rows, only those with a key under `bar` can be in the sample."""

    file_starts: Sequence[int]
    count: int
    bar: float

    @classmethod
    def over(cls, piece: FeaturePiece, count: int, rows: int) -> "_Look":
        return cls(piece.span.file_starts, count, ample_share(count, rows))

    def __call__(self, block: Block) -> _Seen:
        sample = RowSample.lowest(block, keys_if_weighted(block, _ORDER), self.count, self.bar)
        return _Seen(block_ranges(self.file_starts, block), sample)


@dataclass(frozen=True)
class _Looking:
    """A piece that looks at its rows as it is loaded."""

    piece: FeaturePiece
    look: _Look
    origin = Origin.STORED
    labels = None

    def read(self) -> Contents:
        contents = self.piece.read()
        block = Block(unpacked(contents.rows), contents.weights, self.piece.span.start, Memo())
        return contents._replace(sighting=self.look(block))


def _read_anew(piece: FeaturePiece, earlier: Contents) -> Contents:
    return piece.read()


def _sample_size(roles: Roles) -> int:
    fitting = _SAMPLED_VALUES // sum(widths(roles.features))
    return max(_LEAST_SAMPLED, min(_MOST_SAMPLED, fitting))
