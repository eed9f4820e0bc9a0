"""Lists of numbers as a feature."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dclust.errors import InputError
from dclust.kernels.buffers import Array
from dclust.tables.arrays import is_number_list, numbers
from dclust.tables.features import Feature, Locate

if TYPE_CHECKING:
    from dclust.sql.dialects import SqlDialect


@dataclass(frozen=True, kw_only=True)
class ListFeature(Feature):
    """Lists of `length` numbers, such as embeddings."""

    kind = noun = "list"
    is_amount = True
    is_vector = True

    length: int

    @property
    def width(self) -> int:
        return self.length

    @property
    def explanation(self) -> str:
        return f"lists of {self.length} numbers"

    def _takes(self, kind: pa.DataType) -> bool:
        return is_number_list(kind)

    def _encode(self, column: pa.Array, out: Array, locate: Locate) -> None:
        lengths = numbers(pc.list_value_length(column))
        present = ~np.isnan(lengths)
        wrong = np.flatnonzero(present & (lengths != self.length))
        if len(wrong):
            raise InputError(
                f"Column {self.name!r} has a list of {lengths[wrong[0]]:.0f} values, "
                f"not {self.length}, {locate(wrong[0])}."
            )
        out[:, ~present] = np.nan
        out[:, present] = numbers(column.flatten()).reshape(-1, self.length).T

    def decoded(self, values: Array) -> list[Any]:
        return values.tolist()

    def sql(self, dialect: "SqlDialect") -> list[str]:
        column = dialect.quoted(self.name)
        elements = (dialect.element.format(column, index) for index in range(self.length))
        return [dialect.as_number(element) for element in elements]

    def label(self, index: int) -> str:
        return f"{self.name}[{index}]"

    @classmethod
    def from_state(cls, name: str, width: int, state: Mapping[str, Any]) -> Self:
        return cls(name, length=width, **state)
