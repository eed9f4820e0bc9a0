"""Ids in one form, so that a customer is the same one in every file and on every night."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pandas.util import hash_array

from dclust.engine.tasks import map_in_shares
from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.kernels.texts import hash_cells
from dclust.options.table import Reading
from dclust.tables import text
from dclust.tables.arrays import (
    BYTE_STRINGS,
    as_text,
    is_nested,
    is_number,
    is_text,
    plain,
    text_bytes,
    workable,
)
from dclust.tables.table import Span, Table


@dataclass(frozen=True)
class Keys:
    """Turns a column into `type`. In an `untyped` one, the usual spellings of null count."""

    name: str
    type: pa.DataType
    nulls: tuple[str, ...]
    untyped: bool
    is_uuid: bool = False

    @classmethod
    def of(cls, table: Table, name: str, reading: Reading) -> "Keys":
        """Integers if every id is a whole number, even one written as 17850.0 in CSV."""
        column = table.schema[name]
        keys = partial(cls, column.name, nulls=tuple(reading.nulls), untyped=column.untyped)
        if column.has(is_nested):
            raise InputError(f"Column {column.name!r} holds lists or records, so it is no id.")
        if not column.has(is_text):
            numeric = all(map(is_number, column.types))
            kind = pa.int64() if numeric else column.common_type()
            return keys(workable(kind), is_uuid=kind == pa.uuid())
        texts = keys(pa.string())
        if not column.untyped and not column.has(is_number):
            return texts
        are_whole = all(map_in_shares("ids", texts._are_whole, table.spans(16)))
        return keys(pa.int64()) if are_whole else texts

    @property
    def published_type(self) -> pa.DataType:
        return pa.uuid() if self.is_uuid else self.type

    def __call__(self, column: pa.Array) -> pa.Array:
        if is_text(column.type):
            column = text.cells(column, self.nulls, usual_nulls=self.untyped)
            text.require_whole_ids(column, self.name)
            if self.untyped or self.type != pa.string():
                column = text.without_zero_decimals(column)
        try:
            if pa.types.is_floating(plain(column.type)):
                column = column.cast(pa.float64())
                if (pc.max(pc.abs(column)).as_py() or 0) > 2**53:
                    raise pa.ArrowInvalid("floats past 2^53 have lost their last digits")
                column = pc.if_else(pc.is_nan(column), None, column).cast(pa.int64())
            return as_type(column, self.type)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"Column {self.name!r} has an id that is not a whole number below 2^63 "
                f"({error}). Store such ids as text."
            ) from None

    def _are_whole(self, span: Span) -> bool:
        distinct = (self(batch.columns[0].unique()) for batch in span.batches([self.name]))
        return all(text.all_match(ids, f"^({text.WHOLE_NUMBER})$") for ids in distinct)


def as_type(ids: pa.Array, kind: pa.DataType) -> pa.Array:
    return as_text(ids) if kind == pa.string() else ids.cast(workable(ids.type)).cast(kind)


def hashes(column: pa.Array | pa.ChunkedArray) -> Array:
    """64 bits for each value, the same in every process. Nulls share one."""
    if isinstance(column, pa.ChunkedArray):
        return np.concatenate([np.empty(0, np.uint64), *map(hashes, column.chunks)])
    values = column.cast(workable(column.type))
    if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
        return hash_array(np.asarray(values.fill_null(0)))
    if pa.types.is_temporal(values.type) and not pa.types.is_interval(values.type):
        return hashes(values.view(f"int{values.type.bit_width}"))
    if pa.types.is_fixed_size_binary(values.type):
        values = values.cast(pa.binary())
    if values.type not in BYTE_STRINGS:
        values = as_text(values)
    hashed = hash_cells(*text_bytes(values))
    if values.null_count:
        hashed[np.asarray(values.is_null())] = 0
    return hashed


def are_same(first: pa.ChunkedArray, second: pa.ChunkedArray) -> bool:
    """Whether two runs of ids are the same, in order. Nulls are, and so are NaNs."""
    if first.type != second.type:
        first, second = (as_text(each.combine_chunks()) for each in (first, second))
    return first.equals(second) or np.array_equal(hashes(first), hashes(second))


def shares_of(hashed: Array, count: int) -> Array:
    """Which of `count` ranges each hash is in. So rows in order of hash stay so for any count."""
    return ((hashed >> np.uint64(32)) * np.uint64(count) >> np.uint64(32)).astype(np.int64)
