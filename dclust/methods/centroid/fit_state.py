"""How far a k-means fit has come, as its checkpoint holds it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from dclust.engine import checkpoints
from dclust.kernels.buffers import Array
from dclust.kernels.sparse_rows import SparseRows
from dclust.methods.findings import Estimate
from dclust.methods.result import Iteration


@dataclass(frozen=True)
class FitState:
    """`k` is what was asked for. `rounds` counts those of a fit of many centres."""

    centers: Array
    k: int
    findings: Sequence[Estimate] = ()
    history: tuple[Iteration, ...] = ()
    rounds: int = 0

    @classmethod
    def recall(cls, key: str | None) -> "FitState | None":
        state = checkpoints.recall(key) if key else None
        if not state:
            return None
        centers = state["centers"]
        if isinstance(centers, dict):
            centers = SparseRows(**centers)
        return cls(
            centers=centers,
            k=state["k"],
            findings=[Estimate(**each) for each in state["findings"]],
            history=tuple(Iteration(*line) for line in state["history"]),
            rounds=state.get("rounds", 0),
        )

    def keep(self, key: str | None) -> None:
        """Without a `key`, nothing is kept."""
        if not key:
            return
        state = {
            "centers": self.centers.state()
            if isinstance(self.centers, SparseRows)
            else self.centers,
            "history": [list(vars(line).values()) for line in self.history],
            "k": self.k,
            "findings": [asdict(each) for each in self.findings],
            "rounds": self.rounds,
            "note": self._note,
        }
        checkpoints.keep(key, state)

    @property
    def _note(self) -> str:
        if self.rounds:
            return f"round {self.rounds}"
        return f"iteration {len(self.history)}" if self.history else "the first centres"
