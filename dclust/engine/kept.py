"""Any value, put by for later: in memory while the budget has room, and else in scratch."""

from typing import Any

from dclust.engine import memory
from dclust.engine.scratch import ScratchValue


class Kept:
    """A value of `size` bytes, which stays in memory while all claims are within `share`.

    Raises OSError if scratch has no room either.
    """

    def __init__(self, value: Any, size: int, share: float, run: str, limit: int | None) -> None:
        self._claim = memory.claim(size, share, limit)
        self._value = value if self._claim else None
        self._scratch = None if self._claim else ScratchValue(value, run)

    @property
    def is_in_memory(self) -> bool:
        return self._scratch is None

    def opened(self) -> Any:
        return self._scratch.mapped() if self._scratch else self._value
