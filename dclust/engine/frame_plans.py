"""What dclust must know of how Dask plans a frame. Only this file uses Dask's private classes.

Dask plans each selection of columns anew. To read fewer columns, it may cut two selections of one
frame into different partitions, or give each a shuffle of its own; and a shuffle leaves its rows in
another order at each compute.

`dask.dataframe` is slow to import, so this module is loaded only once a Dask frame has been met.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import dask
from dask.dataframe.dask_expr import new_collection
from dask.dataframe.dask_expr._concat import Concat
from dask.dataframe.dask_expr._cumulative import CumulativeAggregations
from dask.dataframe.dask_expr._expr import (
    Assign,
    Blockwise,
    Elemwise,
    Expr,
    Head,
    MapPartitions,
    OpAlignPartitions,
    Partitions,
    Tail,
    _DelayedExpr,
    are_co_aligned,
)
from dask.dataframe.dask_expr._merge import BroadcastJoin, HashJoinP2P
from dask.dataframe.dask_expr._repartition import Repartition
from dask.dataframe.dask_expr._shuffle import (
    BaseSetIndexSortValues,
    SimpleShuffle,
    SortIndexBlockwise,
    SortValuesBlockwise,
)
from dask.dataframe.dask_expr.io import IO, FromGraph
from dask.dataframe.dask_expr.io._delayed import FromDelayed
from dask.delayed import Delayed

from dclust.engine import tasks


def share_partitions(first: Any, second: Any) -> bool:
    """Whether both come from one frame, by steps that keep each row in its partition."""
    if not are_co_aligned(first.expr, second.expr):
        return False
    return _partition_count(first.expr) == _partition_count(second.expr)


def in_one_plan(function: Callable[..., Any], frames: Sequence[Any]) -> list[Delayed]:
    """`function` of the matching partitions of frames that `share_partitions`."""
    first, *others = frames
    plan = first.map_partitions(function, *others, meta=first._meta, enforce_metadata=False)
    with suppress(KeyError, ValueError):  # Dask prunes columns that `categorize` still needs
        pruned = plan.optimize(fuse=False)
        if len(set(map(_layout, pruned.expr.dependencies()))) == 1:
            plan = pruned
    parts: list[Delayed] = plan.to_delayed(optimize_graph=False)
    return parts


def row_by_row(frame: Any, function: Callable[..., Any], shared: Sequence[Delayed]) -> Any:
    """`function` of each partition and the `shared` values, which can stand beside the frame."""
    meta = function(frame._meta)
    anchors = _anchors(frame)
    if not anchors:
        return frame.map_partitions(function, *shared, meta=meta)
    anchored = partial(_without_anchors, function, len(shared))
    return _RowByRow.of(frame.map_partitions(anchored, *shared, *anchors, meta=meta))


def with_fixed_summaries(frame: Any) -> Any:
    """The frame, with each mean or the like that scales it worked out once and for all.

    Such a sum differs in its last digits from one plan to the next, and then so does every row.
    """
    if _partition_count(frame.expr) == 1:
        return frame
    summaries: dict[str, Any] = {}
    _rebuilt(frame.expr, _itself, lambda step: summaries.setdefault(step._name, step))
    if not summaries:
        return frame
    (values,) = dask.compute({name: new_collection(step) for name, step in summaries.items()})
    return new_collection(_rebuilt(frame.expr, _itself, lambda step: values[step._name]))


def has_fixed_order(frame: Any, hides_shuffle: Callable[[Any], bool]) -> bool:
    """Whether the rows have not been shuffled, or were then sorted by a key that never repeats.

    `hides_shuffle` judges a step that is only a graph of tasks, such as `from_delayed`.
    """

    def shuffles(step: Any) -> bool:
        is_opaque = isinstance(step, FromGraph | FromDelayed)
        return hides_shuffle(step) if is_opaque else _is_shuffle(step)

    def sorts(step: Any) -> bool:
        return isinstance(step, SortIndexBlockwise | SortValuesBlockwise)

    plan = frame.optimize(fuse=False).expr
    for step in _last(plan, lambda step: sorts(step) or shuffles(step)):
        if not sorts(step):
            return False
        if _last(step, shuffles):
            by = step.sort_kwargs["by"] if isinstance(step, SortValuesBlockwise) else None
            parts = new_collection(step).to_delayed(optimize_graph=False)
            if any(tasks.compute([tasks.task("ties", partial(_has_ties, by), p) for p in parts])):
                return False
    return True


class _RowByRow(MapPartitions):
    """A step whose `head` and `tail` are those of its inputs.

    Dask finds the head of a sorted frame without the sort, and so picks other rows among equal
    keys. A result that did not follow it there would stand beside the wrong rows.
    """

    @classmethod
    def of(cls, mapped: Any) -> Any:
        return new_collection(cls(*mapped.expr.operands))

    def _simplify_up(self, parent: Any, dependents: Any) -> Any:
        if type(parent) not in (Head, Tail):
            return None
        if not any(isinstance(source, BaseSetIndexSortValues) for source in _sources(self)):
            return None
        return _rebuilt(self, lambda rows: parent.substitute_parameters({"frame": rows}), _itself)


def _rebuilt(plan: Any, source: Callable[[Any], Any], summary: Callable[[Any], Any]) -> Any:
    """The steps at the end of a plan that work row by row, on other inputs.

    Each input that has the rows is replaced by `source` of it; any other, such as a mean, by
    `summary` of it.
    """
    done: dict[str, Any] = {}

    def visit(step: Any) -> Any:
        if type(step) is OpAlignPartitions and len(step.args) == 1:  # as in X - X.quantile()
            step = step._lower()
        if not isinstance(step, Elemwise | _RowByRow):
            return source(step)
        if step._name not in done:
            done[step._name] = type(step)(*(replaced(each, step) for each in step.operands))
        return done[step._name]

    def replaced(operand: Any, step: Any) -> Any:
        if not isinstance(operand, Expr) or isinstance(operand, _DelayedExpr):
            return operand
        takes_columns = isinstance(step, Assign | _RowByRow)
        is_summary = not operand.ndim or (not takes_columns and step._broadcast_dep(operand))
        return summary(operand) if is_summary else visit(operand)

    return visit(plan)


def _itself(step: Any) -> Any:
    return step


def _anchors(frame: Any) -> list[Any]:
    """Inputs to add to a lazy result, so that it shares a shuffle with the frame's columns.

    Each claims all columns of a step that may have reordered the rows, so that none can be pruned.
    """
    return [
        _RowByRow.of(new_collection(source).map_partitions(_no_rows, meta=source._meta))
        for source in _sources(frame.expr)
        if _last(source, _may_reorder) and _partition_count(source) == frame.npartitions
    ]


def _partition_count(plan: Any) -> int:
    """Each sort is first asked for its divisions, which Dask computes and then remembers.

    Within `npartitions` it would compute them under a lock of Python 3.11's `cached_property`,
    for which a scheduler in the same process then waits for ever.
    """
    for sort in reversed(list(plan.find_operations(BaseSetIndexSortValues))):
        sort._divisions()
    return int(plan.npartitions)


def _sources(plan: Any) -> list[Any]:
    """The last steps that did more than work on each partition by itself."""
    return _last(plan, lambda step: not isinstance(step, Blockwise))


def _without_anchors(function: Callable[..., Any], shared: int, part: Any, *others: Any) -> Any:
    return function(part, *others[:shared])


def _layout(plan: Any) -> tuple[int, frozenset[str]]:
    """What two selections of one frame must still share, for their rows to match."""
    return plan.npartitions, frozenset(step._name for step in _last(plan, _is_shuffle))


def _may_reorder(step: Any) -> bool:
    keeps_order = IO | Blockwise | Concat | CumulativeAggregations | Partitions | Repartition
    return not isinstance(step, keeps_order)


def _is_shuffle(step: Any) -> bool:
    return isinstance(step, SimpleShuffle | HashJoinP2P | BroadcastJoin)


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
