"""After a refit, give each new cluster the id of the segment whose members it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypedDict

import numpy as np

from dclust.nightly.joining import Flow

_SAME = 1 / 3
"""Two are one segment only if they share this much of the smaller one."""
_SPLIT = 0.2
"""An old segment split if two new ones each have this much of it."""
_MERGED = 0.5
"""Two old segments merged if one new one has more than this much of each."""


# Not classes, since `from` is a keyword.
Split = TypedDict("Split", {"from": int, "into": list[int]})
Merger = TypedDict("Merger", {"from": list[int], "into": int})


@dataclass(frozen=True, kw_only=True)
class Lineage:
    """Which segments are new or retired after a refit, and which split or merged."""

    new: list[int]
    retired: list[int]
    splits: list[Split]
    merges: list[Merger]


@dataclass(frozen=True, kw_only=True)
class Changes:
    """Counts of customers. `moved_share` is of those who were there on both nights."""

    stayed: int
    moved: int
    new: int
    gone: int
    moved_share: float


def matches(flows: Mapping[Flow, int], old: Sequence[int], new: Sequence[int]) -> dict[int, int]:
    """From `new` clusters to `old` segments, so as to keep the most customers under their id."""
    from scipy.optimize import linear_sum_assignment

    had: Counter[int] = Counter()
    has: Counter[int] = Counter()
    for (before, now), customers in flows.items():
        if before is not None and now is not None:
            had[before] += customers
            has[now] += customers
    shared = [[flows.get((a, b), 0) for b in new] for a in old]
    overlap = np.array(shared).reshape(len(old), len(new))
    smaller = np.minimum.outer([had[a] for a in old], [has[b] for b in new])
    overlap[overlap < _SAME * smaller] = 0
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    return {new[b]: old[a] for a, b in pairs if overlap[a, b]}


def lineage_of(flows: Mapping[Flow, int], old: Sequence[int], new: Sequence[int]) -> Lineage:
    stayed = {(a, b): count for (a, b), count in flows.items() if a in old and b in new}
    sizes: Counter[Any] = Counter()
    for (before, _), customers in stayed.items():
        sizes[before] += customers
    heirs: dict[Any, list[Any]] = {cluster: [] for cluster in old}
    sources: dict[Any, list[Any]] = {cluster: [] for cluster in new}
    for (before, now), customers in sorted(stayed.items()):
        if customers >= _SPLIT * sizes[before]:
            heirs[before].append(now)
        if customers > _MERGED * sizes[before]:
            sources[now].append(before)
    return Lineage(
        new=sorted(set(new) - set(old)),
        retired=sorted(set(old) - set(new)),
        splits=[{"from": a, "into": parts} for a, parts in heirs.items() if len(parts) > 1],
        merges=[{"from": parts, "into": b} for b, parts in sources.items() if len(parts) > 1],
    )


def changes_in(flows: Mapping[Flow, int]) -> Changes:
    stayed = moved = new = gone = 0
    for (before, now), customers in flows.items():
        if before is None:
            new += customers
        elif now is None:
            gone += customers
        elif before == now:
            stayed += customers
        else:
            moved += customers
    moved_share = moved / (stayed + moved) if moved else 0.0
    return Changes(stayed=stayed, moved=moved, new=new, gone=gone, moved_share=moved_share)
