"""Rows that hold only their values other than 0, and that stand in for an array of rows.

They take what k-means and its relatives do to rows and to centres: picking, stacking, replacing,
adding and scaling. Each gives the very numbers that dense rows would. Nothing makes them dense by
accident: NumPy gets a TypeError.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from dclust.kernels.buffers import Array, frozen
from dclust.kernels.compiler import kernel
from dclust.kernels.sparse_index import Entries, SparseIndex
from dclust.limits import MOST_COLUMNS


class SparseRows:
    """Row r has `values[starts[r]:starts[r + 1]]`, in the rising `columns` beside them.

    A row whose first column is NaN stands for a row of NaN, such as the mean of no rows.
    """

    ndim = 2
    __array_ufunc__ = None  # so that an array times these rows comes to `__rmul__`

    def __init__(self, starts: Array, columns: Array, values: Array, width: int) -> None:
        self.starts = frozen(starts, np.int64)
        self.columns = frozen(columns, np.int32)
        self.values = frozen(values)
        self.width = int(width)

    @classmethod
    def of(cls, rows: Any) -> "SparseRows":
        """From an array, unless they are sparse already."""
        if isinstance(rows, SparseRows):
            return rows
        owners, columns = np.nonzero(rows)
        return cls.of_cells(owners, columns, rows[owners, columns], rows.shape)

    @classmethod
    def of_cells(
        cls, owners: Array, columns: Array, values: Array, shape: tuple[int, ...]
    ) -> "SparseRows":
        """From each value's row and column, which must be in that order."""
        starts = np.searchsorted(owners, np.arange(shape[0] + 1))
        return cls(starts, columns, values, shape[1]).without_zeros()

    @classmethod
    def stacked(cls, parts: Sequence[Any]) -> "SparseRows":
        parts = [cls.of(part) for part in parts]
        starts = np.cumsum(np.concatenate([[0], *(part.lengths for part in parts)]))
        columns = np.concatenate([part.columns for part in parts])
        return cls(starts, columns, np.concatenate([part.values for part in parts]), parts[0].width)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.width

    @property
    def size(self) -> int:
        """The values that are held, as in SciPy."""
        return len(self.values)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return self.starts.nbytes + self.columns.nbytes + self.values.nbytes

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @property
    def owners(self) -> Array:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def entries(self) -> Entries:
        return Entries(self.starts, self.columns, self.values)

    @cached_property
    def index(self) -> SparseIndex:
        """For measuring other rows against these. Each process makes its own."""
        return SparseIndex.of(self.astype(np.float64).entries, self.width)

    def state(self) -> dict[str, Any]:
        """The arguments that make these rows again."""
        return {**self.entries._asdict(), "width": self.width}

    def is_sound(self) -> bool:
        """Whether rows from outside are as this class says. Kernels check no bounds."""
        starts, columns = self.starts, self.columns
        if not (starts.ndim == columns.ndim == 1 and columns.shape == self.values.shape):
            return False
        if not len(starts) or starts[0] or starts[-1] != len(columns) or (self.lengths < 0).any():
            return False
        are_inside = ((columns >= 0) & (columns < self.width)).all()
        return bool(are_inside and (np.diff(self.owners * self.width + columns) > 0).all())

    def dense(self, columns: Array | None = None) -> Array:
        """As an array: of all columns, or of some rising ones."""
        if columns is None:
            out = np.zeros(self.shape, self.dtype)
            out[self.owners, self.columns] = self.values
            return out
        out = np.zeros((len(self), len(columns)), self.dtype)
        wanted = np.isin(self.columns, columns)
        places = np.searchsorted(columns, self.columns[wanted])
        out[self.owners[wanted], places] = self.values[wanted]
        return out

    def with_values(self, values: Array) -> "SparseRows":
        return SparseRows(self.starts, self.columns, values, self.width).without_zeros()

    def without_zeros(self) -> "SparseRows":
        if self.values.all():
            return self
        kept = np.flatnonzero(self.values)
        starts = np.searchsorted(kept, self.starts)
        return SparseRows(starts, self.columns[kept], self.values[kept], self.width)

    def with_nan_rows(self, mask: Array) -> "SparseRows":
        if not mask.any():
            return self
        return _where(mask[:, None], SparseRows(np.arange(2), np.zeros(1), _NAN, self.width), self)

    def copy(self) -> "SparseRows":
        """The arrays are shared, since nothing writes to them."""
        return SparseRows(self.starts, self.columns, self.values, self.width)

    def astype(self, dtype: DTypeLike, copy: bool = True) -> "SparseRows":
        return self.copy() if self.dtype == dtype else self.with_values(self.values.astype(dtype))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __iter__(self) -> Iterator["SparseRows"]:
        return (self[row] for row in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """Some rows, where a single one is still rows by columns; or `[:, 0]`, as an array."""
        if isinstance(key, tuple):
            if key != (slice(None), 0):
                raise TypeError("Of sparse rows, only the first column can be taken.")
            filled = np.flatnonzero(self.lengths)
            filled = filled[self.columns[self.starts[filled]] == 0]
            first_column = np.zeros(len(self), self.dtype)
            first_column[filled] = self.values[self.starts[filled]]
            return first_column
        if isinstance(key, slice) and key.step is None:
            first, stop, _ = key.indices(len(self))
            starts = self.starts[first : max(first, stop) + 1]
            held = slice(starts[0], starts[-1])
            return SparseRows(starts - starts[0], self.columns[held], self.values[held], self.width)
        chosen = np.atleast_1d(np.arange(len(self))[key])
        starts = np.concatenate([[0], np.cumsum(self.starts[chosen + 1] - self.starts[chosen])])
        out = Entries(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], self.dtype))
        _gather(self.entries, frozen(chosen), out)
        return SparseRows(*out, self.width)

    def __setitem__(self, key: Any, rows: Any) -> None:
        """Replace whole rows."""
        sources = np.arange(len(self))
        sources[key] = len(self) + np.arange(len(rows))
        replaced = SparseRows.stacked([self, rows])[sources]
        self.__dict__ = vars(replaced.astype(self.dtype))

    def __add__(self, other: Any) -> "SparseRows":
        other = SparseRows.of(other)
        if other.shape != self.shape:
            raise ValueError(f"Cannot add rows of the shapes {self.shape} and {other.shape}.")
        room = self.size + other.size
        total = Entries(np.zeros(len(self) + 1, np.int64), np.empty(room, np.int32), np.empty(room))
        _add(self.astype(np.float64).entries, other.astype(np.float64).entries, total)
        held = slice(total.starts[-1])
        return SparseRows(total.starts, total.columns[held], total.values[held], self.width)

    def __sub__(self, other: Any) -> "SparseRows":
        return self + -1 * other

    def __mul__(self, factors: Any) -> "SparseRows":
        """By a number, or by a column with one for each row."""
        if np.ndim(factors):
            factors = np.repeat(np.reshape(factors, len(self)), self.lengths)
        return self.with_values(self.values * factors)

    __rmul__ = __mul__

    def __reduce__(self) -> tuple[Any, ...]:
        return SparseRows, tuple(self.state().values())

    def __array__(self, *_: Any, **__: Any) -> Array:
        raise TypeError("This step does not take sparse rows.")

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        own = _FUNCTIONS.get(function)
        return own(*arguments, **keywords) if own else NotImplemented


def is_sparse(*rows: Any) -> bool:
    """Whether any of them is."""
    return any(isinstance(each, SparseRows) for each in rows)


def are_best_sparse(nonzeros: int, rows: int, columns: int) -> bool:
    """Whether such rows are too wide to be dense, or quicker to work on as sparse ones."""
    return columns > MOST_COLUMNS or 16 * nonzeros < rows * columns


def stored_like(rows: Array, are_sparse: bool) -> Any:
    """The rows, made sparse or dense if they are not."""
    if are_sparse:
        return SparseRows.of(rows)
    return rows.dense() if isinstance(rows, SparseRows) else rows


def heaviest(rows: Any, most: Array | int) -> Any:
    """Each sparse row with only its `most` largest values: the nearest row that is so short.

    Ties go to the lowest columns. Dense rows stay as they are.
    """
    if not isinstance(rows, SparseRows) or (rows.lengths <= most).all():
        return rows
    most = np.broadcast_to(most, len(rows))
    values = rows.values.copy()
    for row in np.flatnonzero(rows.lengths > most):
        own = values[rows.starts[row] : rows.starts[row + 1]]
        sizes = np.abs(own)
        least = np.partition(sizes, -most[row])[-most[row]]
        room = most[row] - np.count_nonzero(sizes > least)
        own[sizes < least] = 0
        own[np.flatnonzero(sizes == least)[room:]] = 0
    return rows.with_values(values)


def row_keys(rows: Array) -> list[bytes]:
    """One for each row, which only an equal row shares."""
    if not isinstance(rows, SparseRows):
        return [row.tobytes() for row in rows]
    runs = [slice(*ends) for ends in pairwise(rows.starts.tolist())]
    return [rows.columns[run].tobytes() + rows.values[run].tobytes() for run in runs]


@kernel
def _gather(rows: Entries, chosen: Array, out: Entries) -> None:
    for row in range(len(chosen)):
        source, target = np.uint64(rows.starts[chosen[row]]), np.uint64(out.starts[row])
        for at in range(np.uint64(out.starts[row + 1] - out.starts[row])):
            out.columns[target + at] = rows.columns[source + at]
            out.values[target + at] = rows.values[source + at]


@kernel
def _add(first: Entries, second: Entries, out: Entries) -> None:
    count = 0
    for row in range(len(out.starts) - 1):
        a, b = first.starts[row], second.starts[row]
        a_end, b_end = first.starts[row + 1], second.starts[row + 1]
        while a < a_end or b < b_end:
            left = first.columns[a] if a < a_end else 2**31
            right = second.columns[b] if b < b_end else 2**31
            value = first.values[a] if left <= right else 0.0
            value += second.values[b] if right <= left else 0.0
            out.columns[count], out.values[count] = min(left, right), value
            count += value != 0
            a += left <= right
            b += right <= left
        out.starts[row + 1] = count


def _where(mask: Array, first: Any, second: Any) -> SparseRows:
    """`mask` is a column. `first` may be a single row."""
    each = np.arange(len(mask))
    sources = np.where(mask.reshape(len(mask)), each % len(first), len(first) + each)
    chosen: SparseRows = SparseRows.stacked([first, second])[sources]
    return chosen


def _delete(rows: SparseRows, dropped: Any, axis: int) -> Any:
    assert axis == 0
    return rows[np.delete(np.arange(len(rows)), dropped)]


def _are_equal(first: Any, second: Any) -> bool:
    if first is None or second is None or np.shape(first) != np.shape(second):
        return False
    pairs = zip(SparseRows.of(first).entries, SparseRows.of(second).entries, strict=True)
    return all(np.array_equal(*pair) for pair in pairs)


_NAN = np.full(1, np.nan, np.float32)
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    np.array_equal: _are_equal,
    np.concatenate: SparseRows.stacked,
    np.delete: _delete,
    np.nan_to_num: lambda rows: rows.with_values(np.nan_to_num(rows.values)),
    np.shape: lambda rows: rows.shape,
    np.take: lambda rows, chosen, axis: rows[chosen],
    np.vstack: SparseRows.stacked,
    np.where: _where,
}
