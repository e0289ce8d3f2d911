"""A window of an int8 map as one value in registers, and the exact product of two.

Spelled as vectors because LLVM then uses the processor's integer dot product, and for a loop it does not.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

ROW_BYTES = 32  # of a tile, at either scale
_ROW, _SHORT, _WIDE = (ir.VectorType(ir.IntType(bits), ROW_BYTES) for bits in (8, 16, 32))
_HALF = ir.VectorType(ir.IntType(32), ROW_BYTES // 2)


class _Window(types.Type):
    def __init__(self, rows: int) -> None:
        super().__init__(f"window of {rows} rows")
        self.rows = rows


register_model(_Window)(lambda manager, kind: models.PrimitiveModel(manager, kind, ir.ArrayType(_SHORT, kind.rows)))


@intrinsic(prefer_literal=True)
def window(_: Any, maps: Any, at: Any, rows: Any) -> Any:
    """32 bytes from each of ``rows`` rows of a stack of maps, from ``at`` = (map, row, column)."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, parts = context.make_array(maps)(context, builder, args[0]), []
        which, top, left = cgutils.unpack_tuple(builder, args[1])
        for row in range(rows.literal_value):
            index = [which, builder.add(top, top.type(row)), left, top.type(0)]
            pointer = cgutils.get_item_pointer(context, builder, maps, array, index)
            parts.append(builder.sext(builder.load(builder.bitcast(pointer, _ROW.as_pointer()), align=1), _SHORT))
        return cgutils.pack_array(builder, parts)

    if isinstance(rows, types.IntegerLiteral):
        return _Window(rows.literal_value)(maps, types.UniTuple(types.intp, 3), rows), emit
    return None


@intrinsic
def product(_: Any, first: Any, second: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        sums = _HALF(None)
        for row in range(first.rows):
            both = builder.mul(*(builder.sext(builder.extract_value(arg, row), _WIDE) for arg in args))
            even, odd = (builder.shuffle_vector(both, both, _HALF(list(range(k, ROW_BYTES, 2)))) for k in (0, 1))
            sums = builder.add(sums, builder.add(even, odd))
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(_HALF.element, [_HALF]), "llvm.vector.reduce.add.v16i32"
        )
        return builder.sitofp(builder.call(add, [sums]), ir.FloatType())

    return types.float32(first, second), emit


@intrinsic
def ones(_: Any, word: Any) -> Any:
    """How many bits of a 64-bit word are set."""
    return types.int64(word), lambda context, builder, signature, args: builder.ctpop(*args)
