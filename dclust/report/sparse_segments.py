"""The segments of sparse rows, each shown by the heaviest columns of its centre."""

from collections.abc import Sequence

from dclust.methods.distances import Cosine
from dclust.report.page import Card, Grid, Section, clipped
from dclust.report.segments import Segments
from dclust.wording import figure

_IN_THE_LIST = 6


class SparseSegments(Segments):
    _described_by = "Heaviest columns (the centre's value in brackets)"

    def pictures(self) -> Sequence[Section]:
        """None: no few columns or directions say much of a million."""
        return ()

    def _basis(self) -> str:
        value = "A column's value is its mean over all rows of the segment."
        if isinstance(self._profile.model.clusters.distance, Cosine):
            value = (
                "A column is shown by its value in the unit centre, the segment's mean direction."
            )
        return f"Columns are numbered from 0, as in the vectors. {value}"

    def _described(self, cluster: int) -> str:
        pairs = list(zip(*self._profile.heaviest(cluster), strict=True))[:_IN_THE_LIST]
        return "; ".join(f"{column} ({figure(value)})" for column, value in pairs) or "None"

    def _card(self, cluster: int) -> Card:
        pairs = zip(*self._profile.heaviest(cluster), strict=True)
        lines = [[self._profile.column_label(column), figure(value)] for column, value in pairs]
        ids = ", ".join(clipped(row_id, 20) for row_id in self._typical(cluster)["ids"])
        return self._card_with(
            cluster, Grid(["Column", "Value"], lines), f". Ids of typical rows: {ids}"
        )
