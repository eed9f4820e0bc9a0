"""Arrays as values of a JSON document. Large ones go to Parquet files beside it."""

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dclust.kernels.sparse_rows import SparseRows
from dclust.storage.location import Location
from dclust.tables.arrays import arrow, numbers

_MOST_INLINE_VALUES = 10_000


class ArrayStore:
    """`files` names those that were written. A value that is no array passes through as it is."""

    def __init__(self, folder: Location, prefix: str = "model") -> None:
        self._folder = folder
        self._prefix = prefix
        self.files: list[str] = []

    def encode(self, name: str, value: Any) -> Any:
        if isinstance(value, SparseRows):
            parts = value.state().items()
            return {"sparse": {part: self.encode(f"{name}-{part}", own) for part, own in parts}}
        if not isinstance(value, np.ndarray):
            return value
        if value.size <= _MOST_INLINE_VALUES:
            whole: dict[str, Any] = {"whole": True} if value.dtype.kind in "iu" else {}
            return whole | {"shape": value.shape, "values": value.ravel().tolist()}
        # Named by content, so that a reader can never pair it with another model's file.
        file = f"{self._prefix}-{name}-{zlib.crc32(value.tobytes()):08x}.parquet"
        with (self._folder / file).writing() as stream:
            table = pa.Table.from_arrays([arrow(value)], ["value"])
            pq.write_table(table, stream, use_dictionary=False)
        self.files.append(file)
        return {"shape": value.shape, "file": file}

    def decode(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "sparse" in value:
            rows = SparseRows(**{part: self.decode(own) for part, own in value["sparse"].items()})
            if not rows.is_sound():
                raise ValueError("sparse rows are out of order or out of range")
            return rows.astype(np.float64)
        if "values" in value:
            dtype = np.int64 if value.get("whole") else np.float64
            return np.array(value["values"], dtype).reshape(value["shape"])
        with (self._folder / value["file"]).open() as stream:
            column = pq.ParquetFile(stream).read(use_threads=False).column("value")
        return np.concatenate([numbers(chunk) for chunk in column.chunks]).reshape(value["shape"])
