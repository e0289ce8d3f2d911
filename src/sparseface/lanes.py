"""A cache line of numbers (8 in float64, 16 in float32 or int32) handled as one value, and rows of such lines.

numba's own vectoriser only pays off on long loops, and ours are 10 to 60 long. LLVM lowers these
vectors to whatever the processor has, so nothing here is tied to an instruction set.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_jitable, register_model

_OPTIONS: dict[str, Any] = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz"}, "error_model": "numpy"}
# For what only kernels call: it compiles sooner without a wrapper for Python, and its callers' caches hold its code.
allocating = register_jitable(**_OPTIONS)
# Counting references to arguments took up to half of the time, and is needless where nothing is allocated.
inner = register_jitable(_nrt=False, **_OPTIONS)
inlined = register_jitable(_nrt=False, forceinline=True, **_OPTIONS)

WIDTH = 8  # in float64
Lanes = Any
_ELEMENTS = {types.float64: ir.DoubleType(), types.float32: ir.FloatType(), types.int32: ir.IntType(32)}


def kernel(function: Any) -> Any:
    """Compile a function that Python calls, and keep its code on disk if any of numba's folders is writable."""
    try:
        return njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    except RuntimeError:
        return njit(no_cfunc_wrapper=True, **_OPTIONS)(function)


class _LanesType(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"lanes of {number}")
        self.number, self.count = number, 512 // number.bitwidth


def _vector(kind: _LanesType) -> Any:
    return ir.VectorType(_ELEMENTS[kind.number], kind.count)


register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _vector(kind)))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = [context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2)]
    pointer = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(pointer, _vector(_LanesType(kind.dtype)).as_pointer())


def _call(builder: Any, name: str, kind: _LanesType, *args: Any) -> Any:
    """An LLVM function whose result has the type of its first argument."""
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    name = f"llvm.{name}.v{kind.count}f{kind.number.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args, fastmath=("reassoc",))


@intrinsic
def width(_: Any, matrix: Any) -> Any:
    return types.intp(matrix), lambda c, b, s, a: c.get_constant(types.intp, _LanesType(matrix.dtype).count)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """``matrix[row, column : column + width(matrix)]``."""
    return _LanesType(matrix.dtype)(matrix, row, column), lambda c, b, s, a: b.load(_address(c, b, s, a), align=4)


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=4)

    return types.void(matrix, row, column, value), emit


@intrinsic(prefer_literal=True)
def registers(_: Any, count: Any, like: Any) -> Any:
    """A constant ``count`` of lines of 4-byte numbers ``like`` a matrix's. Loops over them unroll, without memory."""
    kind = types.Array(like.dtype, 2, "C")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        line, matrix = _LanesType(like.dtype), context.make_array(kind)(context, builder)
        room = cgutils.alloca_once(builder, ir.ArrayType(_vector(line), count.literal_value))
        data, shape = builder.bitcast(room, _ELEMENTS[like.dtype].as_pointer()), [count.literal_value, line.count]
        shape, strides = ([context.get_constant(types.intp, n) for n in part] for part in (shape, [64, 4]))
        context.populate_array(matrix, data=data, shape=shape, strides=strides, itemsize=4, meminfo=None)
        return matrix._getvalue()

    return kind(count, like), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    kind = _LanesType(number)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_vector(kind)(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))

    return kind(number), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    zero = _vector(value).element(-0.0)
    return value.number(value), lambda c, b, s, a: _call(b, "vector.reduce.fadd", value, zero, *a)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return value(value), lambda c, b, s, a: _call(b, "sqrt", value, *a)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return left(left, right), lambda c, b, s, a: _call(b, "maxnum", left, *a)


@intrinsic
def multiply_add(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """``sums + left * right``. An int32 factor is two int16, whose products are both added: ``pmaddwd`` on x86."""

    def floats(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, "fmuladd", sums, args[1], args[2], args[0])

    def pairs(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow, wide = (ir.VectorType(ir.IntType(bits), 2 * sums.count) for bits in (16, 32))
        products = builder.mul(*(builder.sext(builder.bitcast(factor, narrow), wide) for factor in args[1:]))
        halves = (_vector(sums)(list(range(first, wide.count, 2))) for first in (0, 1))
        return builder.add(args[0], builder.add(*(builder.shuffle_vector(products, products, h) for h in halves)))

    return sums(sums, left, right), pairs if sums.number == types.int32 else floats


@intrinsic
def to_float32(_: Any, value: Any) -> Any:
    kind = _LanesType(types.float32)
    return kind(value), lambda c, b, s, a: a[0] if value == kind else b.sitofp(a[0], _vector(kind))


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return left(left, right), lambda c, b, s, a: getattr(b, instruction)(*a, flags=("contract",))

    overload(function)(lambda x, y: (lambda x, y: apply(x, y)) if isinstance(x, _LanesType) and x == y else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@kernel
def empty(rows: int, columns: int, number: Any) -> np.ndarray:
    """A matrix whose rows start on cache lines, with their count padded to a multiple of 4."""
    size = np.finfo(number).bits // 8
    line = 64 // size
    rows, columns = (rows + 3) // 4 * 4, (columns + line - 1) // line * line
    raw = np.empty(rows * columns + line, number)
    skip = -(np.int64(raw.ctypes.data) // size) % line
    return raw[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def zeros(rows: int, columns: int) -> np.ndarray:
    matrix = empty(rows, columns, np.float64)
    matrix.fill(0)
    return matrix


@inlined
def dot(X: np.ndarray, i: int, Y: np.ndarray, j: int, length: int) -> Lanes:
    """Lane by lane, the product of row ``i`` of ``X`` and row ``j`` of ``Y``."""
    result = splat(X.dtype.type(0))
    for t in range(0, length, width(X)):
        result = result + load(X, i, t) * load(Y, j, t)
    return result


@inlined
def set_row(X: np.ndarray, i: int, factor: Lanes, Y: np.ndarray, j: int, length: int) -> None:
    """``X[i] = factor * Y[j]``."""
    for t in range(0, length, width(X)):
        store(X, i, t, factor * load(Y, j, t))


@inlined
def add_row(X: np.ndarray, i: int, factor: Lanes, Y: np.ndarray, j: int, length: int) -> None:
    """``X[i] += factor * Y[j]``."""
    for t in range(0, length, width(X)):
        store(X, i, t, load(X, i, t) + factor * load(Y, j, t))


@inlined
def load4(X: np.ndarray, i: int, t: int) -> Any:
    return load(X, i, t), load(X, i + 1, t), load(X, i + 2, t), load(X, i + 3, t)


@inlined
def store4(X: np.ndarray, i: int, t: int, four: Any) -> None:
    store(X, i, t, four[0])
    store(X, i + 1, t, four[1])
    store(X, i + 2, t, four[2])
    store(X, i + 3, t, four[3])


@inlined
def add4(four: Any, factor: Lanes, more: Any) -> Any:
    a, b, c, d = four
    return a + factor * more[0], b + factor * more[1], c + factor * more[2], d + factor * more[3]
