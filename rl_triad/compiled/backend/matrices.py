"""The compiled side of the single-precision matrix primitives, tiled to fit the registers."""

from collections.abc import Callable, Sequence
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing.templates import Signature

from rl_triad.compiled import primitives
from rl_triad.compiled.backend.buffers import ALIGNMENT
from rl_triad.compiled.backend.native import I64, data_and_length, implements
from rl_triad.compiled.primitives import PANEL

VECTOR = ir.VectorType(ir.FloatType(), PANEL)
TILE_ROWS = 4
TILE_PANELS = 4 if llvm.get_host_cpu_features().get("avx512f") else 1


def _arrays_then_sizes(count: int) -> Any:
    return lambda context, *args: (types.none, *args[:count], *[types.int64] * (len(args) - count))


def _panel(
    builder: ir.IRBuilder, data: ir.Value, row: ir.Value, width: ir.Value, column: ir.Value
) -> ir.Value:
    place = builder.gep(data, [builder.add(builder.mul(row, width), column)])
    return builder.bitcast(place, VECTOR.as_pointer())


def _pointers(
    context: BaseContext,
    builder: ir.IRBuilder,
    sig: Signature,
    args: Sequence[ir.Value],
    count: int,
) -> list[ir.Value]:
    return [data_and_length(context, builder, sig.args[k], args[k])[0] for k in range(count)]


def _blocks(
    builder: ir.IRBuilder,
    total: ir.Value,
    large: int,
    small: int,
    emit: Callable[[ir.Value, int], None],
) -> None:
    """Cover 0 to `total` with large blocks, then small ones."""
    middle = builder.mul(builder.udiv(total, I64(large)), I64(large))
    spans = (I64(0), middle, large), (middle, total, small)
    for first, last, size in spans[: 1 + (large > small)]:
        with cgutils.for_range_slice(builder, first, last, I64(size)) as (start, _):
            emit(start, size)


@implements(primitives.multiply, _arrays_then_sizes(3))
def _multiply(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    out, left, right = _pointers(context, builder, sig, args, 3)
    rows, inner, columns, row_step, inner_step = args[3:]
    everywhere = ir.VectorType(cgutils.int32_t, PANEL)([0] * PANEL)

    def tile(row: ir.Value, height: int, column: ir.Value, width: int) -> None:
        places = [builder.add(column, I64(offset)) for offset in range(0, width, PANEL)]
        lines = [builder.add(row, I64(i)) for i in range(height)]
        sums = [[cgutils.alloca_once_value(builder, VECTOR(None)) for _ in places] for _ in lines]
        with cgutils.for_range(builder, inner) as loop:
            k = loop.index
            panels = [
                builder.load(_panel(builder, right, k, columns, j), align=ALIGNMENT) for j in places
            ]
            for line, totals in zip(lines, sums, strict=True):
                at = builder.add(builder.mul(line, row_step), builder.mul(k, inner_step))
                one = builder.insert_element(
                    VECTOR(None), builder.load(builder.gep(left, [at])), I64(0)
                )
                factor = builder.shuffle_vector(one, one, everywhere)
                for panel, total in zip(panels, totals, strict=True):
                    product = builder.fmul(factor, panel, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), product, flags=["contract"]), total
                    )
        for line, totals in zip(lines, sums, strict=True):
            for j, total in zip(places, totals, strict=True):
                builder.store(
                    builder.load(total), _panel(builder, out, line, columns, j), align=ALIGNMENT
                )

    def strip(column: ir.Value, width: int) -> None:
        # A narrow strip takes more rows at once, to keep as many sums in flight.
        height = TILE_ROWS * (2 if width < TILE_PANELS * PANEL else 1)
        _blocks(builder, rows, height, 1, lambda row, size: tile(row, size, column, width))

    _blocks(builder, columns, TILE_PANELS * PANEL, PANEL, strip)
    return context.get_dummy_value()


@implements(primitives.transpose, _arrays_then_sizes(2))
def _transpose(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    out, matrix = _pointers(context, builder, sig, args, 2)
    rows, columns = args[2:]
    half = PANEL // 2
    interleave = [
        ir.VectorType(cgutils.int32_t, PANEL)(
            [first + k // 2 + PANEL * (k % 2) for k in range(PANEL)]
        )
        for first in (0, half)
    ]
    with (
        cgutils.for_range_slice(builder, I64(0), rows, I64(PANEL)) as (row, _),
        cgutils.for_range_slice(builder, I64(0), columns, I64(PANEL)) as (column, _),
    ):
        lines = [
            builder.load(
                _panel(builder, matrix, builder.add(row, I64(k)), columns, column), align=ALIGNMENT
            )
            for k in range(PANEL)
        ]
        for _ in range(PANEL.bit_length() - 1):  # Four perfect shuffles transpose sixteen lines.
            lines = [
                builder.shuffle_vector(lines[k], lines[k + half], mask)
                for k in range(half)
                for mask in interleave
            ]
        for k, line in enumerate(lines):
            place = _panel(builder, out, builder.add(column, I64(k)), rows, row)
            builder.store(line, place, align=ALIGNMENT)
    return context.get_dummy_value()
