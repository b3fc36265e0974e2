"""A numba type for eight floats that move together, with the arithmetic of one."""

import math
import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from rl_triad.compiled.kernels import LANES

VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")

    def unify(self, context: Any, other: Any) -> Any:
        return self if isinstance(other, types.Number) else None


lanes = LanesType()


@register_model(LanesType)
class LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, VECTOR)


@lower_cast(types.Number, LanesType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    value = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, LANES)([0] * LANES))


def _define(function: Any, arity: int, emit: Any) -> None:
    @infer_global(function)
    class Typing(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            numeric = all(isinstance(arg, types.Number | LanesType) for arg in args)
            return signature(lanes, *args) if numeric and lanes in args else None

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        pairs = zip(args, sig.args, strict=True)
        return emit(builder, *(context.cast(builder, value, kind, lanes) for value, kind in pairs))

    lower_builtin(function, *[LanesType] * arity)(lower)
    if arity == 2:
        lower_builtin(function, LanesType, types.Number)(lower)
        lower_builtin(function, types.Number, LanesType)(lower)


def _square_root(builder: Any, value: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR])
    name = f"llvm.sqrt.v{LANES}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [value])


for _plain, _in_place, _emit in (
    (operator.add, operator.iadd, ir.IRBuilder.fadd),
    (operator.sub, operator.isub, ir.IRBuilder.fsub),
    (operator.mul, operator.imul, ir.IRBuilder.fmul),
    (operator.truediv, operator.itruediv, ir.IRBuilder.fdiv),
):
    _define(_plain, 2, _emit)
    _define(_in_place, 2, _emit)
_define(operator.neg, 1, ir.IRBuilder.fneg)
_define(math.sqrt, 1, _square_root)
