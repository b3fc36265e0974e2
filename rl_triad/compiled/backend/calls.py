"""Calls from compiled code to plain Python functions, each compiled for its argument types."""

import inspect
import linecache
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, compiler, imputils
from numba.core.base import BaseContext
from numba.core.errors import NumbaError, TypingError, UnsupportedBytecodeError
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, Signature, infer_global, signature
from numba.extending import lower_builtin

from rl_triad.compiled.backend.pipeline import Fragment, LeanCompiler, RememberingTyping, TightLoop
from rl_triad.identity import is_ours
from rl_triad.settings.parameters import signature_of

_TYPING = RememberingTyping(cpu_target.typing_context)


@cache
def specialise(function: FunctionType, arguments: tuple[types.Type, ...]) -> compiler.CompileResult:
    is_lean = is_ours(function) and not hasattr(function, "allocates")
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.noalias = hasattr(function, "is_tight")
    flags.forceinline = not flags.noalias
    flags.error_model = "numpy"
    flags.boundscheck = not is_lean  # Only other people's kernels bring true arrays.
    flags.nrt = not is_lean
    typing, target = _TYPING if is_lean else cpu_target.typing_context, cpu_target.target_context
    library = (TightLoop if flags.noalias else Fragment)(target.codegen(), function.__qualname__)
    way = LeanCompiler if is_lean else compiler.Compiler
    try:
        return way(typing, target, library, arguments, None, flags, {}).compile_extra(function)
    except (NumbaError, UnsupportedBytecodeError) as error:
        if is_ours(function):
            raise
        # numba lets other exceptions through as they are, so this one is not buried in its own.
        raise ValueError(_explain(function, error)) from None


def _explain(function: FunctionType, error: Exception) -> str:
    text = _plain(error)
    file = function.__code__.co_filename
    places = re.findall(rf'{re.escape(Path(file).name)}(?:", line | \()(\d+)', text)
    line = int(places[0]) if places else function.__code__.co_firstlineno
    source = linecache.getline(file, line).strip()
    return f"cannot compile {file}, line {line}: {cause(error)}" + (source and f"\n    {source}")


def cause(error: Exception) -> str:
    """The heart of one of numba's long messages."""
    lines = [line.strip() for line in _plain(error).splitlines() if line.strip()]
    first = next(line for line in lines if not line.startswith(("Failed in", "- Resolution")))
    attempt = next((line[3:] for line in lines if line.startswith(">>> ")), "")
    return first + attempt * first.endswith(":")


def _plain(error: Exception) -> str:
    return re.sub(r"\x1b\[[0-9;]*m", "", str(error))


def call(
    context: BaseContext,
    builder: ir.IRBuilder,
    function: Callable[..., object],
    kinds: Sequence[types.Type],
    values: Sequence[ir.Value],
    around: AbstractContextManager[None] | None = None,
) -> ir.Value:
    """An exception is passed on only once `around` has been left."""
    result = specialise(function, tuple(kinds))
    context.add_linking_libs([result.library])
    with around or nullcontext():
        status, returned = context.call_internal_no_propagate(
            builder, result.fndesc, result.signature, values
        )
    with cgutils.if_unlikely(builder, status.is_error):
        context.call_conv.return_status_propagate(builder, status)
    return imputils.fix_returning_optional(context, builder, result.signature, status, returned)


def argument_types(
    parameters: inspect.Signature, args: Sequence[types.Type], kws: dict[str, types.Type]
) -> list[types.Type]:
    """The type of each parameter, in order, once keywords and defaults are filled in."""
    try:
        bound = parameters.bind(*args, **kws)
    except TypeError as error:
        raise TypingError(f"wrong arguments: {error}") from None
    bound.apply_defaults()
    typeof = cpu_target.typing_context.resolve_value_type
    return [
        types.unliteral(kind if isinstance(kind, types.Type) else typeof(kind))
        for kind in bound.arguments.values()
    ]


@cache
def template(function: FunctionType) -> Any:
    """Teach numba to call `function`, by its name or as a method."""

    class Typing(AbstractTemplate):
        key = staticmethod(function)

        def generic(
            self, args: Sequence[types.Type], kws: dict[str, types.Type]
        ) -> Signature | None:
            receiver = [self.this] if hasattr(self, "this") else []
            parameters = signature_of(function)
            kinds = argument_types(parameters, [*receiver, *args], kws)
            returned = specialise(function, tuple(kinds)).signature.return_type
            found = signature(returned, *kinds).replace(pysig=parameters)
            return found.as_method() if receiver else found

    @lower_builtin(function, types.VarArg(types.Any))
    def lower(
        context: BaseContext, builder: ir.IRBuilder, sig: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        return call(context, builder, function, sig.args, args)

    infer_global(function, types.Function(Typing))
    return Typing
