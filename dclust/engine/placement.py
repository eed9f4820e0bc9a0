"""Which worker holds which block, and which blocks share a task."""

from collections import Counter
from collections.abc import Mapping, Sequence


def moves(homes: Sequence[str | None], threads: Mapping[str, int]) -> dict[int, str]:
    """New homes for as few blocks as leave no worker with more than its share."""
    per_thread = -(-len(homes) // sum(threads.values()))
    load: Counter[str] = Counter()
    homeless = []
    for block, home in enumerate(homes):
        if home and home in threads and load[home] < per_thread * threads[home]:
            load[home] += 1
        else:
            homeless.append(block)
    plan = {}
    for block in homeless:
        plan[block] = min(threads, key=lambda worker: load[worker] / threads[worker])
        load[plan[block]] += 1
    return plan


def groups(homes: Sequence[str | None], threads: Mapping[str, int]) -> list[list[int]]:
    """The blocks of each task: one task for each thread, with blocks from its worker alone."""
    by_home: dict[str | None, list[int]] = {}
    for block, home in enumerate(homes):
        by_home.setdefault(home, []).append(block)
    dealt = []
    for home, blocks in by_home.items():
        hands = min(len(blocks), threads.get(home or "", 1))
        dealt += [blocks[hand::hands] for hand in range(hands)]
    return dealt
