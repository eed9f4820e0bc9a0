"""What dclust raises and warns of."""

from typing import Any

from dclust.spelling import MarkedError


class InputError(MarkedError, ValueError):
    """The call or its data is wrong. The message says what, where and what to do."""


class NoRowsError(InputError):
    """There is nothing to cluster."""


class AccessError(InputError):
    """A file may not be read. That can pass without any change to it."""


class InputChangedError(RuntimeError):
    """Rows read a second time were not the rows read at first."""


class FewerClustersWarning(UserWarning):
    """The data has fewer distinct rows than the clusters asked for."""


class StorageError(OSError):
    """The storage kept failing, though it was tried again."""


class ClusterError(RuntimeError):
    """The scheduler or the workers are gone, or are not fit to run the job."""


class StoreConflictError(RuntimeError):
    """Another run changed the store first."""


class GateError(RuntimeError):
    """A nightly run was not published. `summary` is the candidate's, with `gates` and `path`."""

    def __init__(self, summary: dict[str, Any]) -> None:
        super().__init__(summary)
        self.summary = summary

    def __str__(self) -> str:
        reasons = (
            f"{each['reason']} (gates.{each['gate']})" for each in self.summary["gates"][:10]
        )
        return f"{' '.join(reasons)} The candidate is in {self.summary['path']}."
