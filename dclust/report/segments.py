"""What the sections of a report share: which segments are shown, and how each is written."""

import numpy as np
from markupsafe import Markup

from dclust.kernels.buffers import Array
from dclust.report.page import Cell, Legend, clipped, colour, marked_name
from dclust.report.profile import Profile
from dclust.results.profiles import CLUSTERS
from dclust.results.summaries import TableSummary
from dclust.tables.preparation.bending import Bending
from dclust.tables.preparation.scaling import Scaling
from dclust.wording import figure, percent

_IN_A_LEGEND = 24
_WITH_CARDS = 50


class Segments:
    """The `most` first clusters: by their value if there is one, and else by size.

    `unit` is what the rows are, such as "customers".
    """

    def __init__(self, summary: TableSummary, profile: Profile, unit: str, most: int) -> None:
        self.summary = summary
        self.profile = profile
        self.unit = unit
        self.rows = max(1, summary.clusters.rows)
        value = summary.profiles.value
        worth = value.totals[CLUSTERS] if value else profile.sizes
        self.shown: list[int] = np.argsort(-worth, kind="stable")[:most].tolist()
        self.in_a_legend = self.shown[:_IN_A_LEGEND]
        self.with_cards = [each for each in self.shown[:_WITH_CARDS] if profile.sizes[each]]
        self._ids = profile.model.cluster_ids
        self._blur = _blur(profile)

    def name(self, cluster: int) -> Markup:
        return marked_name(self._ids[cluster], self.summary.labelling.names[cluster])

    def anchor(self, cluster: int) -> str:
        return f"segment-{self._ids[cluster]}"

    def title(self, cluster: int, *, linked: bool = False) -> Cell:
        number = self._ids[cluster]
        link = self.anchor(cluster) if linked else None
        return Cell(
            Markup("{} · {}").format(number, self.name(cluster)), swatch=colour(number), link=link
        )

    def legend(self) -> Legend:
        return Legend([self.title(cluster) for cluster in sorted(self.in_a_legend)])

    def label(self, trait: int) -> str:
        return clipped(self.profile.traits[trait].label, 40)

    def basis(self) -> str:
        """What the middles are."""
        note = "Figures are medians, or shares where a column is yes or no, without missing values."
        if self.profile.covers_all_rows:
            return f"{note} They cover every row."
        return f"{note} They come from a sample of {len(self.profile.stands_for):,} rows."

    def middle(self, cluster: int, trait: int) -> str:
        """Cluster -1 is everyone."""
        value = self.profile.middles[cluster, trait]
        if self.profile.traits[trait].flag:
            return percent(round(value, 5))
        return self.value(trait, value)

    def value(self, trait: int, value: float) -> str:
        if np.isnan(value):
            return "–"
        feature = self.profile.traits[trait].feature
        if text := feature.formatted(value):
            return text
        if "year" in feature.name.lower() and 1800 < value < 2200:
            return f"{value:.0f}"
        if self.profile.traits[trait].flag:
            return "yes" if value > 0.5 else "no"
        return figure(value, self._blur[trait])


def _blur(profile: Profile) -> Array:
    """For each trait, what undoing its scaling may have left of a 0."""
    scaling = profile.model.preparation.step(Scaling)
    if scaling is None:
        return np.zeros(len(profile.traits))
    epsilon = np.finfo(profile.sample.columns["rows"].dtype).eps
    bending = profile.model.preparation.step(Bending)
    units = 1 if bending is None else np.where(bending.pivots, bending.pivots, 1)
    return 4 * epsilon * np.abs(scaling.offsets) * units
