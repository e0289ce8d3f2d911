"""Eight float64 numbers handled as one value, and the matrix products built on that.

numba's own vectoriser only pays off on long loops, and ours are 10 to 60 long. LLVM lowers these
vectors to whatever the processor has, so nothing here is tied to an instruction set.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

kernel = njit(cache=True, nogil=True, fastmath={"reassoc", "contract", "nsz"}, error_model="numpy")

WIDTH = 8
Lanes = Any
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _LanesType(types.Type):
    pass


_lanes = _LanesType("sparseface.lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, args[0])
    index = [context.cast(builder, args[k], signature.args[k], types.intp) for k in (1, 2)]
    return builder.bitcast(cgutils.get_item_pointer(context, builder, kind, array, index), _VECTOR.as_pointer())


def _call(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64")
    return builder.call(function, args, fastmath=("reassoc",))


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """``matrix[row, column : column + 8]``."""
    return _lanes(matrix, row, column), lambda c, b, s, a: b.load(_address(c, b, s, a), align=8)


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, signature, args), align=8)

    return types.void(matrix, row, column, value), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return _lanes(types.float64), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    zero = ir.DoubleType()(0)
    return types.float64(value), lambda c, b, s, a: _call(b, "vector.reduce.fadd", zero.type, zero, *a)


@intrinsic
def sqrt(_: Any, value: Any) -> Any:
    return _lanes(value), lambda c, b, s, a: _call(b, "sqrt", _VECTOR, *a)


@intrinsic
def maximum(_: Any, left: Any, right: Any) -> Any:
    return _lanes(left, right), lambda c, b, s, a: _call(b, "maxnum", _VECTOR, *a)


def _define(function: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _lanes(left, right), lambda c, b, s, a: getattr(b, instruction)(*a, flags=("contract",))

    overload(function)(lambda x, y: (lambda x, y: apply(x, y)) if x == y == _lanes else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


@kernel
def zeros(rows: int, columns: int) -> np.ndarray:
    """A matrix that starts on a cache line, its rows padded to a multiple of 4 and its columns of 8."""
    rows, columns = (rows + 3) // 4 * 4, (columns + WIDTH - 1) // WIDTH * WIDTH
    raw = np.zeros(rows * columns + WIDTH)
    skip = -(np.int64(raw.ctypes.data) // 8) % WIDTH
    return raw[skip : skip + rows * columns].reshape(rows, columns)


@kernel
def dot(X: np.ndarray, i: int, Y: np.ndarray, j: int, length: int) -> Lanes:
    """Lane by lane, the product of row ``i`` of ``X`` and row ``j`` of ``Y``."""
    result = splat(0.0)
    for t in range(0, length, WIDTH):
        result = result + load(X, i, t) * load(Y, j, t)
    return result


@kernel
def add_row(X: np.ndarray, i: int, factor: Lanes, Y: np.ndarray, j: int, length: int) -> None:
    """``X[i] += factor * Y[j]``."""
    for t in range(0, length, WIDTH):
        store(X, i, t, load(X, i, t) + factor * load(Y, j, t))


@kernel
def load4(X: np.ndarray, i: int, t: int) -> Any:
    return load(X, i, t), load(X, i + 1, t), load(X, i + 2, t), load(X, i + 3, t)


@kernel
def store4(X: np.ndarray, i: int, t: int, four: Any) -> None:
    store(X, i, t, four[0])
    store(X, i + 1, t, four[1])
    store(X, i + 2, t, four[2])
    store(X, i + 3, t, four[3])


@kernel
def add4(four: Any, factor: Lanes, more: Any) -> Any:
    a, b, c, d = four
    return a + factor * more[0], b + factor * more[1], c + factor * more[2], d + factor * more[3]


@kernel
def add_gram(out: np.ndarray, X: np.ndarray, rows: int, length: int) -> None:
    """Add ``dot(X, i, X, j)`` to entry (i, j) of ``out`` for j <= i, in 4x4 blocks held in registers."""
    for i in range(0, rows, 4):
        for j in range(0, i + 1, 4):
            at = WIDTH * j
            a, b = load4(out, i, at), load4(out, i, at + WIDTH)
            c, d = load4(out, i, at + 2 * WIDTH), load4(out, i, at + 3 * WIDTH)
            for t in range(0, length, WIDTH):
                left, right = load4(X, i, t), load4(X, j, t)
                a, b = add4(a, right[0], left), add4(b, right[1], left)
                c, d = add4(c, right[2], left), add4(d, right[3], left)
            store4(out, i, at, a)
            store4(out, i, at + WIDTH, b)
            store4(out, i, at + 2 * WIDTH, c)
            store4(out, i, at + 3 * WIDTH, d)
