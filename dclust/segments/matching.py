"""After a refit, give each new cluster the id of the segment whose members it has."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from dclust.segments.joining import Flow

_SAME = 1 / 3
"""Two are one segment only if they share this much of the smaller one."""
_SPLIT, _MERGED = 0.2, 0.5
"""An old segment split if two new ones each have this much of it; two merged if one has."""


def matched_ids(flows: Mapping[Flow, int], old: Sequence[int], k: int, next_id: int) -> list[int]:
    """For clusters 0 to k - 1. The assignment keeps the most customers under their id."""
    from scipy.optimize import linear_sum_assignment

    overlap, places = np.zeros((len(old), k)), {cluster: place for place, cluster in enumerate(old)}
    for (before, now), customers in flows.items():
        if before in places and now is not None and now >= 0:
            overlap[places[before], now] = customers
    smaller = np.minimum(overlap.sum(axis=1, keepdims=True), overlap.sum(axis=0))
    overlap[overlap < _SAME * smaller] = 0
    pairs = zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
    kept = {now: old[place] for place, now in pairs if overlap[place, now]}
    fresh = iter(range(next_id, next_id + k))
    return [kept[now] if now in kept else next(fresh) for now in range(k)]


def lineage_of(flows: Mapping[Flow, int], old: Sequence[int], new: Sequence[int]) -> dict[str, Any]:
    """Which segments are new or retired, and which split or merged."""
    stayed = {(a, b): n for (a, b), n in flows.items() if a in old and b in new}
    sizes = Counter[Any]()
    for (before, _), customers in stayed.items():
        sizes[before] += customers
    heirs: dict[Any, list[Any]] = {cluster: [] for cluster in old}
    sources: dict[Any, list[Any]] = {cluster: [] for cluster in new}
    for (before, now), customers in sorted(stayed.items()):
        heirs[before] += [now] * (customers >= _SPLIT * sizes[before])
        sources[now] += [before] * (customers > _MERGED * sizes[before])
    return {
        "new": sorted(set(new) - set(old)),
        "retired": sorted(set(old) - set(new)),
        "splits": [{"from": a, "into": parts} for a, parts in heirs.items() if len(parts) > 1],
        "merges": [{"from": parts, "into": b} for b, parts in sources.items() if len(parts) > 1],
    }


def changes_in(flows: Mapping[Flow, int]) -> dict[str, Any]:
    """`moved_share` is of the customers who were there on both nights."""
    counts = dict.fromkeys(("stayed", "moved", "new", "gone"), 0)
    for (before, now), customers in flows.items():
        known = "stayed" if before == now else "moved"
        counts["new" if before is None else "gone" if now is None else known] += customers
    both = counts["stayed"] + counts["moved"]
    return {**counts, "moved_share": counts["moved"] / both if both else 0.0}
