"""One type for each column, over files that may disagree."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import pyarrow as pa

from dclust.errors import InputError


def is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(plain(kind)) for test in tests)


def plain(kind: pa.DataType) -> pa.DataType:
    """The type of the values, where they are stored through a dictionary."""
    return kind.value_type if pa.types.is_dictionary(kind) else kind


@dataclass(frozen=True)
class Column:
    """`types` maps each type met to the first file that has it; `absent_from` is a file too."""

    name: str
    types: dict[pa.DataType, str]
    absent_from: str | None

    @property
    def has_numbers(self) -> bool:
        return any(map(is_number, self.types))

    @property
    def is_float32(self) -> bool:
        return all(plain(kind) == pa.float32() for kind in self.types)

    def require_numbers(self) -> None:
        self._require_everywhere()
        for kind, file in self.types.items():
            if not is_number(kind) and not pa.types.is_null(kind):
                raise InputError(
                    f"Column {self.name!r} holds {kind}, not numbers, in {file}. "
                    "Convert it, or leave it out with --exclude."
                )

    def common_type(self) -> pa.DataType:
        """A type that holds this column's values from every file unchanged."""
        self._require_everywhere()
        kinds = [kind for kind in self.types if not pa.types.is_null(kind)] or [pa.null()]
        if any(map(pa.types.is_integer, kinds)):  # pandas writes floats where an id is null
            kinds = [kind for kind in kinds if not pa.types.is_floating(kind)]
        if len(kinds) == 1:
            return kinds[0]
        try:
            schemas = [pa.schema([(self.name, plain(kind))]) for kind in kinds]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except pa.ArrowException:
            where = " but ".join(f"{kind} in {self.types[kind]}" for kind in kinds)
            raise InputError(f"Column {self.name!r} is {where}. Give it one type.") from None

    def _require_everywhere(self) -> None:
        if self.absent_from:
            raise InputError(f"Column {self.name!r} is missing from {self.absent_from}.")


@dataclass(frozen=True)
class Schema:
    """pandas stored a frame's index in the columns `indexes`, or only noted it under `ranges`."""

    columns: dict[str, Column]
    indexes: frozenset[str]
    ranges: frozenset[str]

    @classmethod
    def of(cls, files: Sequence[tuple[str, pa.Schema]]) -> "Schema":
        distinct: dict[tuple[tuple[str, pa.DataType], ...], tuple[str, pa.Schema]] = {}
        for file, schema in files:
            distinct.setdefault(tuple(zip(schema.names, schema.types, strict=True)), (file, schema))
        types: dict[str, dict[pa.DataType, str]] = {}
        indexes: set[str] = set()
        ranges: set[str] = set()
        for fields, (file, schema) in distinct.items():
            seen: set[str] = set()
            for name, kind in fields:
                if name in seen:
                    raise InputError(f"{file} has two columns named {name!r}. Rename one.")
                seen.add(name)
                types.setdefault(name, {}).setdefault(kind, file)
            stored = (schema.pandas_metadata or {}).get("index_columns", [])
            indexes.update(name for name in stored if isinstance(name, str))
            ranges.update(index["name"] for index in stored if isinstance(index, dict))
        absent: dict[str, str] = {}
        for file, schema in distinct.values():
            absent = dict.fromkeys(types.keys() - set(schema.names), file) | absent
        columns = {name: Column(name, kinds, absent.get(name)) for name, kinds in types.items()}
        return cls(columns, frozenset(indexes), frozenset(ranges))

    def __getitem__(self, name: str) -> Column:
        if name not in self.columns:
            if name in self.ranges:
                raise InputError(
                    f"{name!r} is a pandas index that was not written as a column. "
                    "Save the frame with to_parquet(..., index=True)."
                )
            raise unknown_column(name, list(self.columns))
        return self.columns[name]


def unknown_column(name: str, known: Sequence[str]) -> InputError:
    folded = {column.strip().casefold(): column for column in known}
    if close := get_close_matches(name.strip().casefold(), folded, 1):
        return InputError(f"The input has no column {name!r}. Did you mean {folded[close[0]]!r}?")
    shown = ", ".join(map(repr, known[:12])) + (", ..." if len(known) > 12 else "")
    return InputError(f"The input has no column {name!r}. It has {shown}.")
