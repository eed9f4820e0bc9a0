"""The columns of a table, over files that may disagree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa

from dclust.errors import InputError
from dclust.tables.arrays import plain
from dclust.tables.names import Names
from dclust.tables.view import FragmentView


@dataclass
class Column:
    """What the files of a table say of one column.

    `types` maps each type met, but for null, to the first file that has it. An `untyped` column
    comes from a format such as CSV, so its text may be anything.
    """

    name: str
    types: dict[pa.DataType, str] = field(default_factory=dict)
    absent_from: str | None = None
    untyped: bool = False
    in_folders: bool = False
    is_categorical: bool = False
    """Whether it was a pandas categorical of integers, which Parquet stores as plain ones."""

    def has(self, test: Callable[[pa.DataType], bool]) -> bool:
        return any(map(test, self.types))

    @property
    def is_float32(self) -> bool:
        """Whether its values are float32 in every file, alone or in lists."""
        return all(getattr(kind, "value_type", kind) == pa.float32() for kind in self.types)

    def require(self, what: str, *tests: Callable[[pa.DataType], bool]) -> None:
        for kind, file in self.types.items():
            if not any(test(kind) for test in tests):
                raise InputError(
                    f"Column {self.name!r} holds {kind}, not {what}, in {file}. "
                    "Convert it, or leave it out of the fit."
                )

    def common_type(self) -> pa.DataType:
        """A type that holds this column's values from every file unchanged."""
        if self.absent_from:
            raise InputError(f"Column {self.name!r} is missing from {self.absent_from}.")
        kinds = list(self.types) or [pa.null()]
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


@dataclass(frozen=True)
class Schema:
    """A table's columns by name. `indexes` are those that were a pandas frame's index."""

    columns: dict[str, Column]
    indexes: frozenset[str]

    @classmethod
    def of(cls, views: Sequence[FragmentView]) -> "Schema":
        distinct = _one_of_each_layout(views)
        columns: dict[str, Column] = {}
        present = [_note_columns(view, columns) for view in distinct]
        for view, names in zip(distinct, present, strict=True):
            for name in columns.keys() - names:
                columns[name].absent_from = columns[name].absent_from or view.fragment.name
        indexes = frozenset(name for view in distinct for name in _index_names(view))
        return cls(columns, indexes)

    @cached_property
    def names(self) -> Names:
        return Names(self.columns)

    def __getitem__(self, name: str) -> Column:
        return self.columns[self.names.require(name)]


def _one_of_each_layout(views: Sequence[FragmentView]) -> list[FragmentView]:
    first: dict[object, FragmentView] = {}
    for view in views:
        schema = view.fragment.schema
        layout = (*schema.names, *schema.types, *view.partition, *view.range_indexes)
        first.setdefault(layout, view)
    return list(first.values())


def _index_names(view: FragmentView) -> list[str]:
    noted = (view.fragment.schema.pandas_metadata or {}).get("index_columns", [])
    stored = [index for index in noted if isinstance(index, str)]
    return [*stored, *view.range_indexes]


def _note_columns(view: FragmentView, columns: dict[str, Column]) -> set[str]:
    """Add a file's columns to those known, and return their names there."""
    schema = view.fragment.schema
    own = list(zip(schema.names, schema.types, strict=True))
    own += [(name, pa.string()) for name in view.partition]
    own += [(name, pa.int64()) for name in view.range_indexes]
    own_names = Names(name for name, _ in own)
    known = Names(columns)
    noted = (schema.pandas_metadata or {}).get("columns", [])
    categoricals = {
        each.get("field_name") for each in noted if each.get("pandas_type") == "categorical"
    }
    seen: set[str] = set()
    for name, kind in own:
        alike = known.find(name)
        shared = alike if alike and own_names.find(alike) == name else name
        if shared in seen:
            raise InputError(f"{view.fragment.name} has two columns named {name!r}. Rename one.")
        seen.add(shared)
        column = columns.setdefault(shared, Column(shared))
        if not pa.types.is_null(kind):
            column.types.setdefault(kind, view.fragment.name)
        column.is_categorical |= name in categoricals and pa.types.is_integer(plain(kind))
        column.in_folders |= name in view.partition
        column.untyped |= view.fragment.is_untyped and name not in view.partition
    return seen
