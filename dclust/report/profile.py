"""What the segments are like: their medians, and what sets each apart."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dclust.kernels.buffers import Array
from dclust.results.labelling import Labelled
from dclust.results.model import TableModel
from dclust.stats.strata import Strata
from dclust.tables.features import Feature

_NOTABLE = 0.1


@dataclass(frozen=True)
class Trait:
    """One column of a feature's numbers. A `flag` holds only 0 and 1, so it is shown by share."""

    feature: Feature
    index: int
    flag: bool

    @property
    def label(self) -> str:
        return self.feature.label(self.index)


@dataclass(frozen=True)
class Profile:
    """Arrays are clusters by traits, and `middles` has a last line for everyone.

    A middle is a median, or a flag's share. A standing is the mean rank of a cluster's rows among
    everyone's, from -0.5 to 0.5. Ranks, unlike means, are not led astray by a long tail.
    """

    model: TableModel
    sizes: Array
    traits: Sequence[Trait]
    middles: Array
    standings: Array
    sample: Strata
    stands_for: Array
    """How many rows each sampled one represents."""
    typical: Strata

    @classmethod
    def of(cls, model: TableModel, labelled: Labelled) -> "Profile":
        sample, sizes = labelled.sample.in_order(), np.append(labelled.tally.sizes, labelled.noise)
        drawn = np.bincount(sample.labels, minlength=len(sizes))
        stands_for = (sizes / drawn.clip(1))[sample.labels]
        places = [(f, index) for f in model.preparation.features for index in range(f.width)]
        traits, middles, standings = [], [], []
        for (feature, index), values in zip(places, sample.columns["raw"].T.copy(), strict=True):
            flag, middle, standing = _compare(values, sample.labels, stands_for, len(sizes))
            traits.append(Trait(feature, index, flag and (feature.is_amount or feature.is_one_hot)))
            middles.append(np.delete(middle, -2))
            standings.append(standing[:-1])
        return cls(
            model, sizes[:-1], traits, np.array(middles).T, np.array(standings).T, sample,
            stands_for, labelled.typical.in_order(),
        )  # fmt: skip

    @property
    def is_exact(self) -> bool:
        return bool((self.stands_for == 1).all())

    def telling(self, cluster: int, most: int) -> list[int]:
        """The traits that most set a cluster apart, with one at most for each text feature."""
        standings, found = self.standings[cluster], dict[object, int]()
        # Rounded, so that of two levels that mirror each other the present one is named.
        for trait in np.lexsort((standings < 0, -np.abs(standings).round(6))).tolist():
            if len(found) == most or abs(standings[trait]) < _NOTABLE:
                break
            feature = self.traits[trait].feature
            found.setdefault(feature.name if feature.is_one_hot else trait, trait)
        return list(found.values())


def _compare(values: Array, labels: Array, weights: Array, k: int) -> tuple[bool, Array, Array]:
    """Whether a column is a flag; the middles of each label and of all; the standings."""
    order = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    values, labels, weights = values[order], labels[order], weights[order]
    counts = np.bincount(labels, minlength=k)
    if not len(values):
        return False, np.full(k + 1, np.nan), np.zeros(k)
    edges = np.concatenate([[0], np.cumsum(weights)]) / weights.sum()
    firsts = np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan) != 0)
    ranks = np.repeat((edges[firsts[:-1]] + edges[firsts[1:]]) / 2, np.diff(firsts))
    standings = np.bincount(labels, ranks - 0.5, k) / counts.clip(1)
    # Undoing a scaling leaves 0 and 1 a few digits off.
    flag = bool(np.ptp(values) > 0.5 and (np.abs(np.abs(values - 0.5) - 0.5) < 1e-6).all())
    if flag:
        middles = np.bincount(labels, values, k) / counts.clip(1)
        overall = np.average(values, weights=weights)
    else:
        grouped, ends = (
            values[np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")],
            counts.cumsum(),
        )
        low, high = ends - counts // 2 - 1, ends - (counts + 1) // 2
        middles = (grouped.take(low, mode="clip") + grouped.take(high, mode="clip")) / 2
        overall = values[np.searchsorted(edges[1:], [0.5 - 1e-12, 0.5 + 1e-12])].mean()
    return flag, np.append(np.where(counts, middles, np.nan), overall), standings
