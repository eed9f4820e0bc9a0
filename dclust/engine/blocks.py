"""A block of rows: where it comes from, how a process holds it, and what a pass sees."""

import logging
import threading
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cache
from typing import Any, Protocol

import numpy as np

from dclust.engine import memory
from dclust.engine.scratch import ScratchArray, scratch_folder
from dclust.engine.survey import Survey
from dclust.errors import InputChangedError
from dclust.kernels.buffers import Array, frozen


class Origin(Enum):
    LENT = auto()
    """Already in the caller's memory, so there is nothing to gain by spilling it."""
    COMPUTED = auto()
    """The result of a Dask task. Only Dask can make it again."""
    STORED = auto()
    """In files, which can be read again."""


@dataclass(frozen=True)
class Labels:
    """A label for each row, and any `details` of each by name, such as whether it is core."""

    values: Array
    details: Mapping[str, Array] = field(default_factory=dict)


class Piece(Protocol):
    """A run of rows, not yet loaded."""

    @property
    def origin(self) -> Origin: ...

    @property
    def labels(self) -> Labels | None:
        """Those that came with the rows, and are held with them so that the two never part."""

    def read(self) -> tuple[Array, Array | None]:
        """Rows as float32 or float64, and their float64 weights if they have any."""


@dataclass(frozen=True)
class ArrayPiece:
    """Rows in an array or a pandas frame."""

    rows: Any
    weights: Any
    dtype: str
    origin: Origin
    labels: Labels | None = None

    def read(self) -> tuple[Array, Array | None]:
        weights = None if self.weights is None else as_floats(self.weights, "float64")
        return as_floats(self.rows, self.dtype), weights


def as_floats(values: Any, dtype: str) -> Array:
    """An array or pandas object as kernels take it. Nulls and masked values become NaN."""
    if hasattr(values, "to_numpy"):
        values = values.to_numpy(dtype, na_value=np.nan)
    elif np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(dtype), np.nan)
    return frozen(values, dtype)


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

    It has `labels` if the points were given any.
    """

    rows: Array
    weights: Array | None
    start: int
    memo: Memo
    labels: Labels | None = None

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


@cache
def _tell_of_no_scratch(reason: str) -> None:
    logging.getLogger("dclust").warning(
        "The rows do not fit in memory, nor in scratch under %s (%s), so the run will be slow. "
        "Point TMPDIR at a disk with room.", scratch_folder(), reason,
    )  # fmt: skip


class Held:
    """A piece in the process that works on it.

    The rows stay in memory if there is room, else in scratch. If that is full too,
    they are read again for each pass. The memo lives and dies with this object, so
    it is freed with the fit, even if the client is killed.
    """

    def __init__(
        self, piece: Piece, run: str, limit: int | None, missing_allowed: bool = False
    ) -> None:
        self._missing_allowed, self._labels = missing_allowed, piece.labels
        arrays = piece.read()
        self.survey = Survey.of(*arrays, self._missing_allowed)
        self._run, self._limit, self._memo = run, limit, Memo(limit)
        self._arrays: tuple[Array, Array | None] | None = None
        self._scratch: tuple[ScratchArray, ScratchArray | None] | None = None
        self._piece: Piece | None = None

        rows, weights = arrays
        self._size = rows.nbytes + (0 if weights is None else weights.nbytes)
        self._claim = None
        if piece.origin is not Origin.LENT and self._size:
            self._claim = memory.claim(self._size, memory.ROWS_SHARE, limit)
            if self._claim is None:
                try:
                    spilled = None if weights is None else ScratchArray(weights, run)
                    self._scratch = ScratchArray(rows, run), spilled
                    return
                except OSError as error:
                    _tell_of_no_scratch(error.strerror or str(error))
                if piece.origin is Origin.STORED:
                    self._piece = piece
                    return
        self._arrays = arrays

    def open(self, start: int, expected: Survey) -> Block:
        """The rows, for the length of one task."""
        arrays = self._read()
        found = Survey.of(*arrays, self._missing_allowed) if self._piece else self.survey
        if found != expected:
            raise InputChangedError(
                f"The rows from position {start:,} on changed when they were computed again. "
                "Keep the input unchanged during a run, and sort a shuffled Dask frame first."
            )
        return Block(*arrays, start, self._memo, self._labels)

    def _read(self) -> tuple[Array, Array | None]:
        if self._scratch:
            rows, weights = self._scratch
            return rows.mapped(), weights.mapped() if weights else None
        if self._piece:
            return self._piece.read()
        assert self._arrays is not None
        return self._arrays

    def __sizeof__(self) -> int:
        return self._size if self._arrays else object.__sizeof__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask is moving this to another process, which must find its own room for it.
        piece = self._piece or ArrayPiece(
            *self._read(), self.survey.dtype, Origin.COMPUTED, self._labels
        )
        return Held, (piece, self._run, self._limit, self._missing_allowed)
