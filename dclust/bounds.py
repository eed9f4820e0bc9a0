"""The values that a setting may take, declared beside its type: `Annotated[int, Whole(1)]`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass, fields
from functools import cache
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from dclust.errors import InputError


class Bound(ABC):
    @abstractmethod
    def check(self, name: str, value: Any) -> None:
        """Raise an `InputError` that calls the setting `name`, unless it may have this value."""


@dataclass(frozen=True)
class Whole(Bound):
    least: int
    most: float = math.inf

    def check(self, name: str, value: Any) -> None:
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < self.least:
            raise InputError(f"{name} must be a whole number, {self.least} or more; got {value!r}.")
        if int(value) > self.most:
            raise InputError(f"{name} is {int(value):,}, past the limit of {self.most:,}.")


@dataclass(frozen=True)
class Positive(Bound):
    """A finite number above 0."""

    most: float = 1e300
    or_zero: bool = False

    def check(self, name: str, value: Any) -> None:
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        size = float(value) if is_number else math.nan
        if not (0 < size < math.inf or (self.or_zero and size == 0)):
            wanted = "0 or more" if self.or_zero else "above 0"
            raise InputError(f"{name} must be a finite number, {wanted}; got {value!r}.")
        if size > self.most:
            raise InputError(f"{name} is {size:g}, past the limit of {self.most:g}.")


class RowsOrShare(Bound):
    def check(self, name: str, value: Any) -> None:
        Positive(most=1e15, or_zero=True).check(name, value)
        if value > 1 and value % 1:
            raise InputError(f"{name} must be a number of rows, or a share below 1; got {value!r}.")


@dataclass(frozen=True)
class OneOf(Bound):
    known: Collection[object]

    def check(self, name: str, value: Any) -> None:
        if not any(isinstance(value, type(each)) and value == each for each in self.known):
            choices = ", ".join(map(str, self.known))
            raise InputError(f"{name} must be one of {choices}; got {value!r}.")


@dataclass(frozen=True)
class Satisfies(Bound):
    """`wanted` says in words what passes the `test`."""

    test: Callable[[Any], bool]
    wanted: str

    def check(self, name: str, value: Any) -> None:
        if not self.test(value):
            raise InputError(f"{name} must be {self.wanted}; got {value!r}.")


def check_bounds(settings: Any, called: Callable[[str], str] = str) -> None:
    """Hold each field of a dataclass to its bounds. `called` gives its name for an error."""
    kind: type = type(settings)
    for name, bound, optional in _bounded_fields(kind):
        value = getattr(settings, name)
        if value is not None or not optional:
            bound.check(called(name), value)


def bounds_of(kind: type, name: str) -> list[Bound]:
    """Those of one field of a dataclass."""
    return [each.bound for each in _bounded_fields(kind) if each.name == name]


def split_annotation(annotation: Any) -> tuple[Any, tuple[Any, ...]]:
    """The type, and what `Annotated` says of it."""
    if get_origin(annotation) is Annotated:
        return annotation.__origin__, annotation.__metadata__
    return annotation, ()


def native(value: Any) -> Any:
    """A NumPy scalar as Python's own, which JSON can hold."""
    return value.item() if getattr(value, "shape", None) == () else value


class _BoundedField(NamedTuple):
    name: str
    bound: Bound
    optional: bool


@cache
def _bounded_fields(kind: type) -> list[_BoundedField]:
    found = []
    for field in fields(kind):
        plain, notes = split_annotation(field.type)
        optional = type(None) in get_args(plain)
        for note in notes:
            if isinstance(note, Bound):
                found.append(_BoundedField(field.name, note, optional))
    return found
