"""The rows to cluster, as an algorithm sees them."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from dclust.engine.blocks import Block
from dclust.engine.survey import Survey
from dclust.engine.tasks import S, T


class Points(ABC):
    """Weighted rows in blocks. All that an algorithm can do with them is run a pass.

    A pass is a picklable function from a `Block` to a summary. It must not change the
    rows, and may run twice. It never sees an empty block.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self.passes = 1
        """Reads of all rows so far, the survey included."""

    def reduce(self, summarise: Callable[[Block], S]) -> S:
        """Summarise each block where it lies, and merge the summaries."""
        self.passes += 1
        return self._reduce(summarise)

    def collect(self, function: Callable[[Block], T]) -> list[T]:
        """Each block's result, in row order. For results that the caller has room for."""
        self.passes += 1
        return self._collect(function)

    @abstractmethod
    def _reduce(self, summarise: Callable[[Block], S]) -> S: ...

    @abstractmethod
    def _collect(self, function: Callable[[Block], T]) -> list[T]: ...
