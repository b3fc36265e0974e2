"""Having x86 processors round subnormal results to 0, since some crawl on them.

Traces and moments in single precision reach that range often, and a test for it would cost a fifth
of an optimizer's pass. Python code never runs in this mode.
"""

import contextlib
import platform
from collections.abc import Iterator

from llvmlite import ir
from numba.core import cgutils

FLUSH_TO_ZERO = 1 << 15
"""A bit of the MXCSR register."""


@contextlib.contextmanager
def flushing(builder: ir.IRBuilder, is_on: bool) -> Iterator[None]:
    """For the code that is emitted inside, which must not return."""
    if platform.machine().lower() not in ("x86_64", "amd64"):
        yield
        return
    before, during = (cgutils.alloca_once(builder, cgutils.int32_t) for _ in range(2))
    _register(builder, "stmxcsr", before)
    others = builder.and_(builder.load(before), cgutils.int32_t(~FLUSH_TO_ZERO))
    builder.store(builder.or_(others, cgutils.int32_t(FLUSH_TO_ZERO * is_on)), during)
    _register(builder, "ldmxcsr", during)
    yield
    _register(builder, "ldmxcsr", before)


def _register(builder: ir.IRBuilder, operation: str, place: ir.Value) -> None:
    kind = ir.FunctionType(ir.VoidType(), [place.type])
    name = f"llvm.x86.sse.{operation}"
    builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [place])
