"""Score k-means at one k after another, on a sample."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dclust.engine import progress
from dclust.engine.blocks import Block
from dclust.engine.local_points import LocalPoints
from dclust.kernels.buffers import Array
from dclust.kernels.random_stream import RandomStream
from dclust.methods.centroid.assign import cell_means, label, tally_at
from dclust.methods.centroid.moves import Solution
from dclust.methods.choosing_k.gap import Gap
from dclust.methods.choosing_k.ladder import Ladder
from dclust.methods.choosing_k.ranges import HANDY
from dclust.metrics.dispersion import calinski_harabasz
from dclust.metrics.silhouettes import silhouette_of
from dclust.stats.row_sample import few_rows

_SILHOUETTE_ROWS = 1500
_GAP_ROWS = 2500
_TINY = 0.05
"""A cluster is tiny with under this part of an even share of the weight."""

FullFit = Callable[[LocalPoints, int], Array]
"""The centres that asking for some k would give on these rows."""


@dataclass(frozen=True)
class Trial:
    """The scores of k-means at one k.

    `sse` is scaled to all rows. `tiny` counts the clusters that have almost no weight.
    """

    k: int
    sse: float
    silhouette: float | None
    calinski_harabasz: float | None
    gap: float | None
    gap_error: float | None
    smallest_share: float
    tiny: int
    stability: float | None = None


class Sweep:
    """Trials on a `sample` that stands for a table of `rows` rows. Call `trial` with k rising.

    A quick fit grows out of the one before, and may end in another optimum than a user would get.
    So the ks that users most often take are fitted in full.
    """

    def __init__(
        self, sample: LocalPoints, rows: float, fit: FullFit | None, random: RandomStream
    ) -> None:
        self.sample = sample
        self.trials: dict[int, Trial] = {}
        self.centers: dict[int, Array] = {}
        self.rows = rows
        self._fit = fit
        self._random = random
        self._fitted_in_full = {1}
        self._ladder = Ladder(sample, random.of("data"))
        self._gap = Gap(sample, few_rows(_GAP_ROWS, sample.survey.columns), random.of("gap"))

    def trial(self, k: int) -> Trial | None:
        """The scores at k, or None if the rows are too few for k clusters."""
        if self._fit and 1 < k <= HANDY[-1]:
            centers = self._full_fit(self._fit, k)
            self._ladder.now = Solution(centers, tally_at(self.sample, centers).sse)
        else:
            centers = self._ladder.climb(k, breaths=1).centers
        if len(centers) < k:
            return None
        self._score(centers)
        return self.trials[k]

    def refit(self, ks: Iterable[int]) -> bool:
        """Score full fits in place of the quick ones, among these. Says whether there were any."""
        if self._fit is None:
            return False
        quick = [k for k in ks if k in self.trials and k not in self._fitted_in_full]
        for k in quick:
            centers = self._full_fit(self._fit, k)
            if len(centers) == k:
                self._score(centers)
        return bool(quick)

    def _full_fit(self, fit: FullFit, k: int) -> Array:
        self._fitted_in_full.add(k)
        with progress.listening(None):
            return fit(self.sample, k)

    def _score(self, centers: Array) -> None:
        k = len(centers)
        means, mass, sse = cell_means(self.sample, centers)
        shares = mass / mass.sum()
        index = None
        if k > 1 and sse:
            index = calinski_harabasz(np.nan_to_num(means), mass, sse, self.rows)
        gap, gap_error = self._gap.at(centers)
        self.centers[k] = centers
        self.trials[k] = Trial(
            k=k,
            sse=sse,
            silhouette=self._silhouette(centers) if k > 1 else None,
            calinski_harabasz=index,
            gap=gap,
            gap_error=gap_error,
            smallest_share=float(shares.min()),
            tiny=int((shares < _TINY / k).sum()),
        )

    def _silhouette(self, centers: Array) -> float | None:
        k = len(centers)
        labeller = partial(_labels, centers)
        budget = max(few_rows(_SILHOUETTE_ROWS, centers.shape[1]), 12 * k)
        scored = silhouette_of(self.sample, labeller, k, self._random, budget, folds=0)
        return scored.score if scored else None


def _labels(centers: Array, block: Block) -> Array:
    return label(block, centers)[0].view(np.int32)
