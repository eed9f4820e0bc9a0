"""How a process holds a block: in memory, in scratch, or not at all."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import cache
from typing import Any

import numpy as np

from dclust.engine import memory
from dclust.engine.blocks import ArrayPiece, Block, Contents, Memo, Origin, Piece
from dclust.engine.kept import Kept
from dclust.engine.scratch import ScratchArray, ScratchValue, scratch_folder
from dclust.engine.survey import Survey
from dclust.errors import InputChangedError
from dclust.kernels.buffers import Array
from dclust.kernels.packed_rows import PackedRows, unpacked

Remake = Callable[[Contents], Contents]
"""Gives what a piece would read, from earlier rows, which it may overwrite."""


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
        self,
        piece: Piece,
        run: str,
        limit: int | None,
        missing_allowed: bool = False,
        contents: Contents | None = None,
        reused: ScratchArray | None = None,
    ) -> None:
        """`contents` are the piece's, if they are at hand. `reused` is scratch to overwrite."""
        self._run = run
        self._limit = limit
        self._missing_allowed = missing_allowed
        self._labels = piece.labels
        self._piece = piece if piece.origin is Origin.STORED else None
        self._memo = Memo(limit)
        self._lock = threading.Lock()

        rows, weights, aside, self.sighting = contents or piece.read()
        self.survey = Survey.of(rows, weights, missing_allowed)
        self._size = rows.nbytes + (0 if weights is None else weights.nbytes)
        self._arrays: tuple[Array, Array | None] | None = rows, weights
        self._scratch: tuple[ScratchArray | ScratchValue, ScratchArray | None] | None = None
        self._claim = None
        if piece.origin is not Origin.LENT and self._size:
            self._claim = memory.claim(self._size, memory.ROWS_SHARE, limit)
            if self._claim is None:
                self._spill(rows, weights, reused)
        self._aside = None
        if aside is not None:
            with suppress(OSError):
                self._aside = Kept(aside, aside.nbytes, memory.ROWS_SHARE, run, limit)

    def open(self, start: int, expected: Survey) -> Block:
        """The rows, for the length of one task."""
        contents = self._kept()
        found = self.survey
        if contents is None:
            assert self._piece is not None
            contents = self._piece.read()
            found = Survey.of(contents.rows, contents.weights, self._missing_allowed)
        if found != expected:
            raise InputChangedError(
                f"The rows from position {start:,} on changed when they were computed again. "
                "Keep the input unchanged during a run, and sort a shuffled Dask frame first."
            )
        rows = unpacked(contents.rows)
        return Block(rows, contents.weights, start, self._memo, self._labels, self._aside)

    def succeeded_by(self, piece: Piece, remake: Remake, missing_allowed: bool) -> "Held":
        """Hand the rows over to another piece, so that they are neither read nor held twice.

        They are given only once. A task that runs again reads its piece from the files.
        """
        with self._lock:
            contents = self._with_aside() if self._piece else None
            spilled = self._scratch[0] if self._scratch else None
            reused = spilled if isinstance(spilled, ScratchArray) else None
            if contents:
                self._arrays = self._scratch = self._claim = self._aside = None
        if contents:
            weights = None if contents.weights is None else np.array(contents.weights)
            rows = contents.rows
            if isinstance(rows, PackedRows):
                rows = rows.unpacked()
            rows = np.require(rows, requirements="W")
            contents = remake(contents._replace(rows=rows, weights=weights))
        return Held(
            piece, self._run, self._limit, missing_allowed, contents, reused if contents else None
        )

    def _spill(self, rows: Array, weights: Array | None, reused: ScratchArray | None) -> None:
        try:
            spilled = None if weights is None else ScratchArray(weights, self._run)
            if isinstance(rows, np.ndarray):
                self._scratch = ScratchArray(rows, self._run, reused), spilled
            else:
                self._scratch = ScratchValue(rows, self._run), spilled
        except OSError as error:
            _tell_of_no_scratch(error.strerror or str(error))
        if self._scratch or self._piece:
            self._arrays = None

    def _kept(self) -> Contents | None:
        if self._scratch:
            rows, weights = self._scratch
            return Contents(rows.mapped(), weights.mapped() if weights else None)
        return Contents(*self._arrays) if self._arrays else None

    def _with_aside(self) -> Contents | None:
        contents = self._kept()
        if contents is None:
            return None
        aside = self._aside.opened() if self._aside else None
        return contents._replace(aside=aside, sighting=self.sighting)

    def __sizeof__(self) -> int:
        return self._size if self._arrays else object.__sizeof__(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Dask is moving this to another process, which must find its own room for it.
        with self._lock:
            contents = self._with_aside()
            if contents and self._piece:  # they may be handed over while they are on their way
                contents = contents._replace(rows=copy(contents.rows))
        piece = self._piece
        if piece is None:
            assert contents is not None
            rows, weights = contents.rows, contents.weights
            piece = ArrayPiece(rows, weights, self.survey.dtype, Origin.COMPUTED, self._labels)
        return Held, (piece, self._run, self._limit, self._missing_allowed, contents)
