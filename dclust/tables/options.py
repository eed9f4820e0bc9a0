"""What the user may say of a table: how to read it, what its columns are for, how to prepare it."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass, fields
from typing import Any

from dclust.errors import InputError
from dclust.methods import checks

_SCALES = ("standard", "robust", "minmax", "none")
_MISSING = ("median", "error", "drop")
_NAME_LISTS = ("columns", "exclude", "log", "nulls", "filters")


@dataclass(frozen=True)
class Reading:
    """None leaves a matter to be found from the file."""

    filters: Sequence[str] = ()
    delimiter: str | None = None
    quote: str | None = None
    decimal: str | None = None
    nulls: Sequence[str] = ()
    header: bool | None = None
    skip_lines: int | None = None
    encoding: str | None = None
    date_format: str | None = None

    def __post_init__(self) -> None:
        if self.delimiter in ("tab", "\\t"):
            object.__setattr__(self, "delimiter", "\t")
        if self.delimiter is not None and not (
            len(self.delimiter) == 1 and self.delimiter.isascii()
        ):
            raise InputError(f"--delimiter must be one character, or tab; got {self.delimiter!r}.")
        if self.quote not in (None, '"', "'", "none"):
            raise InputError(f"--quote must be \", ' or none; got {self.quote!r}.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ','; got {self.decimal!r}.")
        if self.date_format is not None and "%" not in self.date_format:
            raise InputError(f"--date-format must be like %d/%m/%Y; got {self.date_format!r}.")
        if self.skip_lines is not None:
            checks.whole("--skip-lines", self.skip_lines, 0)
        try:
            codec = codecs.lookup(self.encoding or "utf-8")
            "a".encode(codec.name)  # refuses those that are not for text, such as base64
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is not a known encoding.") from None

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the checks again, which import the codec on a worker before a task needs it.
        return Reading, astuple(self)


@dataclass(frozen=True)
class ColumnChoice:
    id: str | None = None
    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    weight: str | None = None


@dataclass(frozen=True)
class Recipe:
    """`clip` is the share cut off at each end. `pca` is a count of axes, or a share of variance."""

    scale: str = "standard"
    missing: str = "median"
    log: Sequence[str] = ()
    clip: float | None = None
    pca: float | None = None

    def __post_init__(self) -> None:
        for flag, value, known in (
            ("scale", self.scale, _SCALES),
            ("missing", self.missing, _MISSING),
        ):
            if value not in known:
                raise InputError(f"--{flag} must be one of {', '.join(known)}; got {value!r}.")
        if self.clip is not None:
            checks.number("--clip", self.clip, zero_allowed=True, most=0.49)
        if self.pca is not None:
            checks.number("--pca", self.pca)
            if self.pca > 1 and self.pca % 1:
                raise InputError(
                    f"--pca must be a whole number or a share below 1; got {self.pca}."
                )


def sort_options(options: dict[str, Any], *kinds: Any) -> list[Any]:
    """Deal keyword options to the classes above. Where a list is due, a string is a list of one."""
    given = {name: checks.native(value) for name, value in options.items() if value is not None}
    for name in given.keys() & _NAME_LISTS:
        items = given[name] if isinstance(given[name], Iterable) else [given[name]]
        given[name] = (items,) if isinstance(items, str) else tuple(map(str, items))
    known = [[field.name for field in fields(kind)] for kind in kinds]
    for name in options:
        if not any(name in names for names in known):
            raise TypeError(f"There is no option {name!r} here.")
    return [
        kind(**{name: given[name] for name in names if name in given})
        for kind, names in zip(kinds, known, strict=True)
    ]
