"""Products with a factor that the compiler knows to be 0, as ρ is on a step that is cut.

IEEE's rules make it work them out, in case the other factor is not finite. Here they are 0, so all
that leads up to them is dropped. A run whose weights are not finite is lost either way.
"""

from llvmlite import ir
from numba.core import cgutils


def is_known_zero(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    is_zero = builder.fcmp_ordered("==", value, value.type(None))
    if isinstance(value.type, ir.VectorType):
        flags = builder.bitcast(is_zero, ir.IntType(value.type.count))
        is_zero = builder.icmp_signed("==", flags, flags.type(-1))
    kind = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t])
    is_known = cgutils.get_or_insert_function(builder.module, kind, "llvm.is.constant.i1")
    return builder.and_(builder.call(is_known, [is_zero]), is_zero)


def absorb_factors(module: ir.Module) -> None:
    builder = ir.IRBuilder()
    blocks = (block for function in module.functions for block in function.blocks)
    for product in [step for block in blocks for step in block.instructions if _is_product(step)]:
        builder.position_before(product)
        a, b = product.operands
        is_zero = builder.or_(is_known_zero(builder, a), is_known_zero(builder, b))
        for factor in (a, b):
            product.replace_usage(factor, builder.select(is_zero, factor.type(None), factor))


def _is_product(step: ir.Instruction) -> bool:
    return step.opname == "fmul" and getattr(step.type, "element", step.type) == ir.DoubleType()
