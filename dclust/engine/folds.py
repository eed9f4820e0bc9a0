"""A pass whose summary is too large to make anew for every block."""

from abc import ABC, abstractmethod
from typing import Generic

from dclust.engine.blocks import Block
from dclust.engine.summaries import S


class Fold(ABC, Generic[S]):
    """A task starts one summary, and adds each of its blocks to that in place."""

    @abstractmethod
    def start(self) -> S:
        """The summary of no rows."""

    @abstractmethod
    def add(self, total: S, block: Block) -> None: ...

    def __call__(self, block: Block) -> S:
        total = self.start()
        self.add(total, block)
        return total
