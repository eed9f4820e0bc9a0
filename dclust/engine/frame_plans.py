"""What dclust must know of how Dask plans a frame. Only this file uses Dask's private classes.

Dask plans each selection of columns anew. To read fewer columns, it may cut two selections of one
frame into different partitions, or give each a shuffle of its own; and a shuffle leaves its rows in
another order at each compute. `dask.dataframe` is imported only once a frame has been met.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from dask.delayed import Delayed

from dclust.engine import tasks


def share_partitions(first: Any, second: Any) -> bool:
    """Whether both come from one frame, by steps that keep each row in its partition."""
    from dask.dataframe.dask_expr._expr import are_co_aligned

    return are_co_aligned(first.expr, second.expr) and first.npartitions == second.npartitions


def in_one_plan(function: Callable[..., Any], frames: Sequence[Any]) -> list[Delayed]:
    """`function` of the matching partitions of frames that `share_partitions`."""
    first, *others = frames
    together = first.map_partitions(function, *others, meta=first._meta, enforce_metadata=False)
    pruned = together.optimize(fuse=False)
    layouts = set(map(_layout, pruned.expr.dependencies()))
    chosen = pruned if len(layouts) == 1 else together
    parts: list[Delayed] = chosen.to_delayed(optimize_graph=False)
    return parts


def anchors(frame: Any) -> list[Any]:
    """Inputs to add to a lazy result, so that it shares a shuffle with the frame's columns.

    Each claims all columns of a step that may have reordered the rows, so that none can be pruned.
    """
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr._concat import Concat
    from dask.dataframe.dask_expr._expr import Blockwise, Partitions
    from dask.dataframe.dask_expr._repartition import Repartition
    from dask.dataframe.dask_expr.io import IO

    def may_reorder(step: Any) -> bool:
        return not isinstance(step, IO | Blockwise | Concat | Partitions | Repartition)

    sources = _last(frame.expr, lambda step: not isinstance(step, Blockwise))
    return [
        new_collection(source).map_partitions(_no_rows, meta=source._meta)
        for source in sources
        if _last(source, may_reorder) and source.npartitions == frame.npartitions
    ]


def has_fixed_order(frame: Any) -> bool:
    """Whether the rows have not been shuffled, or were then sorted by a key that never repeats."""
    from dask.dataframe.dask_expr import new_collection
    from dask.dataframe.dask_expr._shuffle import SortIndexBlockwise, SortValuesBlockwise

    def sorts(step: Any) -> bool:
        return isinstance(step, SortIndexBlockwise | SortValuesBlockwise)

    plan = frame.optimize(fuse=False).expr
    for step in _last(plan, lambda step: sorts(step) or _is_shuffle(step)):
        if _is_shuffle(step):
            return False
        if _last(step, _is_shuffle):
            by = step.sort_kwargs["by"] if isinstance(step, SortValuesBlockwise) else None
            parts = new_collection(step).to_delayed(optimize_graph=False)
            if any(tasks.compute([tasks.task("ties", partial(_has_ties, by), p) for p in parts])):
                return False
    return True


def _layout(plan: Any) -> tuple[int, frozenset[str]]:
    """What two selections of one frame must still share, for their rows to match."""
    return plan.npartitions, frozenset(step._name for step in _last(plan, _is_shuffle))


def _is_shuffle(step: Any) -> bool:
    from dask.dataframe.dask_expr import _merge, _shuffle

    return isinstance(step, _shuffle.SimpleShuffle | _merge.HashJoinP2P | _merge.BroadcastJoin)


def _last(plan: Any, is_wanted: Callable[[Any], bool]) -> list[Any]:
    """The wanted steps that the rows have last been through. Scalars have no rows."""
    steps, seen, found = [plan], set(), []
    while steps:
        step = steps.pop()
        if step._name in seen or not step.ndim:
            continue
        seen.add(step._name)
        if is_wanted(step):
            found.append(step)
        else:
            steps += step.dependencies()
    return found


def _no_rows(part: Any) -> Any:
    return part.iloc[:0]


def _has_ties(by: list[str] | None, part: Any) -> bool:
    """A sort puts equal keys in one partition. With no `by`, the key is the index."""
    return bool(part.index.has_duplicates if by is None else part.duplicated(by).any())
