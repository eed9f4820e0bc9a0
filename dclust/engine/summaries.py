"""What a pass brings back from each block: a summary, which merges with the others."""

from functools import reduce
from typing import Any, Protocol, Self, TypeVar


class Summary(Protocol):
    def merge(self, other: Self) -> Self:
        """Both summaries as one. No order or grouping of merges may change the outcome."""


S = TypeVar("S", bound=Summary)
T = TypeVar("T")


class Totals:
    """A base for a dataclass that merges field by field.

    A field that is a summary merges, one that is None stays so, and any other is *added*. So it
    does not suit a least or a greatest value, and a sum of floats depends on the split.
    """

    def merge(self, other: Self) -> Self:
        theirs = vars(other)
        return type(self)(**{name: _sum(own, theirs[name]) for name, own in vars(self).items()})


def merged(*summaries: S) -> S:
    return reduce(lambda a, b: a.merge(b), summaries)


def merged_once(*summaries: S) -> S:
    """For summaries that nothing will look at again. A large one may have `merge_in_place`."""
    return reduce(lambda a, b: getattr(a, "merge_in_place", a.merge)(b), summaries)


def _sum(first: Any, second: Any) -> Any:
    if first is None:
        return None
    return first.merge(second) if hasattr(first, "merge") else first + second
