"""Name an option in a message, and let each front end spell it as its user writes it.

`option("date_format")` puts a mark into the text. The command shows it as `--date-format`, a job
file as `input.date_format`, and Python as `date_format=`. An error keeps its marks, since a worker
that raises it does not know who asked.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Spelling = Callable[[str, str], str]
"""From an option's name, and its value as a Python literal or "", to the user's words for them."""

# Control characters, which the `repr` of a user's text never has.
_MARK = re.compile("\x1e(\\w+)=([^\x1e]*)\x1e")


def as_keyword(name: str, value: str) -> str:
    return f"{name}={value}"


_current: ContextVar[Spelling] = ContextVar("spelling", default=as_keyword)


def option(name: str, value: object = None) -> str:
    """A mark for the message of an `InputError`. Any other text must go through `spelled`."""
    literal = "" if value is None else repr(value)
    return f"\x1e{name}={literal}\x1e"


def spelled(text: str) -> str:
    """The text with its marks in the spelling of the front end at work."""
    spell = current_spelling()
    return _MARK.sub(lambda mark: spell(mark[1], mark[2]), text)


def current_spelling() -> Spelling:
    return _current.get()


class MarkedError(Exception):
    """An error whose message may name options. `marked` is the message with its marks."""

    def __init__(self, marked: str = "") -> None:
        super().__init__(spelled(marked))
        self.marked = marked


@contextmanager
def spelling(spell: Spelling) -> Iterator[None]:
    """Spell options this way inside the block, and for good in an error that leaves it."""
    token = _current.set(spell)
    try:
        yield
    except MarkedError as error:
        error.marked = spelled(error.marked)
        error.args = (error.marked,)
        raise
    finally:
        _current.reset(token)
