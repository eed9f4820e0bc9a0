"""What a method found besides its model. The terminal and the report show each by its type.

Each finding is also a key of the summary, and an attribute of the estimator with `_` after it.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dclust.bounds import native


@dataclass(frozen=True)
class Finding(ABC):
    key: str

    @abstractmethod
    def to_json(self) -> Any: ...


@dataclass(frozen=True)
class Estimate(Finding):
    """A figure that the method chose or reached."""

    value: float
    shown: bool = field(default=False, kw_only=True)
    """Whether the terminal lists it among the settings used."""
    line: str = field(default="", kw_only=True)
    """A line of its own for the terminal. Lengths in it are said to be scaled, if they are."""

    def to_json(self) -> float:
        return native(self.value)


@dataclass(frozen=True)
class Note(Finding):
    """A sentence that the user should read."""

    key: str = field(default="note", kw_only=True)
    text: str

    def to_json(self) -> str:
        return self.text


@dataclass(frozen=True, kw_only=True)
class Curve(Finding):
    """`values` at 0, 1, 2 and so on, which the report draws in a section of their own."""

    values: Sequence[float]
    heading: str
    explanation: str
    title: str
    x_title: str
    level: float | None = None
    """The height of a dashed line."""
    ceiling: float = float("inf")
    """Values above it are not drawn, since they would flatten the rest."""

    def to_json(self) -> list[float]:
        return [float(value) for value in self.values]


class Leaf(NamedTuple):
    """`cluster` is None for a leaf that lies in several."""

    weight: float
    cluster: int | None


class Merge(NamedTuple):
    """Nodes are numbered from the leaves, and each merge makes the next."""

    first: int
    second: int
    height: float


@dataclass(frozen=True, kw_only=True)
class Dendrogram(Finding):
    """The top of a tree. `unit` is that of its heights."""

    key: str = "dendrogram"
    unit: str
    leaves: Sequence[Leaf]
    merges: Sequence[Merge]

    def to_json(self) -> dict[str, Any]:
        return {
            "unit": self.unit,
            "leaves": [leaf._asdict() for leaf in self.leaves],
            "merges": [list(merge) for merge in self.merges],
        }
