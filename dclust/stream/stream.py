"""`dclust.Stream`."""

from collections.abc import Iterator
from typing import Any, Self

from dclust.options.commands import StreamOptions
from dclust.options.keywords import keyword_spelling, method_takes
from dclust.spelling import spelling
from dclust.stream.watching import Watcher

_SPELLING = keyword_spelling(StreamOptions)


class Stream:
    """What `dclust stream` does. Use it in a `with` block, which holds the state folder's lock."""

    @method_takes(StreamOptions)
    def __init__(self, options: StreamOptions) -> None:
        """Check the options. Nothing is read or written yet."""
        self._watcher = Watcher(options)

    def __enter__(self) -> Self:
        with spelling(_SPELLING):
            self._watcher.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._watcher.__exit__()

    def drain(self) -> dict[str, Any]:
        """Consume every file that is ready, and return the summary."""
        with spelling(_SPELLING):
            return self._watcher.drain().to_json()

    def watch(self, interval: float = 5) -> Iterator[dict[str, Any]]:
        """Drain every `interval` seconds, for ever. Yields the summary whenever it has new rows."""
        looks = self._watcher.watch(interval)
        while True:
            with spelling(_SPELLING):  # not across the yield, where the caller's code runs
                summary = next(looks)
            yield summary.to_json()
