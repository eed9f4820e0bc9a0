"""What a stream tells of its work so far."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from dclust.results.records import Record
from dclust.results.summaries import Clusters, RowAccount
from dclust.version import __version__


@dataclass(frozen=True, kw_only=True)
class NoClusters(Record):
    """What stands for the clusters until the first rows arrive."""

    rows: int = 0
    k: int = 0
    sse: int = 0
    cluster_ids: tuple[()] = ()
    features: tuple[()] = ()
    sizes: tuple[()] = ()
    centers: tuple[()] = ()


@dataclass(frozen=True, kw_only=True)
class Unconsumed(Record):
    """The files that were not learned from. `set_aside` has the problem of each."""

    set_aside: Mapping[str, str]
    changed: list[str]
    waiting: list[str]


@dataclass(frozen=True, kw_only=True)
class StreamSummary(Record):
    """`iterations` counts the files learned from, and `passes` is that of the last."""

    clusters: Clusters | NoClusters
    account: RowAccount
    iterations: int
    passes: int
    settings: dict[str, Any]
    consumed: int
    unconsumed: Unconsumed
    seconds: float
    dclust_version: str = __version__
