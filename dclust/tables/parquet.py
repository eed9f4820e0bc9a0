"""Read one Parquet file: its footer, or a run of its rows."""

import os
import posixpath
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate

import pyarrow as pa
import pyarrow.parquet as pq

from dclust.errors import InputError
from dclust.tables.listing import InputFile

_MAGIC = b"PAR1"
_SUFFIXES = (".parquet", ".parq", ".pq")
_BATCH_VALUES = 2**18
_COLUMNS_AT_ONCE = 16
"""The reader holds a page and a dictionary for each, which take megabytes."""


@dataclass(frozen=True)
class ParquetSource:
    file: InputFile
    schema: pa.Schema
    group_rows: tuple[int, ...]

    @classmethod
    def inspect(cls, file: InputFile) -> "ParquetSource | None":
        """None for a file that only lies among the data, such as a README."""
        with _opened(file) as stream:
            suffix = posixpath.splitext(file.location.name)[1].lower()
            if not file.named and suffix not in _SUFFIXES and stream.read(4) != _MAGIC:
                return None
            footer = pq.ParquetFile(stream)
            groups = map(footer.metadata.row_group, range(footer.num_row_groups))
            return cls(file, footer.schema_arrow, tuple(group.num_rows for group in groups))

    def batches(
        self, columns: Sequence[str], start: int, stop: int
    ) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Rows start..stop, a few rows of a few columns at a time, each with its first row."""
        edges = list(accumulate(self.group_rows, initial=0))
        groups = [g for g in range(len(edges) - 1) if edges[g] < stop and edges[g + 1] > start]
        with _opened(self.file) as stream:
            reader = pq.ParquetFile(
                stream, buffer_size=2**16, pre_buffer=False, page_checksum_verification=True
            )
            for first in range(0, len(columns), _COLUMNS_AT_ONCE):
                names, at = list(columns[first : first + _COLUMNS_AT_ONCE]), edges[groups[0]]
                size = _BATCH_VALUES // len(names)
                for batch in reader.iter_batches(size, groups, names, use_threads=False):
                    if at + len(batch) > start:
                        yield max(at, start), batch.slice(0, stop - at).slice(max(0, start - at))
                    at += len(batch)
                    if at >= stop:
                        break
                else:
                    raise InputError(f"{self.file} has fewer rows than its footer says.")
        self.file.check_unchanged()


def lacks_footer(file: InputFile) -> bool:
    """Whether the file starts as Parquet does, so far as it goes, but does not end so."""
    with _opened(file) as stream:
        head = stream.read(4)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - 4))
        return _MAGIC.startswith(head) and (size < 12 or stream.read(4) != _MAGIC)


@contextmanager
def _opened(file: InputFile) -> Iterator[pa.NativeFile]:
    file.check_unchanged()
    place = file.location
    try:
        with pa.OSFile(place.path) if place.is_local else place.open() as stream:
            yield stream
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError) as error:
        file.check_unchanged()
        # Arrow reports damage as an OSError without a number; one with a number is the storage's.
        if getattr(error, "errno", None) and not isinstance(error, PermissionError):
            raise
        reason = " ".join(str(error).split())
        raise InputError(f"Cannot read {file} as Parquet: {reason}") from None
