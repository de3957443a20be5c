"""Machine instructions that Numba does not find by itself."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [index])


@intrinsic
def add_lanes(context: Any, out: Any, i: Any, factor: Any, x: Any, j: Any, lanes: Any) -> Any:
    """Do out[i] += factor * x[j] on rows of flat arrays, each as long as the tuple ``lanes``.

    Numba compiles the plain loop, even unrolled, to code that is up to three times slower.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.DoubleType(), len(lanes))

        def row(k: int) -> Any:
            start = builder.mul(arguments[k + 1], ir.IntType(64)(len(lanes)))
            first = _address(context, builder, signature.args[k], arguments[k], start)
            return builder.bitcast(first, vector.as_pointer())

        factors = vector(None)
        for lane in range(len(lanes)):
            factors = builder.insert_element(factors, arguments[2], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(row(3), align=8))
        builder.store(builder.fadd(builder.load(row(0), align=8), product), row(0), align=8)

    return types.none(out, types.uint64, types.float64, x, types.uint64, lanes), generate


@intrinsic
def prefetch(context: Any, array: Any, i: Any) -> Any:
    """Start to bring array[i] into the cache. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _address(context, builder, signature.args[0], *arguments)
        values = [builder.bitcast(place, cgutils.voidptr_t), *map(ir.IntType(32), (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, values)

    return types.none(array, types.uint64), generate
