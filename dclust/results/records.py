"""Dataclasses that are written as one flat JSON object, and may share parts."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, fields, is_dataclass
from typing import Annotated, Any, TypeVar

import numpy as np

from dclust.bounds import split_annotation

Value = TypeVar("Value")

_OMITTED = object()
Omitted = Annotated[Value | None, _OMITTED]
"""The type of a field that has no key while it is None."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """Each field is a key. A field that is a record itself gives its own keys in its place.

    A list must hold only JSON's types, and is not copied. A tuple may hold anything.
    """

    def to_json(self) -> dict[str, Any]:
        document = {}
        for key, value in self._items():
            if key in document:
                raise TypeError(f"{type(self).__name__} would have the key {key!r} twice.")
            document[key] = value
        return document

    @classmethod
    def possible_keys(cls) -> set[str]:
        """For a record whose keys do not depend on its values."""
        keys: set[str] = set()
        for each in fields(cls):
            is_record = isinstance(each.type, type) and issubclass(each.type, Record)
            keys |= each.type.possible_keys() if is_record else {each.name}  # type: ignore[union-attr]
        return keys

    def _items(self) -> Iterator[tuple[str, Any]]:
        for each in fields(self):
            value = getattr(self, each.name)
            if isinstance(value, Record):
                yield from value._items()
            elif value is not None or _OMITTED not in split_annotation(each.type)[1]:
                yield each.name, _as_json(value)


def plain(settings: Any) -> dict[str, Any]:
    """A dataclass as JSON would give it back."""
    return json.loads(json.dumps(asdict(settings), default=_as_list))


def _as_json(value: Any) -> Any:
    if is_dataclass(value):
        return plain(value)
    if isinstance(value, Mapping):
        return {key: _as_json(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return [_as_json(each) for each in value]
    return value


def _as_list(value: Any) -> Any:
    array = np.asarray(value)
    return repr(value) if array.dtype == object and not array.ndim else array.tolist()
