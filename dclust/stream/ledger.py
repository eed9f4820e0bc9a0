"""Which files a stream has dealt with.

The newest entries are committed inside the model file. Older ones are sealed into
pages that never change, so a commit is as small after a million files as after one.
"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from dclust.storage.location import Location

FOLDER = "ledger"
_PAGE = 64


@dataclass(frozen=True)
class LedgerEntry:
    """A file consumed into `labels`, set aside because of `problem`, or `moved_from` a name."""

    name: str
    fingerprint: str
    digest: str | None = None
    rows: int = 0
    labels: tuple[str, ...] = ()
    problem: str | None = None
    moved_from: str | None = None

    @classmethod
    def of(cls, document: Any) -> "LedgerEntry":
        return cls(**{**document, "labels": tuple(document["labels"])})


@dataclass(frozen=True)
class Ledger:
    """How many `pages` are sealed, and the entries that came after them."""

    pages: int = 0
    recent: tuple[LedgerEntry, ...] = ()

    @classmethod
    def of(cls, document: Any) -> "Ledger":
        return cls(document["pages"], tuple(map(LedgerEntry.of, document["recent"])))

    def extended(self, entries: Sequence[LedgerEntry]) -> "Ledger":
        return Ledger(self.pages, (*self.recent, *entries))

    def sealed(self, state: Location) -> "Ledger":
        """Write out a full page. It counts only once the ledger returned is committed."""
        if len(self.recent) <= _PAGE:
            return self
        (state / FOLDER).make_folder()
        _page(state, self.pages).write_json(list(map(asdict, self.recent[:-1])))
        return Ledger(self.pages + 1, self.recent[-1:])

    def entries(self, state: Location) -> Iterator[LedgerEntry]:
        """Every entry, oldest first."""
        for page in range(self.pages):
            yield from map(LedgerEntry.of, _page(state, page).read_json())
        yield from self.recent


def _page(state: Location, number: int) -> Location:
    return state / FOLDER / f"{number:06d}.json"
