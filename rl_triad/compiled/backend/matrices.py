"""The compiled side of the single-precision matrix primitives, tiled to fit the registers."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.registry import cpu_target
from numba.core.typing.templates import Signature

from rl_triad.compiled import primitives
from rl_triad.compiled.backend.buffers import ALIGNMENT, tag
from rl_triad.compiled.backend.native import I64, data_and_length, implements
from rl_triad.compiled.primitives import PANEL

VECTOR = ir.VectorType(ir.FloatType(), PANEL)
_IS_WIDE = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
# By a tile's width in panels, its heights in rows: as many sums as the registers can hold.
TILES = {4: (4, 1), 2: (8, 1), 1: (8, 4, 1)} if _IS_WIDE else {1: (6, 4, 1)}
ONE_ROW = (8, 4, 2, 1) if _IS_WIDE else (4, 2, 1)
TWO_ROWS = ONE_ROW[1:]
"""The widths for a product that has no more rows."""
DEPTH = 128
"""Terms of each sum that are taken at a time, so that their part of `right` stays in the cache."""


def _arrays_then_sizes(count: int) -> Any:
    def types_of(context: object, *args: types.Type) -> tuple[types.Type, ...]:
        sizes = (types.int64 if isinstance(kind, types.Integer) else kind for kind in args[count:])
        return types.none, *args[:count], *sizes

    return types_of


def _load(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    return tag(builder.load(pointer, align=ALIGNMENT), "elements")


def _store(builder: ir.IRBuilder, value: ir.Value, pointer: ir.Value) -> None:
    tag(builder.store(value, pointer, align=ALIGNMENT), "elements")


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
    sizes: Sequence[int],
    emit: Callable[[ir.Value, int], None],
) -> None:
    """Cover 0 to `total` with as many blocks of each size in turn as fit."""
    first = I64(0)
    for size in sizes:
        left = builder.urem(builder.sub(total, first), I64(size))
        if size == 6:  # Two tiles of four rows are quicker than one of six and two of one.
            is_two = builder.icmp_signed("==", left, I64(2))
            left = builder.select(is_two, I64(8), left)
        last = builder.sub(total, left)
        with cgutils.for_range_slice(builder, first, last, I64(size)) as (start, _):
            emit(start, size)
        first = last


@implements(primitives.multiply, _arrays_then_sizes(3))
def _multiply(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    out, left, right = _pointers(context, builder, sig, args, 3)
    rows, inner, columns = args[3:6]

    def place(argument: int, index: ir.Value) -> ir.Value:
        if isinstance(sig.args[argument], types.Integer):
            return builder.mul(index, args[argument])
        table, _ = data_and_length(context, builder, sig.args[argument], args[argument])
        return _load(builder, builder.gep(table, [index]))

    def tile(row: ir.Value, height: int, column: ir.Value, width: int) -> None:
        places = [builder.add(column, I64(offset)) for offset in range(0, width, PANEL)]
        lines = [builder.add(row, I64(i)) for i in range(height)]
        starts = [builder.gep(left, [place(6, line)]) for line in lines]
        homes = [_panel(builder, out, line, columns, j) for line in lines for j in places]
        sums = [cgutils.alloca_once_value(builder, VECTOR(None)) for _ in homes]
        carries_on = builder.icmp_signed(">", first, I64(0))
        if isinstance(sig.args[8], types.Boolean):
            carries_on = builder.or_(carries_on, args[8])
        else:
            bias, _ = data_and_length(context, builder, sig.args[8], args[8])
            for total, j in zip(sums, itertools.cycle(places)):
                builder.store(_load(builder, _panel(builder, bias, I64(0), columns, j)), total)
        with builder.if_then(carries_on):
            for total, home in zip(sums, homes, strict=True):
                builder.store(_load(builder, home), total)
        with cgutils.for_range_slice(builder, first, last, I64(1)) as (k, _):
            panels = [_load(builder, _panel(builder, right, k, columns, j)) for j in places]
            across, totals = place(7, k), iter(sums)
            for start in starts:
                factor = _spread(builder, builder.gep(start, [across]))
                for panel, total in zip(panels, totals, strict=False):
                    builder.store(_add_product(builder, builder.load(total), factor, panel), total)
        for total, home in zip(sums, homes, strict=True):
            _store(builder, builder.load(total), home)

    def strip(column: ir.Value, width: int) -> None:
        heights = TILES[width // PANEL]
        _blocks(builder, rows, heights, lambda row, height: tile(row, height, column, width))

    def cover(widths: Iterable[int], emit: Callable[[ir.Value, int], None]) -> None:
        _blocks(builder, columns, [panels * PANEL for panels in widths], emit)

    with cgutils.for_range_slice(builder, I64(0), inner, I64(DEPTH)) as (first, _):
        last = builder.add(first, I64(DEPTH))
        last = builder.select(builder.icmp_signed("<", last, inner), last, inner)
        for height, widths in enumerate((ONE_ROW, TWO_ROWS), 1):
            with builder.if_then(builder.icmp_signed("==", rows, I64(height))):
                cover(widths, partial(tile, I64(0), height))
        with builder.if_then(builder.icmp_signed(">", rows, I64(2))):
            cover(TILES, strip)
    return context.get_dummy_value()


def _spread(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
    one = builder.insert_element(VECTOR(None), _load(builder, pointer), I64(0))
    return builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, PANEL)(None))


@implements(primitives.nonzero_mask, lambda context, values: (types.int64, values))
def _nonzero_mask(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return _mask(builder, *data_and_length(context, builder, sig.args[0], args[0]))


def _mask(builder: ir.IRBuilder, data: ir.Value, length: ir.Value) -> ir.Value:
    mask = cgutils.alloca_once_value(builder, I64(0))
    with cgutils.for_range_slice(builder, I64(0), length, I64(PANEL)) as (first, _):
        panel = _load(builder, _panel(builder, data, I64(0), length, first))
        bits = builder.bitcast(builder.fcmp_unordered("!=", panel, VECTOR(None)), ir.IntType(PANEL))
        placed = builder.shl(builder.zext(bits, I64), first)
        builder.store(builder.or_(builder.load(mask), placed), mask)
    return builder.load(mask)


@implements(primitives.lowest_bit, lambda context, mask: (types.int64, types.int64))
def _lowest_bit(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return builder.cttz(args[0], cgutils.true_bit)


@implements(primitives.add_rows, _arrays_then_sizes(3))
def _add_rows(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    out, columns = data_and_length(context, builder, sig.args[0], args[0])
    factors, count = data_and_length(context, builder, sig.args[1], args[1])
    matrix, _ = data_and_length(context, builder, sig.args[2], args[2])
    mask = _mask(builder, factors, count)

    def strip(column: ir.Value, width: int) -> None:
        places = [builder.add(column, I64(offset)) for offset in range(0, width, PANEL)]
        homes = [_panel(builder, out, I64(0), columns, j) for j in places]
        sums = [cgutils.alloca_once_value(builder, _load(builder, home)) for home in homes]
        left = cgutils.alloca_once_value(builder, mask)
        with cgutils.for_range(builder, builder.ctpop(mask)):
            bits = builder.load(left)
            builder.store(builder.and_(bits, builder.sub(bits, I64(1))), left)
            k = builder.cttz(bits, cgutils.true_bit)
            factor = _spread(builder, builder.gep(factors, [k]))
            for j, total in zip(places, sums, strict=True):
                panel = _load(builder, _panel(builder, matrix, k, columns, j))
                builder.store(_add_product(builder, builder.load(total), factor, panel), total)
        for total, home in zip(sums, homes, strict=True):
            _store(builder, builder.load(total), home)

    _blocks(builder, columns, [panels * PANEL for panels in ONE_ROW], strip)
    return context.get_dummy_value()


def _add_product(
    builder: ir.IRBuilder, total: ir.Value, first: ir.Value, second: ir.Value
) -> ir.Value:
    return builder.fadd(total, builder.fmul(first, second, flags=["contract"]), flags=["contract"])


def _add_magnitude(builder: ir.IRBuilder, total: ir.Value, value: ir.Value) -> ir.Value:
    bits = ir.VectorType(cgutils.int32_t, value.type.count)
    unsigned = builder.and_(builder.bitcast(value, bits), bits(2**31 - 1))
    return builder.fadd(total, builder.bitcast(unsigned, value.type))


def _define_sum(function: Callable[..., float], add: Callable[..., ir.Value]) -> None:
    """Running sums side by side, folded in a set order, so that every caller rounds alike."""

    @implements(function, lambda context, *arrays: (types.float32, *arrays))
    def lower(
        context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        arrays = _pointers(context, builder, sig, args, len(args))
        _, length = data_and_length(context, builder, sig.args[0], args[0])
        sums = {
            size: cgutils.alloca_once_value(builder, ir.VectorType(ir.FloatType(), size)(-0.0))
            for size in (4 * PANEL, PANEL, 1)
        }

        def add_block(start: ir.Value, size: int) -> None:
            total = sums[size]
            places = (builder.bitcast(builder.gep(data, [start]), total.type) for data in arrays)
            values = [_load(builder, place) for place in places]
            builder.store(add(builder, builder.load(total), *values), total)

        _blocks(builder, length, list(sums), add_block)
        folded = builder.load(sums[4 * PANEL])
        while half := folded.type.count // 2:
            places = ir.VectorType(cgutils.int32_t, half)
            halves = (places(list(range(first, first + half))) for first in (0, half))
            folded = builder.fadd(*(builder.shuffle_vector(folded, folded, h) for h in halves))
            if half in sums:
                folded = builder.fadd(folded, builder.load(sums[half]))
        return builder.extract_element(folded, I64(0))


_define_sum(primitives.dot, _add_product)
_define_sum(primitives.total, ir.IRBuilder.fadd)
_define_sum(primitives.total_magnitude, _add_magnitude)


@implements(primitives.transpose, _arrays_then_sizes(2))
def _transpose(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    out, matrix = _pointers(context, builder, sig, args, 2)
    rows, columns = args[2:]
    with (
        cgutils.for_range_slice(builder, I64(0), rows, I64(PANEL)) as (row, _),
        cgutils.for_range_slice(builder, I64(0), columns, I64(PANEL)) as (column, _),
    ):
        lines = [
            _load(builder, _panel(builder, matrix, builder.add(row, I64(k)), columns, column))
            for k in range(PANEL)
        ]
        # Single numbers move only within a quarter of a line, which is the cheap way to shuffle.
        for k in range(0, PANEL, 4):
            lines[k : k + 4] = _transposed(builder, lines[k : k + 4], 1)
        for k in range(4):
            lines[k::4] = _transposed(builder, lines[k::4], 4)
        for k, line in enumerate(lines):
            place = _panel(builder, out, builder.add(column, I64(k)), rows, row)
            _store(builder, line, place)
    return context.get_dummy_value()


def _transposed(builder: ir.IRBuilder, lines: list[ir.Value], size: int) -> list[ir.Value]:
    """Two perfect shuffles transpose each square of 4 × 4 pieces, of `size` numbers each."""
    pieces = np.arange(2 * PANEL).reshape(2, -1, 2, 2, size)  # (line, square, half, piece, number)
    orders = pieces.transpose(2, 1, 3, 0, 4).reshape(2, PANEL).tolist()
    masks = [ir.VectorType(cgutils.int32_t, PANEL)(order) for order in orders]
    for _ in range(2):
        lines = [builder.shuffle_vector(lines[k], lines[k + 2], m) for k in (0, 1) for m in masks]
    return lines
