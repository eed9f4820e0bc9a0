"""The rows to cluster, as an algorithm sees them."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from dclust.engine.blocks import Block
from dclust.engine.summaries import S, T
from dclust.engine.survey import Survey
from dclust.kernels.buffers import Array


class Points(ABC):
    """Weighted rows in blocks. All that an algorithm can do with them is run a pass.

    A pass is a picklable function from a `Block` to a summary. It must not change the
    rows, and may run twice. It never sees an empty block.
    """

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        self._reads = [1]

    @property
    def passes(self) -> int:
        """Reads of all rows so far, the survey included. Points made from these count in it."""
        return self._reads[0]

    @abstractmethod
    def mapped(self, function: Callable[[Array], Array]) -> "Points":
        """New points, with the same weights, whose rows are `function` of these."""

    def reduce(self, summarise: Callable[[Block], S]) -> S:
        """Summarise each block where it lies, and merge the summaries."""
        self._reads[0] += 1
        return self._reduce(summarise)

    def collect(self, function: Callable[[Block], T]) -> list[T]:
        """Each block's result, in row order. For results that the caller has room for."""
        self._reads[0] += 1
        return self._collect(function)

    @abstractmethod
    def _reduce(self, summarise: Callable[[Block], S]) -> S: ...

    @abstractmethod
    def _collect(self, function: Callable[[Block], T]) -> list[T]: ...
