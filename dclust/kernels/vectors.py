"""A few words for writing LLVM vector code, and the single instructions that Numba lacks.

Numba's automatic vectoriser cannot keep a block of results in registers, so the
innermost loops are written as LLVM IR. The IR is portable: LLVM splits any vector
that is wider than the CPU's.
"""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Value = Any
F32, F64, I32, I64 = ir.FloatType(), ir.DoubleType(), ir.IntType(32), ir.IntType(64)


class Buffer:
    """A row-major array, as generated code sees it."""

    def __init__(self, code: "Code", kind: Any, value: Value) -> None:
        array = code.context.make_array(kind)(code.context, code.ir, value)
        self.data = array.data
        self.shape = cgutils.unpack_tuple(code.ir, array.shape)
        self.element = code.context.get_data_type(kind.dtype)
        self._ir = code.ir

    def at(self, *index: Value) -> Value:
        """The address of an element; indices left out at the end are 0."""
        offset = I64(0)
        for axis, size in enumerate(self.shape):
            offset = self._ir.mul(offset, size)
            if axis < len(index):
                offset = self._ir.add(offset, _integer(index[axis]))
        return self._ir.gep(self.data, [offset])


class Code:
    """The function being generated. `ir` is llvmlite's builder."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.ir = context, builder

    def load(self, address: Value, width: int, offset: Value = 0) -> Value:
        return self.ir.load(self._vector_address(address, width, offset), align=1)

    def store(self, vector: Value, address: Value, offset: Value = 0) -> None:
        self.ir.store(vector, self._vector_address(address, vector.type.count, offset), align=1)

    def splat(self, scalar: Value, width: int) -> Value:
        single = self.ir.insert_element(ir.VectorType(scalar.type, 1)(None), scalar, I32(0))
        return self.shuffle(single, single, [0] * width)

    def broadcast(self, address: Value, width: int, offset: Value = 0) -> Value:
        single = self.load(address, 1, offset)
        return self.shuffle(single, single, [0] * width)

    def shuffle(self, first: Value, second: Value, drawn: Sequence[int]) -> Value:
        return self.ir.shuffle_vector(first, second, ir.VectorType(I32, len(drawn))(list(drawn)))

    def join(self, parts: Sequence[Value]) -> Value:
        """One vector out of a power of two of them."""
        if len(parts) == 1:
            return parts[0]
        half = len(parts) // 2
        low, high = self.join(parts[:half]), self.join(parts[half:])
        return self.shuffle(low, high, range(2 * low.type.count))

    def convert(self, vector: Value, element: Any) -> Value:
        """The same numbers as float32 or float64."""
        if vector.type.element == element:
            return vector
        change = self.ir.fpext if element == F64 else self.ir.fptrunc
        return change(vector, ir.VectorType(element, vector.type.count))

    def call(self, name: str, *vectors: Value) -> Value:
        """An LLVM intrinsic whose arguments and result are all of one vector type."""
        kind = vectors[0].type
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        return self.intrinsic(full_name, kind, *vectors)

    def intrinsic(self, name: str, result: Any, *arguments: Value) -> Value:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = cgutils.get_or_insert_function(self.ir.module, signature, name)
        return self.ir.call(function, arguments)

    def least(self, first: Value, second: Value) -> Value:
        """Lane by lane. Where either is NaN, the second."""
        return self.ir.select(self.ir.fcmp_ordered("<", first, second), first, second)

    def greatest_integer(self, first: Value, second: Value) -> Value:
        return self.ir.select(self.ir.icmp_signed(">", first, second), first, second)

    def folded(self, vector: Value, combine: Callable[[Value, Value], Value]) -> Value:
        """One number from all lanes: the two halves are combined, again and again."""
        while (half := vector.type.count // 2) > 0:
            low, high = range(half), range(half, 2 * half)
            vector = combine(self.shuffle(vector, vector, low), self.shuffle(vector, vector, high))
        return self.ir.extract_element(vector, I32(0))

    def variable(self, initial: Value) -> Value:
        return cgutils.alloca_once_value(self.ir, initial)

    @contextmanager
    def loop(self, start: Value, stop: Value, step: int = 1) -> Iterator[Value]:
        bounds = (_integer(start), _integer(stop), I64(step))
        with cgutils.for_range_slice(self.ir, *bounds) as (index, _):
            yield index

    def strips(self, count: Value, widths: Sequence[int]) -> Iterator[tuple[Value, int]]:
        """Cover 0..count with one loop for each width, widest first. Yields (index, width)."""
        start = I64(0)
        for width in widths:
            stop = self.ir.and_(count, I64(-width))
            with self.loop(start, stop, width) as index:
                yield index, width
            start = stop

    def _vector_address(self, address: Value, width: int, offset: Value) -> Value:
        kind = ir.VectorType(address.type.pointee, width)
        return self.ir.bitcast(self.ir.gep(address, [_integer(offset)]), kind.as_pointer())


def _integer(value: Value) -> Value:
    return I64(value) if isinstance(value, int) else value


def generated(result: Any = types.void) -> Callable[[Callable[..., Value]], Any]:
    """Turn `emit(code, *arguments)` into a function that kernels call with `arguments`.

    Arrays reach `emit` as Buffers, integers as int64 and floats as they are.
    """

    def decorate(emit: Callable[..., Value]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Value:
            code = Code(context, builder)
            arguments = [
                Buffer(code, kind, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            value = emit(code, *arguments)
            return context.get_dummy_value() if value is None else value

        def typer(_: Any, *kinds: Any) -> Any:
            widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in kinds]
            return result(*widened), generate

        typer.__name__ = emit.__name__
        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        return intrinsic(typer)

    return decorate


@generated(types.float64)
def fused_multiply_add(code: Code, a: Value, b: Value, c: Value) -> Value:
    """a * b + c with one rounding, on every CPU."""
    return code.ir.fma(a, b, c)


@generated(types.int64)
def float_bits(code: Code, value: Value) -> Value:
    return code.ir.bitcast(value, I64)


@generated(types.float64)
def float_of_bits(code: Code, bits: Value) -> Value:
    return code.ir.bitcast(bits, F64)


@generated(types.int64)
def lowest_bit(code: Code, bits: Value) -> Value:
    """Its position. Some bit must be set."""
    return code.ir.cttz(bits, ir.IntType(1)(1))


@generated(types.int64)
def count_bits(code: Code, bits: Value) -> Value:
    return code.ir.ctpop(bits)


def _prefetch_at(code: Code, address: Value) -> None:
    byte = code.ir.bitcast(address, ir.IntType(8).as_pointer())
    read_data_into_all_levels = [I32(0), I32(3), I32(1)]
    code.intrinsic("llvm.prefetch.p0", ir.VoidType(), byte, *read_data_into_all_levels)


@generated()
def prefetch_value(code: Code, values: Buffer, offset: Value) -> None:
    """Start loading the value at this offset from the first. It need not be inside the array."""
    _prefetch_at(code, code.ir.gep(values.data, [offset]))


def _prefetch(code: Code, rows: Buffer, picked: Sequence[Value]) -> None:
    b = code.ir
    line, last = 16 if rows.element == F32 else 8, b.sub(rows.shape[1], I64(1))
    # One step more than the row's length, as it may start anywhere in a cache line.
    with code.loop(0, b.add(last, I64(line - 3)), line) as step:
        column = b.select(b.icmp_signed("<", step, last), step, last)
        for row in picked:
            _prefetch_at(code, rows.at(row, column))


@generated()
def prefetch_row(code: Code, rows: Buffer, row: Value) -> None:
    """Start loading a row into the cache."""
    _prefetch(code, rows, [row])


@generated()
def prefetch_eight(code: Code, rows: Buffer, drawn: Buffer, first: Value) -> None:
    """Start loading rows[drawn[first:first + 8]] into the cache."""
    b = code.ir
    _prefetch(code, rows, [b.zext(b.load(drawn.at(b.add(first, I64(i)))), I64) for i in range(8)])
