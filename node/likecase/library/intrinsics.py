"""What the kernels need and numba lacks, in LLVM's own instructions. These compile for any processor."""

from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

Scalar: TypeAlias = Any
"""A number in compiled code, whose width numba infers."""

LANES = 64
"""How many numbers `lane_products` takes at once."""

_INT32 = ir.IntType(32)
_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic
"""A caller passes no `typing`, which the annotations of numba do not say."""


@_intrinsic
def pointer_to(typing: Any, address: Any) -> Any:
    """An address as a pointer that `numba.carray` takes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(address), generate


@_intrinsic
def prefetch(typing: Any, array: Any, place: Any) -> Any:
    """Start loading an item of a contiguous array into the cache. The place may lie beyond the array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        item = builder.bitcast(_item(context, builder, array, *arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        for_reading, every_level, of_data = _INT32(0), _INT32(3), _INT32(1)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [item, for_reading, every_level, of_data])

    return types.void(array, types.intp), generate


@_intrinsic
def lane_products(typing: Any, left: Any, left_place: Any, right: Any, right_place: Any) -> Any:
    """The dot product of `LANES` signed integers of each of two contiguous arrays, from these places on."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        wide = ir.VectorType(_INT32, LANES)

        def loaded(kind: Any, array: Any, place: Any) -> Any:
            lanes = ir.VectorType(ir.IntType(kind.dtype.bitwidth), LANES)
            first = builder.bitcast(_item(context, builder, kind, array, place), lanes.as_pointer())
            return builder.sext(builder.load(first, align=1), wide)

        products = builder.mul(loaded(left, *arguments[:2]), loaded(right, *arguments[2:]))
        name = f"llvm.vector.reduce.add.v{LANES}i32"
        total = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INT32, [wide]), name)
        return builder.call(total, [products])

    return types.int32(left, types.intp, right, types.intp), generate


def _item(context: Any, builder: Any, kind: Any, array: Any, place: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [place])
