"""`dclust.Stream`."""

from collections.abc import Iterator
from typing import Any, Self

from dclust.options.commands import StreamOptions
from dclust.options.keywords import method_takes
from dclust.stream.watching import Watcher


class Stream:
    """What `dclust stream` does. Use it in a `with` block, which holds the state folder's lock."""

    @method_takes(StreamOptions)
    def __init__(self, options: StreamOptions) -> None:
        """Check the options. Nothing is read or written yet."""
        self._watcher = Watcher(options)

    def __enter__(self) -> Self:
        self._watcher.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._watcher.__exit__()

    def drain(self) -> dict[str, Any]:
        """Consume every file that is ready, and return the summary."""
        return self._watcher.drain().to_json()

    def watch(self, interval: float = 5) -> Iterator[dict[str, Any]]:
        """Drain every `interval` seconds, for ever. Yields the summary whenever it has new rows."""
        for summary in self._watcher.watch(interval):
            yield summary.to_json()
