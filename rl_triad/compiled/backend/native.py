"""The compiled side of `primitives.py`."""

from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.typing import Context as TypingContext
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global, signature
from numba.extending import lower_builtin

from rl_triad.compiled import primitives
from rl_triad.compiled.backend.buffers import ALIGNMENT, BufferType
from rl_triad.compiled.backend.lanes import LaneFlagsType, LanesType
from rl_triad.compiled.backend.subnormals import flushing
from rl_triad.compiled.backend.zeros import is_known_zero

I64 = ir.IntType(64)


def implements(function: Callable[..., object], typer: Callable[..., Any]) -> Any:
    """Register a primitive. `typer` maps argument types to (result type, *parameter types)."""

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(
            self, args: Sequence[types.Type], kws: dict[str, types.Type]
        ) -> Signature | None:
            return signature(*typer(self.context, *map(types.unliteral, args)))

    infer_global(function, types.Function(Typing))
    return lower_builtin(function, types.VarArg(types.Any))


def data_and_length(
    context: BaseContext, builder: ir.IRBuilder, kind: types.Type, value: ir.Value
) -> tuple[ir.Value, ir.Value]:
    if isinstance(kind, BufferType):
        return builder.extract_value(value, 0), builder.extract_value(value, 1)
    array = context.make_array(kind)(context, builder, value)
    return array.data, array.nitems


def _unchecked_types(context: TypingContext, array: types.Type) -> tuple[types.Type, ...]:
    is_ours = isinstance(array, BufferType)
    return BufferType(array.dtype, array.read_only, False) if is_ours else array, array


@implements(primitives.unchecked, _unchecked_types)
def _unchecked(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return args[0]


def _select_types(
    context: TypingContext, condition: types.Type, if_true: types.Type, if_false: types.Type
) -> tuple[types.Type, ...]:
    if isinstance(condition, LaneFlagsType):
        lanes = LanesType(condition.width)
        return lanes, condition, lanes, lanes
    common = context.unify_pairs(if_true, if_false)
    return common, types.boolean, common, common


@implements(primitives.select, _select_types)
def _select(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    chosen = builder.select(*args)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@implements(primitives.vanishes, lambda context, value: (types.boolean, value))
def _vanishes(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    is_real = isinstance(sig.args[0], types.Float | LanesType)
    return is_known_zero(builder, args[0]) if is_real else cgutils.false_bit


@implements(primitives.prefetch, lambda context, array, index: (types.none, array, types.int64))
def _prefetch(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    data, _ = data_and_length(context, builder, sig.args[0], args[0])
    place = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
    options = [cgutils.int32_t(option) for option in (0, 3, 1)]  # To read, into every level, data.
    kind = ir.FunctionType(ir.VoidType(), [place.type, *(option.type for option in options)])
    fetch = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(fetch, [place, *options])
    return context.get_dummy_value()


@implements(primitives.larger_magnitude, lambda context, peak, value: (peak, peak, value))
def _larger_magnitude(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    # Without their sign, floats sort as integers do, and NaN comes last.
    peak, value = args[0], context.cast(builder, args[1], sig.args[1], sig.args[0])
    bits = ir.VectorType(I64, peak.type.count) if isinstance(sig.args[0], LanesType) else I64
    old = builder.bitcast(peak, bits)
    new = builder.and_(builder.bitcast(value, bits), bits(2**63 - 1))
    return builder.bitcast(builder.select(builder.icmp_signed(">", new, old), new, old), peak.type)


@implements(primitives.anywhere, lambda context, condition: (types.boolean, condition))
def _anywhere(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if not isinstance(sig.args[0], LaneFlagsType):
        return context.is_true(builder, sig.args[0], args[0])
    flags = builder.bitcast(args[0], ir.IntType(sig.args[0].width))
    return builder.icmp_unsigned("!=", flags, flags.type(0))


@implements(primitives.call_back, lambda context, *args: (types.int64, *args))
def _call_back(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    arrays = [data_and_length(context, builder, sig.args[k], args[k])[0] for k in (1, 2)]
    kind = ir.FunctionType(I64, [array.type for array in arrays])
    with flushing(builder, False):
        return builder.call(builder.inttoptr(args[0], kind.as_pointer()), arrays)


@implements(primitives.resume, lambda context, address: (types.none, address))
def _resume(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    function = builder.inttoptr(args[0], ir.FunctionType(ir.VoidType(), []).as_pointer())
    with flushing(builder, False):
        builder.call(function, [])
    return context.get_dummy_value()


@implements(primitives.sum_of_squares, lambda context, values: (values.dtype, values))
def _sum_of_squares(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    # Sixteen running sums in a set order: it vectorises, and lanes round as single values do.
    data, length = data_and_length(context, builder, sig.args[0], args[0])
    zero = context.get_value_type(sig.return_type)(None)
    width = 16

    def add_square(total: ir.Value, index: ir.Value) -> None:
        value = builder.load(builder.gep(data, [index]), align=ALIGNMENT)
        builder.store(builder.fadd(builder.load(total), builder.fmul(value, value)), total)

    whole = builder.and_(length, I64(-width))
    if isinstance(sig.return_type, LanesType):
        totals = [cgutils.alloca_once_value(builder, zero) for _ in range(width)]
        with cgutils.for_range_slice(builder, I64(0), whole, I64(width)) as (start, _):
            for k, total in enumerate(totals):
                add_square(total, builder.add(start, I64(k)))
        sums = [builder.load(total) for total in totals]
    else:
        vector = ir.VectorType(zero.type, width)
        wide = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range_slice(builder, I64(0), whole, I64(width)) as (start, _):
            pointer = builder.bitcast(builder.gep(data, [start]), vector.as_pointer())
            chunk = builder.load(pointer, align=ALIGNMENT)
            builder.store(builder.fadd(builder.load(wide), builder.fmul(chunk, chunk)), wide)
        sums = [builder.extract_element(builder.load(wide), I64(k)) for k in range(width)]
    while half := len(sums) // 2:
        sums = [builder.fadd(a, b) for a, b in zip(sums[:half], sums[half:], strict=True)]
    total = cgutils.alloca_once_value(builder, sums[0])
    with cgutils.for_range_slice(builder, whole, length, I64(1)) as (index, _):
        add_square(total, index)
    return builder.load(total)


@implements(primitives.copy_words, lambda context, target, source: (types.none, target, source))
def _copy_words(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    target, length = data_and_length(context, builder, sig.args[0], args[0])
    source, _ = data_and_length(context, builder, sig.args[1], args[1])
    size = context.get_abi_sizeof(context.get_data_type(sig.args[0].dtype))
    cgutils.raw_memcpy(builder, target, source, length, size)
    return context.get_dummy_value()


@implements(primitives.restore_fields, lambda context, root, saved: (types.none, root, saved))
def _restore_fields(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    saved, _ = data_and_length(context, builder, sig.args[1], args[1])
    cgutils.raw_memcpy(builder, args[0], saved, I64(sig.args[0].size), 1)
    return context.get_dummy_value()


def _like_types(
    context: TypingContext, array: types.Type, value: types.Type
) -> tuple[types.Type, ...]:
    return types.float32 if array.dtype == types.float32 else value, array, value


@implements(primitives.like, _like_types)
def _like(
    context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return context.cast(builder, args[1], sig.args[1], sig.return_type)
