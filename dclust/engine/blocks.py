"""A block of rows: where it comes from, and what a pass sees."""

import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple, Protocol

import numpy as np

from dclust.engine import memory
from dclust.engine.conversion import as_floats, as_held
from dclust.engine.kept import Kept
from dclust.kernels.buffers import Array


class Origin(Enum):
    LENT = auto()
    """Already in the caller's memory, so there is nothing to gain by spilling it."""
    COMPUTED = auto()
    """The result of a Dask task. Only Dask can make it again."""
    STORED = auto()
    """In files, which can be read again."""


@dataclass(frozen=True)
class Labels:
    """A label for each row, and any `details` of each by name, such as whether it is core.

    A model knows its own labels again by their `source`.
    """

    values: Array
    details: Mapping[str, Array] = field(default_factory=dict)
    source: str | None = None


class Aside(Protocol):
    """What a piece has read besides its rows, and would rather not read again."""

    @property
    def nbytes(self) -> int: ...


class Contents(NamedTuple):
    """Rows as float32 or float64, and their float64 weights if they have any.

    The rows may also be `SparseRows` or `PackedRows`.
    A `sighting` is what the piece saw in them. It goes to the caller with the survey.
    """

    rows: Array
    weights: Array | None
    aside: Aside | None = None
    sighting: Any = None


class Piece(Protocol):
    """A run of rows, not yet loaded."""

    @property
    def origin(self) -> Origin: ...

    @property
    def labels(self) -> Labels | None:
        """Those that came with the rows, and are held with them so that the two never part."""

    def read(self) -> Contents: ...


@dataclass(frozen=True)
class ArrayPiece:
    """Rows in an array or a pandas frame."""

    rows: Any
    weights: Any
    dtype: str
    origin: Origin
    labels: Labels | None = None

    def read(self) -> Contents:
        weights = None if self.weights is None else as_floats(self.weights, "float64")
        return Contents(as_held(self.rows, self.dtype), weights)


class Memo:
    """One slot for state that saves time and changes no result.

    A task takes the state out and puts it back only on success, so neither a failure
    nor a second task on the same block can see it half updated.
    """

    def __init__(self, limit: int | None = None) -> None:
        self._limit = limit
        self._lock = threading.Lock()
        self._entry: tuple[Hashable, Any] | None = None
        self._claim: memory.Claim | None = None

    def another(self) -> "Memo":
        return Memo(self._limit)

    def take(self, key: Hashable) -> Any:
        """The state put under `key`, or None. State under another key is dropped."""
        with self._lock:
            entry, self._entry = self._entry, None
        return entry[1] if entry and entry[0] == key else None

    def put(self, key: Hashable, state: Any, size: int) -> None:
        with self._lock:
            if self._claim is None or self._claim.size != size:
                self._claim = None
                self._claim = memory.claim(size, memory.MEMO_SHARE, self._limit)
            self._entry = (key, state) if self._claim else None


@dataclass(frozen=True)
class Block:
    """A run of rows, the first of which has the position `start` in the whole table.

    It has `labels` if the points were given any, and its piece's `aside` if there was room.
    The rows are `SparseRows` where the survey says so, which only some methods allow.
    """

    rows: Array
    weights: Array | None
    start: int
    memo: Memo
    labels: Labels | None = None
    aside: Kept | None = None

    @property
    def known_labels(self) -> Labels:
        """For a pass over points that are known to have labels."""
        assert self.labels is not None
        return self.labels

    def weighted(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def weights_at(self, chosen: Array) -> Array:
        return np.ones(len(chosen)) if self.weights is None else self.weights[chosen]

    def whole_weights(self, unit: float) -> Array:
        """In the survey's `weight_unit`, so that their sums do not depend on order."""
        if self.weights is None:
            return np.ones(len(self.rows), np.int64)
        return np.ceil(self.weights / unit).astype(np.int64)
