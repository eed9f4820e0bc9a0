"""Move rows between clusters, at the least cost, until every size is within its bounds.

This is a minimum-cost flow, by successive shortest paths (Ahuja, Magnanti and Orlin 1993). The
nodes are only the k clusters and a sink. The edge from one cluster to another is the cheapest move
of a row between them, and the potentials are the clusters' prices.
"""

import math
from typing import NamedTuple

import numpy as np

from dclust.kernels.buffers import Array
from dclust.kernels.compiler import kernel, subroutine

_MOST_CELLS = 2**22


class Candidates(NamedTuple):
    """Groups of equal rows, and the clusters that each might join.

    A group has the entries from its start to the next, by rising cluster. Of each entry, `held`
    counts the rows that are there now.
    """

    starts: Array
    groups: Array
    clusters: Array
    costs: Array
    held: Array


class _Edges(NamedTuple):
    """The cheapest move from each cluster to each, as its cost and the entry that it leads to.

    Each cluster's `entries` are cut into parts, so that a move has only one to look through again.
    """

    entries: Array
    part_starts: Array
    part_of: Array
    part_costs: Array
    part_moves: Array
    costs: Array
    moves: Array


class _Nodes(NamedTuple):
    """The last is the sink, to which each cluster sends its `quota` of rows."""

    prices: Array
    quotas: Array
    excess: Array
    distances: Array
    is_done: Array
    previous: Array
    arrivals: Array


@subroutine
def _offer(candidates: Candidates, entry: int, costs: Array, moves: Array) -> None:
    """Note the moves from one entry, where they are the cheapest so far."""
    group = candidates.groups[entry]
    for other in range(candidates.starts[group], candidates.starts[group + 1]):
        cost, target = candidates.costs[other] - candidates.costs[entry], candidates.clusters[other]
        if other != entry and cost < costs[target]:
            costs[target] = cost
            moves[target] = other


@subroutine
def _renew_part(candidates: Candidates, edges: _Edges, cluster: int, part: int) -> None:
    costs, moves = edges.part_costs[cluster, part], edges.part_moves[cluster, part]
    for target in range(len(costs)):
        costs[target] = np.inf
    for at in range(edges.part_starts[cluster, part], edges.part_starts[cluster, part + 1]):
        if candidates.held[edges.entries[at]]:
            _offer(candidates, edges.entries[at], costs, moves)


@subroutine
def _renew_edge(edges: _Edges, cluster: int, target: int) -> None:
    least, move = np.inf, -1
    for part in range(edges.part_costs.shape[1]):
        if edges.part_costs[cluster, part, target] < least:
            least = edges.part_costs[cluster, part, target]
            move = edges.part_moves[cluster, part, target]
    edges.costs[cluster, target] = least
    edges.moves[cluster, target] = move


@subroutine
def _source(candidates: Candidates, arrival: int, cluster: int) -> int:
    """The entry of a cluster that is of the same group as `arrival`."""
    entry = candidates.starts[candidates.groups[arrival]]
    while candidates.clusters[entry] != cluster:
        entry += 1
    return entry


@subroutine
def _move(candidates: Candidates, edges: _Edges, source: int, arrival: int, rows: int) -> None:
    candidates.held[source] -= rows
    candidates.held[arrival] += rows
    cluster, part = candidates.clusters[arrival], edges.part_of[arrival]
    _offer(candidates, arrival, edges.part_costs[cluster, part], edges.part_moves[cluster, part])
    _offer(candidates, arrival, edges.costs[cluster], edges.moves[cluster])
    if not candidates.held[source]:
        cluster, group = candidates.clusters[source], candidates.groups[source]
        _renew_part(candidates, edges, cluster, edges.part_of[source])
        for other in range(candidates.starts[group], candidates.starts[group + 1]):
            if edges.moves[cluster, candidates.clusters[other]] == other:
                _renew_edge(edges, cluster, candidates.clusters[other])


@subroutine
def _nearest_shortage(edges: _Edges, nodes: _Nodes, least: int, most: int) -> int:
    """Dijkstra's search, from every node with rows to spare. It gives -1 if it reaches none."""
    sink = len(nodes.quotas)
    for node in range(sink + 1):
        nodes.distances[node] = 0.0 if nodes.excess[node] > 0 else np.inf
        nodes.is_done[node] = False
        nodes.previous[node] = -1
    while True:
        here, distance = -1, np.inf
        for node in range(sink + 1):
            if not nodes.is_done[node] and nodes.distances[node] < distance:
                here, distance = node, nodes.distances[node]
        if here < 0 or nodes.excess[here] < 0:
            return here
        nodes.is_done[here] = True
        for node in range(sink + 1):
            if node == sink:
                cost = 0.0 if here < sink and nodes.quotas[here] < most else np.inf
            elif here == sink:
                cost = 0.0 if nodes.quotas[node] > least else np.inf
            else:
                cost = edges.costs[here, node]
            onward = distance + max(0.0, cost + nodes.prices[node] - nodes.prices[here])
            if onward < nodes.distances[node]:
                nodes.distances[node] = onward
                nodes.previous[node] = here


@subroutine
def _send(
    candidates: Candidates, edges: _Edges, nodes: _Nodes, end: int, least: int, most: int
) -> None:
    """As many rows as the path to `end` has room for."""
    sink = len(nodes.quotas)
    rows, node = -nodes.excess[end], end
    while nodes.previous[node] >= 0:
        before = nodes.previous[node]
        if node == sink:
            rows = min(rows, most - nodes.quotas[before])
        elif before == sink:
            rows = min(rows, nodes.quotas[node] - least)
        else:
            nodes.arrivals[node] = edges.moves[before, node]
            rows = min(rows, candidates.held[_source(candidates, nodes.arrivals[node], before)])
        node = before
    rows = min(rows, nodes.excess[node])
    nodes.excess[node] -= rows
    nodes.excess[end] += rows

    node = end
    while nodes.previous[node] >= 0:
        before = nodes.previous[node]
        if node == sink:
            nodes.quotas[before] += rows
        elif before == sink:
            nodes.quotas[node] -= rows
        else:
            arrival = nodes.arrivals[node]
            _move(candidates, edges, _source(candidates, arrival, before), arrival, rows)
        node = before


@kernel
def _balance(
    candidates: Candidates,
    edges: _Edges,
    nodes: _Nodes,
    first_prices: Array,
    reach: Array,
    least: int,
    most: int,
) -> bool:
    k = len(nodes.quotas)
    too_far = 0.0
    for cluster in range(k):
        too_far = max(too_far, 4 * reach[cluster])
        for part in range(edges.part_costs.shape[1]):
            _renew_part(candidates, edges, cluster, part)
        for target in range(k):
            _renew_edge(edges, cluster, target)
    while True:
        spare = 0
        for node in range(k + 1):
            spare = max(spare, nodes.excess[node])
        if not spare:
            return True
        end = _nearest_shortage(edges, nodes, least, most)
        step = too_far if end < 0 else min(too_far, nodes.distances[end])
        level = min(step, nodes.distances[k])  # which keeps the price of the sink at 0
        floor, ceiling = -np.inf, np.inf
        for cluster in range(k):
            nodes.prices[cluster] += level - min(step, nodes.distances[cluster])
            change = nodes.prices[cluster] - first_prices[cluster]
            floor = max(floor, change - reach[cluster])
            ceiling = min(ceiling, change + reach[cluster])
        if step == too_far or floor > ceiling:
            return False
        _send(candidates, edges, nodes, end, least, most)


class Balance(NamedTuple):
    """New prices, and what the cheapest move from each cluster to each costs without them."""

    is_met: bool
    prices: Array
    move_costs: Array


def balanced(
    candidates: Candidates, sizes: Array, prices: Array, reach: Array, least: int, most: int
) -> Balance:
    """Change `candidates.held` until every size is from `least` to `most`.

    Each row must start at its cheapest cluster under the `prices`. `sizes` count all rows, with or
    without candidates. The bounds are not met if two prices would move farther apart than the
    sum of their `reach`.
    """
    k = len(sizes)
    # Only a full cluster may charge a price, and only one at its least size may pay one.
    quotas = np.where(prices > 0, most, np.where(prices < 0, least, sizes.clip(least, most)))
    nodes = _Nodes(
        prices=np.append(prices, 0.0),
        quotas=quotas,
        excess=np.append(sizes - quotas, quotas.sum() - sizes.sum()),
        distances=np.empty(k + 1),
        is_done=np.empty(k + 1, bool),
        previous=np.empty(k + 1, np.int64),
        arrivals=np.empty(k + 1, np.int64),
    )
    edges = _edges_for(candidates, k)
    is_met = _balance(candidates, edges, nodes, np.array(prices), reach, least, most)
    new_prices = nodes.prices[:-1]
    if is_met:
        new_prices[(quotas > least) & (quotas < most)] = 0  # they are, but for rounding
    return Balance(is_met, new_prices, edges.costs)


def _edges_for(candidates: Candidates, k: int) -> _Edges:
    count = len(candidates.clusters)
    parts = max(1, min(math.isqrt(count // k), _MOST_CELLS // k**2))
    entries = np.argsort(candidates.clusters.astype(np.uint16), kind="stable")
    lengths = np.bincount(candidates.clusters, minlength=k)[:, None]
    part_starts = lengths.cumsum(axis=0) - lengths + lengths * np.arange(parts + 1) // parts
    part_of = np.empty(count, np.int32)
    part_of[entries] = np.repeat(np.tile(np.arange(parts), k), np.diff(part_starts).ravel())
    return _Edges(
        entries=entries,
        part_starts=part_starts,
        part_of=part_of,
        part_costs=np.empty((k, parts, k)),
        part_moves=np.empty((k, parts, k), np.int64),
        costs=np.empty((k, k)),
        moves=np.empty((k, k), np.int64),
    )
