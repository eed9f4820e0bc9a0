"""How an option is declared: as a dataclass field, annotated with an `Option` and any bounds."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from enum import Enum, auto
from functools import cache
from typing import Any, Self

from dclust.bounds import check_bounds, native, split_annotation
from dclust.spelling import option


class Form(Enum):
    """How a command line gives the value."""

    FLAG = auto()
    """`--name VALUE`; for a bool, `--name` alone."""
    COLUMNS = auto()
    """`--name A,B`: names of columns, which are matched to the table's."""
    REPEATED = auto()
    """`--name A --name B`"""
    PAIRS = auto()
    """`--name A=1 --name B=2`"""
    ARGUMENT = auto()
    ARGUMENTS = auto()


@dataclass(frozen=True)
class Option:
    """What `--help` says of an option, and how it is written."""

    metavar: str
    help: str
    form: Form = Form.FLAG
    flag: str = ""
    """Where it is not the field's name with hyphens."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Words for values that are hard to type."""
    is_needed_as_flag: bool = False
    """Whether the command must have it, though Python has a default."""
    chooses_data: bool = False
    """Whether it decides which rows or columns count. If it changes, a nightly job refits."""


@dataclass(frozen=True)
class Declared:
    """One field of a class of options. `default` is `MISSING` if the option must be given."""

    name: str
    type: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return self.option.flag or f"--{self.name.replace('_', '-')}"

    @property
    def is_required(self) -> bool:
        return self.default is MISSING

    @property
    def is_list(self) -> bool:
        return bool(self.type == Sequence[str])

    def tidied(self, value: Any) -> Any:
        """None stands for a default word or list, and one text for a list of it."""
        value = native(value)
        if value is None:
            return self.default if isinstance(self.default, str | tuple) else None
        if self.is_list:
            several = isinstance(value, Iterable) and not isinstance(value, str)
            return tuple(map(str, value)) if several else (str(value),)
        if isinstance(value, Mapping) and not isinstance(value, os.PathLike):
            return {str(key): native(each) for key, each in value.items()} or self.default
        if isinstance(value, str):
            return self.option.aliases.get(value, value)
        return value


@dataclass(frozen=True)
class Options:
    """A group of options, or all those of a command, which inherits the groups that it takes."""

    def __post_init__(self) -> None:
        for each in declared(type(self)):
            object.__setattr__(self, each.name, each.tidied(getattr(self, each.name)))
        check_bounds(self, option)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # The checks import the codec of an encoding, on a worker before a task needs it.
        vars(self).update(state)
        check_bounds(self, option)

    @classmethod
    def of(cls, source: object) -> Self:
        """This group by itself, from anything that has its options as attributes."""
        return cls(**{each.name: getattr(source, each.name) for each in fields(cls)})


@cache
def _declared(options: type) -> tuple[Declared, ...]:
    by_name = {each.name: each for each in fields(options)}
    found = {}
    for owner in options.__mro__:
        for name in getattr(owner, "__annotations__", {}):
            if name in by_name:
                plain, notes = split_annotation(by_name[name].type)
                (about,) = (note for note in notes if isinstance(note, Option))
                found[name] = Declared(name, plain, by_name[name].default, about)
    return tuple(found.values())


def declared(options: type) -> tuple[Declared, ...]:
    """A class's own options, and then those of its groups."""
    return _declared(options)
