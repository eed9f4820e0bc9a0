"""Name an option in a message, and let each front end spell it as its user writes it.

`option("date_format")` puts a mark into the text. The command shows it as `--date-format`, a job
file as `input.date_format`, and Python as `date_format=`. An error keeps its marks, since a worker
that raises it does not know who asked.

A front end leaves out any sentence but the first that names an option it lacks. So give each
remedy a sentence of its own.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import pairwise

# Control characters, which the `repr` of a user's text never has.
_MARK = re.compile("\x1e(\\w+)=([^\x1e]*)\x1e")
_BETWEEN_SENTENCES = re.compile("(?<=[.?]) (?=[A-Z\x1e])")


def option(name: str, value: object = None) -> str:
    """A mark for the message of an `InputError`. Any other text must go through `spelled`."""
    literal = "" if value is None else repr(value)
    return f"\x1e{name}={literal}\x1e"


def _as_keyword(name: str, value: str) -> str:
    return f"{name}={value}"


@dataclass(frozen=True)
class Spelling:
    """The `options` that a front end has, and its words for each. By default, Python's."""

    options: Collection[str] = ()
    words: Callable[[str, str], str] = _as_keyword
    """From an option's name, and its value as a Python literal or an empty text."""

    def of(self, marked: str) -> str:
        if not _MARK.search(marked):
            return marked
        # A value may have a full stop in it, so the sentences are found with the values masked.
        masked = _MARK.sub(lambda mark: "\x1e" * len(mark[0]), marked)
        starts = [0, *(space.end() for space in _BETWEEN_SENTENCES.finditer(masked))]
        first, *others = (marked[a:b] for a, b in pairwise([*starts, len(marked)]))
        text = "".join([first, *filter(self._has_all, others)]).rstrip(" ")
        return _MARK.sub(lambda mark: self.words(mark[1], mark[2]), text)

    def _has_all(self, sentence: str) -> bool:
        return all(name in self.options for name, _ in _MARK.findall(sentence))


_NO_OPTIONS = Spelling()
"""That of an estimator, for one."""
_current: ContextVar[Spelling] = ContextVar("spelling", default=_NO_OPTIONS)


def current_spelling() -> Spelling:
    return _current.get()


def spelled(marked: str) -> str:
    """The text in the spelling of the front end at work."""
    return current_spelling().of(marked)


class MarkedError(Exception):
    """An error whose message may name options. `marked` is the message with its marks."""

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.marked = str(self)
        self._spell()

    def _spell(self) -> None:
        if _MARK.search(self.marked):
            self.args = (spelled(self.marked),)


@contextmanager
def spelling(front_end: Spelling) -> Iterator[None]:
    """Spell options this way inside the block, and for good in an error that leaves it."""
    token = _current.set(front_end)
    try:
        yield
    except MarkedError as error:
        error._spell()
        error.marked = str(error)
        raise
    finally:
        _current.reset(token)
