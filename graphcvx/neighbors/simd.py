"""Steps of the scan, written as vector instructions, which Numba would not find by itself."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from ..arrays import Array

#: The block of products that stays in registers.
ROWS, COLUMNS = 8, 32

#: Embedded points are padded to a multiple of this.
LANES = 16

_FUSED: Any = {"flags": ["contract"]}
_INT = ir.IntType(32)
_INTS, _FLOATS = ir.VectorType(_INT, LANES), ir.VectorType(ir.FloatType(), LANES)


@cache
def has_byte_products() -> bool:
    """Tell whether the compiled code may multiply bytes, which is four times as fast as float32."""
    return "+avx512vnni" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def aligned_zeros(rows: int, columns: int) -> Array:
    """Return zeros that start on a cache line, as a vector that straddles two loads slowly."""
    room = np.zeros(rows * columns + LANES, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: rows * columns].reshape(rows, columns)


class _Arrays:
    """Reads and writes runs of entries in C-contiguous arrays, by flat position."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.builder = builder
        self.values = [
            context.make_array(kind)(context, builder, value)
            if isinstance(kind, types.Array)
            else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]

    def pointer(self, array: Any, row: Any, column: Any, kind: Any) -> Any:
        build = self.builder
        row, column = (ir.IntType(64)(x) if isinstance(x, int) else x for x in (row, column))
        position = build.add(build.mul(row, self.width(array)), column)
        return build.bitcast(build.gep(array.data, [position]), kind.as_pointer())

    def width(self, array: Any) -> Any:
        return cgutils.unpack_tuple(self.builder, array.shape)[-1]

    def load(self, array: Any, row: Any, column: Any, kind: Any) -> Any:
        return self.builder.load(self.pointer(array, row, column, kind), align=4)

    def repeat(self, array: Any, row: Any, column: Any, kind: Any) -> Any:
        """Load one entry into every lane."""
        entry = self.load(array, row, column, kind.element)
        first = self.builder.insert_element(kind(ir.Undefined), entry, _INT(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(_INT, kind.count)(None))

    def plus(self, position: Any, offset: int) -> Any:
        return self.builder.add(position, position.type(offset))


@intrinsic
def byte_products(typing: Any, codes: Any, rows: Any, panel: Any, tile: Any, column: Any) -> Any:
    """Fill ``tile[:ROWS, column:][:COLUMNS]`` with products of ``codes[rows]`` and a panel.

    Each int32 holds four bytes: signed in ``codes``, whose last column is where the sums start, and
    unsigned in ``panel``, which has one column per point.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> None:
        arrays = _Arrays(context, build, signature, arguments)
        codes, rows, panel, tile, column = arrays.values
        kind = ir.FunctionType(_INTS, [_INTS] * 3)
        dot = cgutils.get_or_insert_function(build.module, kind, "llvm.x86.avx512.vpdpbusd.512")
        points = [arrays.load(rows, 0, row, ir.IntType(64)) for row in range(ROWS)]
        depth, sums = arrays.plus(arrays.width(codes), -1), {}
        for row, point in enumerate(points):
            for lane in range(0, COLUMNS, LANES):
                start = arrays.repeat(codes, point, depth, _INTS)
                sums[row, lane] = cgutils.alloca_once_value(build, start)
        with cgutils.for_range(build, depth) as loop:
            for (row, lane), total in sums.items():
                unsigned = arrays.load(panel, loop.index, lane, _INTS)
                operands = [
                    build.load(total),
                    unsigned,
                    arrays.repeat(codes, points[row], loop.index, _INTS),
                ]
                build.store(build.call(dot, operands), total)
        for (row, lane), total in sums.items():
            place = arrays.pointer(tile, row, arrays.plus(column, lane), _FLOATS)
            build.store(build.sitofp(build.load(total), _FLOATS), place, align=4)

    return types.void(codes, rows, panel, tile, types.int64), generate


@intrinsic
def near_columns(
    typing: Any, tile: Any, line: Any, mine: Any, row: Any, theirs: Any, column: Any
) -> Any:
    """Flag by bits which of ``COLUMNS`` pairs, from ``tile[line, column]`` on, are within limits.

    ``mine[:, row]`` and ``theirs[:, column]`` hold each end's ball, left, right, square and step.
    """

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        arrays, floats = (
            _Arrays(context, build, signature, arguments),
            ir.VectorType(ir.FloatType(), COLUMNS),
        )
        tile, line, mine, row, theirs, column = arrays.values
        ball, left, right, square, step = (arrays.repeat(mine, k, row, floats) for k in range(5))
        other = [arrays.load(theirs, k, column, floats) for k in range(5)]
        product = build.fmul(
            build.fmul(step, other[4]), arrays.load(tile, line, column, floats), **_FUSED
        )
        bound = build.fsub(build.fadd(square, other[3]), product, **_FUSED)
        limit = build.fadd(
            build.fmul(left, other[2], **_FUSED), build.fmul(right, other[1]), **_FUSED
        )
        for more in (ball, other[0]):
            limit = build.select(build.fcmp_ordered(">", limit, more), limit, more)
        flags = build.bitcast(build.fcmp_ordered("<=", bound, limit), ir.IntType(COLUMNS))
        return build.zext(flags, ir.IntType(64))

    return types.int64(tile, types.int64, mine, types.int64, theirs, types.int64), generate


@intrinsic
def offset_product(typing: Any, points: Any, i: Any, origins: Any, j: Any, axis: Any) -> Any:
    """Return ``(points[i] - origins[j]) @ axis``, or its own square if ``axis`` is None."""

    def generate(context: Any, build: Any, signature: Any, arguments: Any) -> Any:
        arrays = _Arrays(context, build, signature, arguments)
        points, i, origins, j, axis = arrays.values
        total, width = cgutils.alloca_once_value(build, _FLOATS(None)), arrays.width(points)
        with cgutils.for_range_slice(build, width.type(0), width, width.type(LANES)) as (column, _):
            offset = build.fsub(
                arrays.load(points, i, column, _FLOATS), arrays.load(origins, j, column, _FLOATS)
            )
            other = (
                offset
                if signature.args[-1] == types.none
                else arrays.load(axis, 0, column, _FLOATS)
            )
            build.store(
                build.fadd(build.load(total), build.fmul(offset, other, **_FUSED), **_FUSED), total
            )
        sums = build.load(total)
        for half in (8, 4, 2, 1):
            sums = build.fadd(
                sums, build.shuffle_vector(sums, sums, _INTS([k ^ half for k in range(LANES)]))
            )
        return build.extract_element(sums, _INT(0))

    return types.float32(points, types.int64, origins, types.int64, axis), generate
