"""Every column of a table, under one type each, for a copy of it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.options.table import Reading
from dclust.tables.arrays import as_text, is_text, plain
from dclust.tables.batches import Batch
from dclust.tables.feature_kinds import NumberFeature
from dclust.tables.inference.evidence import gather
from dclust.tables.inference.judging import Judge
from dclust.tables.inference.suspects import Suspicion, first_cells, seldom_repeating, suspicions
from dclust.tables.pieces import encoded
from dclust.tables.schema import Column
from dclust.tables.table import Span, Table

_CELL_BYTES = 64
_NESTED_BYTES = 4096
_NOT_AMOUNTS = Suspicion.KEY, Suspicion.POSTAL_CODE, Suspicion.PHONE


@dataclass(frozen=True)
class InputColumns:
    """An empty cell of an `untyped` column, as of CSV, is null. `numbers` become floats."""

    schema: pa.Schema
    untyped: Collection[str]
    numbers: Mapping[str, NumberFeature]

    @classmethod
    def of(cls, table: Table, reading: Reading, *, without: str | None, is_typed: bool) -> Self:
        columns = {name: each for name, each in table.schema.columns.items() if name != without}
        types = {name: _common_type(column) for name, column in columns.items()}
        numbers = {}
        untyped = [name for name, column in columns.items() if column.untyped]
        if is_typed:
            for name, feature in _numbers_among(table, untyped, reading).items():
                types[name] = pa.float64() if feature else pa.int64()
                if feature:
                    numbers[name] = feature
        return cls(pa.schema(types), set(untyped), numbers)

    @property
    def row_bytes(self) -> int:
        """Roughly."""
        sizes = (_NESTED_BYTES if pa.types.is_nested(t) else _CELL_BYTES for t in self.schema.types)
        return _CELL_BYTES + sum(sizes)

    def read(self, span: Span) -> list[pa.ChunkedArray]:
        chunks: dict[str, list[pa.Array]] = {name: [] for name in self.schema.names}
        for batch in span.batches(self.schema.names):
            for name in batch.names:
                chunks[name].append(self._typed(name, batch))
        return [pa.chunked_array(chunks[field.name], field.type) for field in self.schema]

    def _typed(self, name: str, batch: Batch) -> pa.Array:
        if name in self.numbers:
            (values,) = encoded([self.numbers[name]], batch, "float64")
            return pa.array(values, mask=np.isnan(values))
        column = batch.columns.column(name)
        kind = self.schema.field(name).type
        if name in self.untyped and is_text(column.type):
            column = column.cast(pa.string())
            column = pc.if_else(pc.equal(column, ""), None, column)
        if kind == pa.string():
            return as_text(column)
        try:
            return column.cast(kind)
        except pa.ArrowException as error:
            raise InputError(
                f"Column {name!r} is {column.type} {batch.locate(0)} but {kind} elsewhere, and its "
                f"values would change ({error}). Give it one type."
            ) from None


def _common_type(column: Column) -> pa.DataType:
    """Text, if the files disagree beyond repair."""
    if not column.types or column.has(is_text):
        return pa.string()
    try:
        schemas = [pa.schema([("", plain(kind))]) for kind in column.types]
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return pa.string()


def _has_words(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, "(?i)^(true|false)$")).as_py())


def _has_long_digits(cells: pa.Array) -> bool:
    """Whether any is a whole number, such as that of a card, which a float would round."""
    return bool(pc.any(pc.match_substring_regex(cells, r"^\d{16,}$")).as_py())


def _numbers_among(
    table: Table, names: Sequence[str], reading: Reading
) -> dict[str, NumberFeature | None]:
    """How to read each, or None for plain integers. One that would lose anything stays text."""
    prose = seldom_repeating(table, names, reading)
    names = [name for name in names if name not in prose]
    suspected = suspicions(table, names, reading)
    heads = first_cells(table, names, reading)
    evidence = gather(table, names, reading)
    judge = Judge.of(table, evidence.values(), reading)
    found: dict[str, NumberFeature | None] = {}
    for name, own in evidence.items():
        has_marks = own.zero_padded or own.currencies or True in own.in_percent
        is_plain = own.plain_integers and not reading.nulls
        is_plain &= all(map(is_text, table.schema[name].types))
        is_too_long = not is_plain and _has_long_digits(heads[name])
        has_marks = has_marks or _has_words(heads[name])
        if has_marks or is_too_long or suspected.get(name) in _NOT_AMOUNTS:
            continue
        with suppress(InputError):
            feature = judge.feature(table.schema[name], own, named=False)
            if isinstance(feature, NumberFeature):
                found[name] = None if is_plain else feature
    return found
