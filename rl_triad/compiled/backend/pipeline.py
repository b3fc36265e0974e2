"""A shorter way through numba's compiler, for many small functions that are all inlined into one.

Each is turned into LLVM code and tidied. Only the whole is optimised, and made machine code.
"""

from collections.abc import Sequence
from functools import cache, partial
from types import BuiltinFunctionType

import llvmlite.binding as llvm
from llvmlite import ir
from numba import types
from numba.core import codegen, compiler, typed_passes, untyped_passes
from numba.core.base import BaseContext
from numba.core.compiler_machinery import CompilerPass, PassManager
from numba.core.typing import Context as TypingContext
from numba.core.typing.templates import Signature

from rl_triad.compiled.backend.buffers import BufferType
from rl_triad.compiled.backend.zeros import absorb_factors


class Fragment(codegen.JITCodeLibrary):
    """Code that only ever runs inlined."""

    _linking_libraries: list[codegen.CodeLibrary]

    def add_ir_module(self, module: ir.Module) -> None:
        absorb_factors(module)
        _mark_pure_calls(module)
        super().add_ir_module(module)

    def add_llvm_module(self, module: llvm.ModuleRef) -> None:
        module.data_layout = self._codegen._data_layout
        self._final_module.link_in(module)

    def finalize(self) -> None:
        """Tidied here, with what it calls, it is a fraction of the size for all that use it."""
        called, self._linking_libraries = dict.fromkeys(self._linking_libraries), []
        for library in called:
            is_inlined = type(library) is Fragment
            if is_inlined:
                self._final_module.link_in(library._get_module_for_linking(), preserve=True)
            self._linking_libraries += library._linking_libraries if is_inlined else [library]
        _tidy(self._final_module, self._codegen)
        self._finalized = True


def _mark_pure_calls(module: ir.Module) -> None:
    """Tidying may declare `sqrtf` anew as writing errno, which keeps a loop scalar."""
    blocks = (block for function in module.functions for block in function.blocks)
    for step in (step for block in blocks for step in block.instructions):
        if isinstance(step, ir.CallInstr) and "readonly" in getattr(step.callee, "attributes", ()):
            step.attributes.add("readonly")


def _tidy(module: llvm.ModuleRef, target: codegen.Codegen) -> None:
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, target._pass_builder())


class TightLoop(Fragment):
    """Code that is called, so that it is compiled once."""

    def add_ir_module(self, module: ir.Module) -> None:
        function = next((f for f in module.functions if not f.is_declaration), None)
        if function is not None and "alwaysinline" not in function.attributes:
            function.attributes.add("noinline")
            if "avx" in (features := self._codegen.magic_tuple()[2]):
                # Or once a short loop is unrolled, the one around it is vectorised, across rows.
                shunned = f'"target-features"="{features},+prefer-no-gather,+prefer-no-scatter"'
                set.add(function.attributes, shunned)
        super().add_ir_module(module)


class _Whole(codegen.JITCodeLibrary):
    """An entry point, with every fragment that it reaches."""

    add_llvm_module = Fragment.add_llvm_module

    def finalize(self) -> None:
        """Callers go in first, since the linker drops a function that nothing yet calls."""
        callees_first: dict[codegen.CodeLibrary, None] = {}

        def visit(library: codegen.CodeLibrary) -> None:
            if library not in callees_first:
                for callee in library._linking_libraries if isinstance(library, Fragment) else ():
                    visit(callee)
                callees_first[library] = None

        for library in self._linking_libraries:
            visit(library)
        self._linking_libraries[:] = reversed(callees_first)
        super().finalize()

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        _tidy(self._final_module, self._codegen)
        passes.run(self._final_module, builder)


class EntryCompiler(compiler.Compiler):
    def __init__(
        self,
        typing: TypingContext,
        target: BaseContext,
        library: codegen.CodeLibrary,
        *others: object,
    ) -> None:
        library = _Whole(target.codegen(), "entry")
        library.enable_object_caching()
        super().__init__(typing, target, library, *others)


class _LeanPasses(PassManager):
    """Without the checks and timing around each pass, which take a tenth of the time."""

    def _runPass(self, index: int, step: CompilerPass, state: compiler.StateDict) -> None:
        step.run_pass(state)


class RememberingTyping:
    """A typing context that recalls arithmetic, for which numba would try each rule anew."""

    def __init__(self, context: TypingContext) -> None:
        self._context = context
        self._resolve = cache(partial(context.resolve_function_type, kws={}))

    def __getattr__(self, name: str) -> object:
        return getattr(self._context, name)

    def resolve_function_type(
        self, function: object, args: Sequence[types.Type], kws: dict[str, types.Type]
    ) -> Signature | None:
        is_plain = all(isinstance(kind, types.Number | types.Boolean | BufferType) for kind in args)
        if (
            is_plain
            and not kws
            and isinstance(getattr(function, "typing_key", function), BuiltinFunctionType)
        ):
            return self._resolve(function, tuple(args))
        return self._context.resolve_function_type(function, args, kws)


class LeanCompiler(compiler.CompilerBase):
    """Only the passes that our own kernels need.

    They have no closures or array expressions, and count no references, so nothing need be freed.
    """

    def define_pipelines(self) -> list[PassManager]:
        passes = _LeanPasses("lean")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.GenericRewrites,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]
