"""Column names match despite padding and letter case."""

from collections.abc import Iterable
from difflib import get_close_matches

from dclust.errors import InputError

_MOST_SHOWN = 12


def folded(name: str) -> str:
    return name.strip().casefold()


class Names:
    """A table's column names, to look up those that a user gives."""

    def __init__(self, known: Iterable[str]) -> None:
        self._known = dict.fromkeys(known)
        self._alike: dict[str, list[str]] = {}
        for name in self._known:
            self._alike.setdefault(folded(name), []).append(name)

    def find(self, name: str) -> str | None:
        """The known name that is meant: the very same, or the only one like it."""
        if name in self._known:
            return name
        alike = self._alike.get(folded(name), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is not None:
            return found
        if close := get_close_matches(folded(name), self._alike, 1):
            hint = f"Did you mean {' or '.join(map(repr, self._alike[close[0]]))}?"
        else:
            shown = [repr(known) for known in self._known]
            if len(shown) > _MOST_SHOWN:
                shown = [*shown[:_MOST_SHOWN], "..."]
            hint = f"It has {', '.join(shown)}."
        raise InputError(f"The input has no column {name!r}. {hint}")


def unique_name(name: str, taken: Iterable[str]) -> str:
    """With as many prefixes as set it apart from the `taken` names, in any letter case."""
    lowered = {each.lower() for each in taken}
    while name.lower() in lowered:
        name = output_name(name, lowered)
    return name


def output_name(name: str, taken: Iterable[str]) -> str:
    """What an input column is called beside columns of dclust's own, whose names are `taken`."""
    return f"input_{name}" if name.lower() in taken else name
